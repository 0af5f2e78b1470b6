"""What is recorded about the analyses themselves: `analysis_status`, and their part of `config_history`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from tsbaseline.analyses.definitions import Definition, digest
from tsbaseline.config.analyses import Analysis
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.config_history import record_changes
from tsbaseline.store.sqltext import timestamp, values
from tsbaseline.store.tables import ANALYSIS_STATUS

# Digests of what was last recorded, so that a step without news reads nothing.
_STATUS_MARK = "analysis status"
_SETTINGS_MARK = "analysis settings"
_DESCRIBED = ("state", "error", "name", "description", "categories", "source", "trigger", "output")


@dataclass(frozen=True)
class State:
    """`word` is ok, waiting, disabled, failed or timed_out. Only the last two have an `error`."""

    word: str
    error: str | None = None


def record_states(store: Store, analyses: Mapping[str, Analysis], states: Mapping[str, State], at: Instant) -> None:
    current = {name: _described(name, options, states[name]) for name, options in analyses.items()}
    summary = digest(current)
    if summary == store.mark(_STATUS_MARK):
        return
    columns = ["analysis", "revision", *_DESCRIBED]
    latest = store.db.execute(
        f"""FROM {store.scan(ANALYSIS_STATUS.name, columns=columns)}
        QUALIFY row_number() OVER (PARTITION BY analysis ORDER BY revision DESC) = 1"""
    ).fetchall()
    known = {row[0]: (row[1], row[2:]) for row in latest}
    removed = {name: ("removed", None, *row[2:]) for name, (_, row) in known.items()}
    rows = []
    for name, row in (removed | current).items():
        revision, before = known.get(name, (0, None))
        if row != before:
            rows.append((name, revision + 1, *row))
    with store.atomic():
        if rows:
            store.add(ANALYSIS_STATUS.name, f"SELECT {timestamp(at)} AS ts, * FROM {values(columns, rows)}")
        store.set_marks({_STATUS_MARK: summary})


def _described(name: str, options: Analysis, state: State) -> tuple[str | None, ...]:
    categories = json.dumps(options.categories, ensure_ascii=False)
    about = (options.name or name, options.description, categories, options.source)
    return (state.word, state.error, *about, options.trigger.kind if options.trigger else None, options.into or name)


def take_back_states(store: Store, began: Instant) -> None:
    store.set_marks({_STATUS_MARK: None})
    store.remove(ANALYSIS_STATUS.name, Range("ts", began + 1))


def record_settings(store: Store, settings: Settings, definitions: Mapping[str, Definition], at: Instant) -> None:
    """The sections that the user wrote. The text of a `sql_file` counts as part of its section."""
    texts = {}
    for name, options in settings.analyses.items():
        if options.sql_file and name in definitions:
            options = options.model_copy(update={"sql": definitions[name].sql})
        texts[name] = options.model_dump_json(exclude_unset=True)
    summary = digest(texts) if texts else None
    if summary != store.mark(_SETTINGS_MARK):
        with store.atomic():
            record_changes(store, "analysis", texts, at)
            store.set_marks({_SETTINGS_MARK: summary})
