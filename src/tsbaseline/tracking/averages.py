"""Each task's average runtime and finish in microseconds, from the built-in analysis.

`ts` is when an average became known: when its last run ended, or was recorded if that is later.
"""

import numpy as np
import polars as pl

from tsbaseline.baselines.arrays import Flags
from tsbaseline.baselines.graph import TaskGraph
from tsbaseline.schedule.instants import DAY, SECOND, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.protocol import REMOVED_SEQ, SEQ
from tsbaseline.tracking.runs import numbered

AVERAGES = "task_averages"
_COLUMNS = ["ts", "task", "business_time", "avg_runtime_s", "avg_finish_s"]
_SCHEMA = dict.fromkeys(("task", "ts", "ended_at", "runtime", "finish", "business_time"), pl.Int64)


def read_averages(store: Store, graph: TaskGraph, scope: Flags, start: Instant, end: Instant | None) -> pl.DataFrame:
    """From the last one known by `start`."""
    if not _is_stored(store):
        return pl.DataFrame(schema=_SCHEMA)

    def read(tasks: Flags, ended: Range, rest: str = "") -> pl.DataFrame:
        with store.lent(numbered(graph, tasks)) as chosen:
            named = f"SELECT a.* REPLACE (number AS task) FROM ({_query(store, ended)}) a JOIN {chosen} USING (task)"
            return store.frame(f"FROM ({named}) {rest}")

    found = read(scope, Range("ts", start - 2 * DAY, end))
    # Only tasks without a success in the two days before need a look further back.
    covered = np.zeros(len(graph), dtype=bool)
    covered[found.filter(pl.col("ts") <= start)["task"].to_numpy()] = True
    if (scope & ~covered).any():
        last = f"""QUALIFY ts > {start}
            OR row_number() OVER (PARTITION BY task, ts > {start} ORDER BY ended_at DESC, business_time DESC) = 1"""
        found = pl.concat([read(scope & ~covered, Range("ts", end=start - 2 * DAY), last), found])
    return found


def averages_added(store: Store, graph: TaskGraph, after_seq: int) -> pl.DataFrame | None:
    """Those written after a write, with -1 for a task outside the graph; None if any was revised."""
    if not _is_stored(store) or store.dropped_seq(AVERAGES) > after_seq:
        return None
    if store.row(
        f"FROM {store.scan(AVERAGES, Range(REMOVED_SEQ, after_seq + 1), columns=[SEQ], removed=True)} LIMIT 1"
    ):
        return None
    found = store.frame(_query(store, Range(SEQ, after_seq + 1)))
    return found.with_columns(task=graph.numbers_or_absent(found["task"].to_list()))


def in_order(averages: pl.DataFrame) -> pl.DataFrame:
    """By `ts`. An average that is reported after a newer one does not replace it."""
    averages = averages.sort("ts", "ended_at", "business_time")
    if (averages["ts"] != averages["ended_at"]).any():
        return averages.filter(pl.col("ended_at") == pl.col("ended_at").cum_max().over("task"))
    return averages


def _is_stored(store: Store) -> bool:
    return AVERAGES in store.tables and set(_COLUMNS) <= set(store.tables[AVERAGES].columns)


def _query(store: Store, within: Range) -> str:
    times = [name for name in ("ts", "recorded_at") if name in store.tables[AVERAGES].columns]
    return f"""SELECT task, epoch_us(greatest({", ".join(times)})) AS ts, epoch_us(a.ts) AS ended_at,
            (avg_runtime_s * {SECOND})::BIGINT AS runtime, (avg_finish_s * {SECOND})::BIGINT AS finish,
            epoch_us(business_time) AS business_time
        FROM {store.scan(AVERAGES, within, columns=[*_COLUMNS, *times[1:]])} a"""
