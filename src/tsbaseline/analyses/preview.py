"""Try a definition on past rows: the engine runs it in a scratch store that holds a bounded copy of what it reads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from tsbaseline.analyses.definitions import Definition, built_in, configured, define
from tsbaseline.analyses.other_tables import stored_names
from tsbaseline.analyses.output import Choice, Output, output_of
from tsbaseline.analyses.relations import no_such, shown_columns, spelled
from tsbaseline.analyses.runner import advance_analyses
from tsbaseline.analyses.source import Source
from tsbaseline.config.loading import settings_from
from tsbaseline.errors import QueryError
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Range, Store, Table
from tsbaseline.store.cells import Cells, first_cells
from tsbaseline.store.sqltext import literal
from tsbaseline.store.tables import EVENTS

_MOST_EVENTS = 100
_EVENT_COLUMNS = ("ts", "severity", "state", "recovered_at", "message")

# Gives Arrow batches of these columns of a table in the real store.
Reader = Callable[[str, list[str], list[Range]], Iterator[Any]]


@dataclass(frozen=True)
class Trial:
    """`shared` holds the other parts of the configuration that an analysis depends on, and no secret."""

    name: str
    values: dict[str, Any]
    shared: dict[str, Any]
    since: Instant
    until: Instant
    choice: Mapping[str, Any]


@dataclass(frozen=True)
class Preview:
    rows_read: int
    output: Output
    event_count: int
    events: Cells
    notes: list[str]


def preview(scratch: Store, trial: Trial, tables: list[Table], read: Reader, most_rows: int) -> Preview:
    sections = {name: {"enabled": False} for name in built_in()} | {trial.name: trial.values | {"enabled": True}}
    settings = settings_from(trial.shared | {"analyses": sections})
    definition = define(trial.name, configured(settings)[trial.name], settings)
    for table in tables:
        scratch.define(table)
    # As long again comes first, so that the period's first windows have the rows before them.
    start = trial.since - (trial.until - trial.since)
    rows_read, notes = _copy_inputs(scratch, definition, read, start, most_rows)
    own = f"source = {literal(trial.name)}"
    scratch.remove(EVENTS.name, where=own)
    if problem := advance_analyses(scratch, settings, trial.until).failures.get(trial.name):
        raise QueryError(problem.removeprefix(f"{definition.file}: "))
    period = Range("ts", trial.since)
    output = output_of(
        scratch, trial.name, definition.output, Choice(**trial.choice), period, Range("window_start", start)
    )
    raised = f"FROM {scratch.scan(EVENTS.name, period)} WHERE {own}"
    shown = {name: EVENTS.columns[name] for name in _EVENT_COLUMNS}
    events = first_cells(scratch.db, shown, f"{raised} ORDER BY ts DESC", _MOST_EVENTS)
    return Preview(rows_read, output, scratch.value(f"SELECT count(*) {raised}"), events, notes)


def _copy_inputs(
    scratch: Store, definition: Definition, read: Reader, start: Instant, most: int
) -> tuple[int, list[str]]:
    if (source := spelled(definition.source, scratch.tables)) is None:
        raise QueryError(f"source: {no_such('table', definition.source, scratch.tables)}")
    # What the query reads by name is often a list to look things up in, whose rows are old.
    looked_up = [found for name in stored_names(definition.query) if (found := spelled(name, scratch.tables))]
    time = Source.of(scratch, definition, scratch.tables[source]).time
    rows, notes = 0, []
    for name in dict.fromkeys([source, *looked_up]):
        copied = _copy(scratch, name, read, [], most) if name in looked_up else None
        if copied is None:
            copied = _copy(
                scratch, name, read, [Range(time if name == source else scratch.tables[name].time, start)], most
            )
            if name in looked_up:
                notes.append(f"{name} has more than {most:,} rows, so the query saw only its recent ones.")
        if copied is None:
            raise QueryError(
                f"it would copy over {most:,} rows of {name} (server.sql_max_rows); choose a shorter period"
            )
        rows += copied
    return rows, notes


def _copy(scratch: Store, name: str, read: Reader, ranges: list[Range], most: int) -> int | None:
    """None, with nothing copied, if there are more than `most` rows."""
    batches, rows = [], 0
    for batch in read(name, list(shown_columns(scratch.tables[name])), ranges):
        if (rows := rows + len(batch)) > most:
            return None
        batches.append(batch)
    if batches:
        scratch.db.register("_copied", pa.Table.from_batches(batches))
        scratch.add(name, "FROM _copied")
        scratch.db.unregister("_copied")
    return rows
