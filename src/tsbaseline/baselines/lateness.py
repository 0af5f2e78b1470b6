"""Where a finished instance lost and gained time: the waits, retries and runs on its real critical path."""

import numpy as np
import polars as pl

from tsbaseline.baselines.arrays import Ints, spread_largest
from tsbaseline.baselines.plan import Plan
from tsbaseline.baselines.timeline import MISSING, is_done
from tsbaseline.schedule.instants import SECOND, Instant


def split_lateness(plan: Plan, index: Ints, last: int) -> tuple[Instant, pl.DataFrame]:
    """The usual finish, and parts whose `extra_s` add up to the real finish less that one.

    `plan` holds one watch, `index` is each node's state, and `last` the guaranteed node that ended last.
    """
    nodes, timeline, prediction = plan.nodes, plan.timeline, plan.prediction
    usual_end = spread_largest(
        prediction.earliest_start + prediction.runtime,
        nodes.upstream,
        nodes.downstream,
        nodes.level[nodes.downstream],
        (prediction.wait + prediction.runtime)[nodes.downstream],
    )
    usual_finish, path = int(usual_end[plan.goal_node].max()), _real_path(plan, index, last)
    start, end, runtime = timeline.start[index[path]], timeline.end[index[path]], prediction.runtime[path]
    first_start = np.minimum(timeline.first_time(timeline.start != MISSING, timeline.start)[path], start)
    first_start[1:] = np.maximum(first_start[1:], end[:-1])
    ready, usually_ready = (np.append(nodes.due[path[0]], ends[:-1]) for ends in (end, usual_end[path]))

    # Each task's three parts in turn, then how long the other guaranteed tasks usually go on after this one.
    actual = np.append(np.column_stack((first_start - ready, start - first_start, end - start)), 0)
    usual_parts = usual_end[path] - runtime - usually_ready, np.zeros_like(runtime), runtime
    usual = np.append(np.column_stack(usual_parts), usual_finish - usual_end[last])
    parts = pl.DataFrame(
        {
            "task": plan.graph.names.gather(nodes.task[np.append(path.repeat(3), last)]),
            "part": ["wait", "retries", "run"] * len(path) + ["other_tasks"],
            "actual_s": actual / SECOND,
            "usual_s": usual / SECOND,
            "extra_s": (actual - usual) / SECOND,
        }
    )
    return usual_finish, parts.filter(pl.col("part").is_in(["wait", "run"]) | (pl.col("extra_s") != 0))


def _real_path(plan: Plan, index: Ints, last: int) -> Ints:
    """Back through the upstream that each task waited for last, as far as one that waited for its hour instead."""
    nodes, timeline, prediction, path = plan.nodes, plan.timeline, plan.prediction, [last]
    start, end, done = timeline.start[index], timeline.end[index], is_done(timeline.state[index])
    while True:
        node = path[-1]
        upstreams = nodes.upstream[nodes.bounds[node] : nodes.bounds[node + 1]]
        upstreams = upstreams[done[upstreams] & (end[upstreams] <= start[node])]
        if not len(upstreams):
            break
        latest = int(upstreams[end[upstreams].argmax()])
        if prediction.fixed_hour[node] and end[latest] < prediction.earliest_start[node] <= start[node]:
            break
        path.append(latest)
    return np.array(path[::-1])
