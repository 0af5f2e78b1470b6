"""The `config_edits` series: who changed which section of the file, when, and how."""

import json
from typing import Literal

from tsbaseline.project.editing.drafts import KINDS, sections_of
from tsbaseline.project.editing.masks import as_json, leaves, masked
from tsbaseline.project.editing.rewriting import Values, same, value_at
from tsbaseline.project.editing.statements import key_text
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store
from tsbaseline.store.sqltext import literal, timestamp, values
from tsbaseline.store.tables import CONFIG_EDITS

Via = Literal["api", "file", "start"]


def record_edits(store: Store, written: Values, earlier: Values, at: Instant, via: Via, who: str | None = None) -> None:
    """Compares with the series itself, which has only masks. That a secret has changed shows against `earlier`."""
    latest = store.db.sql(
        f"""SELECT kind, name, max(revision), arg_max_null(settings, revision)
        FROM {store.scan(CONFIG_EDITS.name, columns=["kind", "name", "revision", "settings"])} GROUP BY ALL"""
    ).fetchall()
    known = {(kind, name): (revision, json.loads(text or "null")) for kind, name, revision, text in latest}
    current = {(kind, name): each for kind in KINDS for name, each in sections_of(written, kind).items()}
    rows = []
    for path in sorted(known.keys() | current.keys()):
        revision, before = known.get(path, (0, None))
        after = as_json(masked(path[0], current[path])) if path in current else None
        then, now = dict(leaves(before or {})), dict(leaves(after or {}))
        raw = value_at(earlier, path)
        changes = [
            {"key": key_text(key), "before": then.get(key), "after": now.get(key)}
            for key in {**then, **now}
            if not same(then.get(key), now.get(key))
            or (raw is not None and not same(value_at(raw, key), value_at(current.get(path), key)))
        ]
        if changes or (before is None) != (after is None):
            change = "created" if before is None else "removed" if after is None else "changed"
            rows.append(
                (*path, revision + 1, change, json.dumps(changes), None if after is None else json.dumps(after))
            )
    if rows:
        listed = values(["kind", "name", "revision", "change", "changes", "settings"], rows)
        author = f"{literal(via)} AS via, {literal(who) if who else 'NULL'} AS who"
        store.write(CONFIG_EDITS.name, f"SELECT {timestamp(at)} AS ts, {author}, * FROM {listed}")
