"""An external table keeps no record of its changes, so every recent row counts as changed.

A row that was deleted has left traces only in the analysis's own results and checkpoints. Those give stand-ins, which
have a partition and a time and nothing else.
"""

from collections.abc import Sequence

from tsbaseline.analyses.relations import leading, no_rows
from tsbaseline.analyses.source import Source
from tsbaseline.config.triggers import DataTrigger
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Range
from tsbaseline.store.protocol import within
from tsbaseline.store.sqltext import identifier, timestamp


def maybe_changed(source: Source, start: Instant, end: Instant, ranges: Sequence[Range]) -> str:
    """The rows of `[start, end)` as they are, and stand-ins for those that may have been there."""
    start = start if source.first is None else max(start, source.first)
    span = Range(source.time, start, end)
    rows = source.current(span)
    stand_ins = f"FROM {no_rows(source.types(source.columns))} UNION ALL BY NAME ({_traces(source, rows, start)})"
    return f"(FROM (FROM {rows} UNION ALL ({stand_ins})) WHERE {within([span, *ranges])})"


def _traces(source: Source, rows: str, start: Instant) -> str:
    """A time in each window that has results, and `start` for each partition that is known to have had rows."""
    store, definition = source.store, source.definition
    keys, time = leading(source.partition), identifier(source.time)
    # With `order_by`, a row is found by that column, which its results carry.
    order_by = definition.trigger.order_by if isinstance(definition.trigger, DataTrigger) else None
    order = {source.column("trigger.order_by", order_by)} - {source.time, *source.partition} if order_by else set()
    columns = [*source.partition, *order, "window_start", "window_end"]
    results = store.scan(definition.output, Range("window_end", start), columns=columns)
    last = "greatest(window_start, make_timestamptz(epoch_us(window_end) - 1))"
    windows = f"SELECT {keys} {leading(order)} unnest([window_start, {last}]) AS {time} FROM {results}"
    states = [
        store.scan(table.name, Range(table.time, start), columns=[*source.partition, table.time])
        for table in store.tables.values()
        if table.owner == definition.state_owner
    ]
    firsts = (f"SELECT {keys} {timestamp(start)} AS {time} FROM {relation}" for relation in (rows, results, *states))
    return " UNION BY NAME ".join([windows, *firsts])
