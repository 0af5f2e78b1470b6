"""The `config_history` series: a row each time that a definition is created, changed or removed."""

import json
from collections.abc import Mapping
from typing import Any

from tsbaseline.schedule.instants import Instant
from tsbaseline.store.sqltext import literal, timestamp, values
from tsbaseline.store.store import Store
from tsbaseline.store.tables import CONFIG_HISTORY


def record_changes(store: Store, kind: str, current: Mapping[str, str], at: Instant) -> None:
    """`current` maps names to settings as JSON. Compares with the series itself, so it is safe to repeat."""
    latest = store.db.sql(
        f"""SELECT name, max(revision), arg_max_null(settings, revision) FROM {store.scan(CONFIG_HISTORY.name)}
        WHERE kind = {literal(kind)} GROUP BY name"""
    ).fetchall()
    known = {name: (revision, text) for name, revision, text in latest}
    rows = []
    for name in sorted(known.keys() | current.keys()):
        (revision, before), after = known.get(name, (0, None)), current.get(name)
        if before != after:
            change = "created" if before is None else "removed" if after is None else "changed"
            changed = _differences(json.loads(before), json.loads(after)) if before and after else None
            rows.append((name, revision + 1, change, changed, after))
    if rows:
        listed = values(["name", "revision", "change", "changed", "settings"], rows)
        store.write(CONFIG_HISTORY.name, f"SELECT {timestamp(at)} AS ts, {literal(kind)} AS kind, * FROM {listed}")


def _differences(before: dict[str, Any], after: dict[str, Any]) -> str:
    keys = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    return "; ".join(
        f"{key}: " + " -> ".join(json.dumps(side.get(key), ensure_ascii=False) for side in (before, after))
        for key in keys
    )
