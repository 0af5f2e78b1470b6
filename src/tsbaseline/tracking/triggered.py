"""Runs that their upstreams' data set off. Their business time is only when that happened, so they take the data's."""

from collections.abc import Mapping

import polars as pl

from tsbaseline.baselines.arrays import SMALL
from tsbaseline.baselines.graph import TaskGraph
from tsbaseline.baselines.timeline import MISSING, SUCCESS
from tsbaseline.config.baselines import Task
from tsbaseline.schedule.instants import HOUR, MINUTE

# A run is triggered within this long of a producer's end, which two clocks may also put a little after it.
LONGEST_LAG, _SKEW = HOUR, MINUTE
_RUN = ["business_time", "run_id"]
_LONGEST_CHAIN = 100
_col = pl.col


def with_producers_times(versions: pl.DataFrame, graph: TaskGraph, tasks: Mapping[str, Task]) -> pl.DataFrame:
    """All tasks of a triggered run get the latest business time among their upstreams' last successes before it."""
    # Airflow begins a run's id with its type.
    is_triggered = _col("run_id").str.starts_with("asset_triggered") | _col("run_id").str.starts_with(
        "dataset_triggered"
    )
    if declared := graph.numbers_of(name for name, task in tasks.items() if task.triggered).tolist():
        is_triggered |= _col("task").is_in(declared) & _col("scheduled")
    triggered = versions.lazy().filter(is_triggered).select("task", *_RUN).unique().collect(engine=SMALL)
    if triggered.is_empty():
        return versions
    edges = pl.DataFrame({"task": graph.edge_task, "upstream": graph.edge_upstream}).filter(graph.edge_offset == 0)
    asked = triggered.join(edges, on="task").select("upstream", *_RUN).unique()
    outside = asked.join(triggered.rename({"task": "upstream"}), on=["upstream", *_RUN], how="anti")
    ends = versions.filter(_col("state") == SUCCESS, _col("ended_at") != MISSING).select(
        upstream="task", ended_at="ended_at", due="business_time", due_run="run_id"
    )
    causes = (
        outside.with_columns(by=_col("business_time") + _SKEW)
        .sort("by")
        .join_asof(
            ends.sort("ended_at", "due"), left_on="by", right_on="ended_at", by="upstream", check_sortedness=False
        )
        .filter(_col("due") < _col("business_time"))
        .filter((_col("ended_at") >= _col("business_time") - LONGEST_LAG).any().over(_RUN))
    )
    times = causes.group_by(_RUN).agg(time=_col("due").max())
    # A producer may have been triggered too.
    for _ in range(_LONGEST_CHAIN):
        above = causes.join(times, left_on=["due", "due_run"], right_on=_RUN, how="left")
        before, times = times, above.group_by(_RUN).agg(time=pl.coalesce("time", "due").max())
        if times.join(before, on=[*_RUN, "time"], how="anti").is_empty():
            break
    moved = versions.join(triggered.join(times, on=_RUN), on=["task", *_RUN], how="left")
    time = pl.coalesce("time", "business_time")
    return moved.with_columns(business_time=time, trigger_lag=_col("business_time") - time).drop("time")
