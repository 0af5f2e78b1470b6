"""What a chart of an instance needs beyond its explanation: waits, each task's own delay, and nearby edges."""

import numpy as np
import polars as pl

from tsbaseline.baselines.arrays import Ints, ints
from tsbaseline.baselines.explanation import Explanation, Workings
from tsbaseline.baselines.history import pick
from tsbaseline.baselines.timeline import CANCELLED, FAILED, MISSING, RUNNING, is_done
from tsbaseline.schedule.instants import NEVER, SECOND, Instant

_NOTABLE_S = 60
_NEIGHBOURS_EACH, _NEIGHBOURS_OF_FOCUS = 2, 20


def node_details(workings: Workings, at: Instant) -> pl.DataFrame:
    """The explanation's table with more columns. `stored_time`, `run_id` and `attempt` name the run behind a state."""
    plan, index = workings.plan, workings.state
    nodes, timeline, prediction, runs = plan.nodes, plan.timeline, plan.prediction, plan.runs
    start, end = (ints(workings.table[name].dt.epoch("us")) for name in ("start", "end"))
    state, row = timeline.state[index], timeline.row[index]
    ready = np.full(len(nodes), MISSING)
    np.maximum.at(ready, nodes.downstream, end[nodes.upstream])
    usual_start = np.maximum(prediction.earliest_start, ready + prediction.wait)
    delay = np.select(
        [is_done(state), state == RUNNING],
        [end - prediction.runtime, np.maximum(start, at - prediction.runtime)],
        np.maximum(at, usual_start),
    )
    first_start = timeline.first_time(timeline.start != MISSING, timeline.start)
    failed = np.isin(timeline.state, (FAILED, CANCELLED))
    failed_at = -timeline.first_time(failed, -timeline.at)

    def times(values: Ints) -> pl.Series:
        return pl.Series(values).set(pl.Series(np.abs(values) == NEVER), None).cast(pl.Datetime("us", "UTC"))

    return workings.table.with_columns(
        id=pl.Series(np.arange(len(nodes))),
        ready_at=times(np.where(ready == MISSING, usual_start, ready)),
        usual_start=times(usual_start),
        first_start=times(first_start),
        failed_at=times(failed_at),
        delay_s=pl.when(pl.Series(prediction.samples > 0)).then(pl.Series((delay - usual_start) / SECOND)),
        attempt=pl.when(pl.Series(row >= 0)).then(pl.Series(pick(runs.attempt, row))),
        stored_time=pl.Series(pick(runs.stored_time, row, MISSING)),
        run_id=pl.Series([*runs.run_ids, None], dtype=pl.String).gather(pick(runs.run, row, -1)),
    )


def cause_of(explanation: Explanation, workings: Workings, details: pl.DataFrame) -> int | None:
    """The node to look at first. That is not always the blocking one, which may only be running after a late one."""
    blocker, path = workings.blocker, details[workings.path]
    if blocker is not None and (explanation.status == "safe" or details["state"][blocker] in ("failed", "cancelled")):
        return blocker
    if explanation.lateness is not None:
        own = explanation.lateness.filter(pl.col("part") != "other_tasks")
        lost = own.group_by("task", maintain_order=True).agg(delay_s=pl.col("extra_s").sum())
        path = lost.join(pl.concat([path, details[workings.scope]]).select("task", "id"), "task", maintain_order="left")
    worst = path.filter(pl.col("delay_s") >= _NOTABLE_S).sort("delay_s", descending=True, maintain_order=True)
    return int(worst["id"][0]) if len(worst) else blocker


def neighbourhood(workings: Workings, focus: int, most: int) -> tuple[Ints, Ints]:
    """At most `most` nodes and the edges between them, as rows of from and to.

    That is all of them, or else the path round `focus` and the neighbours with the least slack.
    """
    nodes, path = workings.plan.nodes, ints(workings.path)
    chosen = np.arange(len(nodes))
    if len(nodes) > most:
        middle = workings.path.index(focus) if focus in workings.path else len(path)
        first = max(0, min(middle - most // 4, len(path) - most // 2))
        path = path[first : first + most // 2]
        ends = np.append(nodes.downstream, nodes.upstream), np.append(nodes.upstream, nodes.downstream)
        pairs = pl.DataFrame({"of": ends[0], "node": ends[1], "slack": workings.table["slack_s"].gather(ends[1])})
        quota = pl.when(pl.col("of") == focus).then(_NEIGHBOURS_OF_FOCUS).otherwise(_NEIGHBOURS_EACH)
        near = (
            pairs.filter(pl.col("of").is_in([focus, *path.tolist()]), ~pl.col("node").is_in(path.tolist()))
            .sort(pl.col("of") != focus, "slack", "node", "of")
            .filter(pl.int_range(pl.len()).over("of") < quota)
        )
        chosen = np.sort(ints(list(dict.fromkeys([focus, *path.tolist(), *near["node"]]))[:most]))
    within = np.isin(nodes.upstream, chosen) & np.isin(nodes.downstream, chosen)
    return chosen, np.unique(np.column_stack((nodes.upstream[within], nodes.downstream[within])), axis=0)
