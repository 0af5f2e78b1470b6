"""When tasks finished at their scheduled business times."""

import numpy as np
import polars as pl

from tsbaseline.baselines.arrays import ints, spread_largest
from tsbaseline.baselines.graph import TaskGraph
from tsbaseline.baselines.timeline import MISSING
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import DAY, NEVER, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.tables import TASK_RUNS
from tsbaseline.tracking.graphs import Graphs
from tsbaseline.tracking.runs import business_time_in

_HISTORY = 2 * 366 * DAY
_MOST_RUNS = 2000
_COLUMNS = "task business_time business_date run_id shard attempt status kind started_at ended_at recorded_at"


def finishes(store: Store, settings: Settings, tasks: list[str], at: Instant) -> pl.DataFrame:
    """In order: each task's `number` in `tasks`, its recent business times as `due`, and its `finish`.

    That is NEVER for unfinished work. Work done at no known time, as a skip is, ends when its upstreams of the same
    business time have, and is MISSING if they too have no times.
    """
    found = _recorded(store, settings, tasks, at)
    untimed = found.filter(finish=MISSING)["number"].unique()
    if untimed.is_empty():
        return found
    graph = Graphs(store, tasks).at(at)
    numbers = graph.numbers_of(tasks)
    scope = np.flatnonzero(graph.with_upstreams(numbers[untimed.to_numpy()]))
    above = _recorded(store, settings, graph.names.gather(scope).to_list(), at)
    timed = _carried_down(graph, above.with_columns(number=scope[above["number"].to_numpy()]))
    found = found.with_columns(in_graph=numbers[found["number"].to_numpy()])
    return found.update(timed.rename({"number": "in_graph"}), on=["in_graph", "due"]).drop("in_graph")


def _carried_down(graph: TaskGraph, runs: pl.DataFrame) -> pl.DataFrame:
    same_period = graph.edge_offset == 0
    edges = pl.DataFrame({"number": graph.edge_task[same_period], "upstream": graph.edge_upstream[same_period]})
    runs = runs.with_row_index("row")
    links = (
        runs.filter(finish=MISSING)
        .join(edges, "number")
        .join(runs.select("due", upstream="number", source="row"), ["upstream", "due"])
    )
    if not links.is_empty():
        source, target, task = (ints(links[column]) for column in ("source", "row", "number"))
        runs = runs.with_columns(finish=spread_largest(ints(runs["finish"]), source, target, graph.level[task]))
    return runs.drop("row")


def _recorded(store: Store, settings: Settings, tasks: list[str], at: Instant) -> pl.DataFrame:
    """A task finishes when all shards of some run first have."""
    runs = store.scan(TASK_RUNS.name, Range("business_time", end=at + 1), columns=_COLUMNS.split())
    with store.lent(pl.DataFrame({"task": tasks}, schema={"task": pl.String}).with_row_index("number")) as wanted:
        return store.frame(
            f"""WITH attempts AS (
                SELECT number, {business_time_in(settings.zone)} AS due, run_id, shard, epoch_us(ended_at) AS ended,
                    status IN ('success', 'skipped')
                    AND coalesce(epoch_us(greatest(started_at, ended_at, recorded_at)) <= {at}, true)
                    AND attempt > coalesce(max(attempt) FILTER (status = 'cleared')
                        OVER (PARTITION BY number, business_time, run_id, shard), -1) AS done
                FROM {runs} JOIN {wanted} USING (task) WHERE kind = 'scheduled'
            ), shards AS (
                SELECT number, due, run_id,
                    coalesce(min(ended) FILTER (done), if(bool_or(done), {MISSING}, {NEVER})) AS finish
                FROM attempts GROUP BY number, due, run_id, shard
            )
            SELECT number, due, min(finish) AS finish FROM (SELECT number, due, max(finish) AS finish FROM shards
                GROUP BY number, due, run_id) GROUP BY number, due
            QUALIFY due > max(due) OVER (PARTITION BY number) - {_HISTORY}
                AND row_number() OVER (PARTITION BY number ORDER BY due DESC) <= {_MOST_RUNS}
            ORDER BY number, due"""
        )
