"""From estimates to status, and from a status at every tick to the few rows worth keeping."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from tsbaseline.baselines.arrays import Flags, Ints, firsts, ints, largest_per_group, spread_largest, taken
from tsbaseline.baselines.forward import ForwardPass
from tsbaseline.baselines.instances import Assignment
from tsbaseline.baselines.moments import Finishes, Moments, next_tick
from tsbaseline.baselines.plan import Plan
from tsbaseline.baselines.prediction import MILLISECOND
from tsbaseline.baselines.timeline import MISSING, is_done
from tsbaseline.schedule.instants import MINUTE, NEVER

OTHER, SAFE, UNKNOWN, WARNING, BREACHED = range(5)
STATUS_NAMES = ["other", "safe", "unknown", "warning", "breached"]
_BETWEEN_DRIFT_ROWS = 15 * MINUTE


@dataclass(frozen=True)
class Observations:
    """Evaluations ordered by instance and time. Absent values are MISSING; absent nodes and watches -1."""

    instance: Ints
    ts: Ints
    status: Ints
    estimate: Ints
    by_clock: Ints
    finished_at: Ints
    blocking_task: Ints
    blocking_node: Ints
    watch: Ints

    def take(self, index: Ints | Flags) -> "Observations":
        return taken(self, index)


@dataclass(frozen=True)
class LastRows:
    """Each instance's latest stored row; `ts` is MISSING where it has none. `same_limits` is 0 after an edit."""

    ts: Ints
    status: Ints
    estimate: Ints
    finished_at: Ints
    blocking_task: Ints
    same_limits: Ints


def _observations(instance: Ints, *columns: Ints | int) -> Observations:
    return Observations(instance, *(np.broadcast_to(column, instance.shape) for column in columns))


def _merged(parts: Sequence[Observations]) -> Observations:
    joined = Observations(
        *(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(Observations))
    )
    return joined.take(np.lexsort((joined.ts, joined.instance)))


def unwatched(instance: Ints, ts: Ints) -> Observations:
    return _observations(instance, ts, OTHER, MISSING, 0, MISSING, -1, -1, -1)


def status_of(plan: Plan, watch: Ints, time: Ints, estimate: Ints, by_clock: Flags) -> Ints:
    """Of unfinished instances. The clock and the latest starts need no test of their own: both push the estimate."""
    nodes, timeline, watches = plan.nodes, plan.timeline, plan.watches
    unpredictable = plan.watched & ~plan.prediction.known
    unknown_until = _largest_in_scope(
        plan, np.where(unpredictable, timeline.first_time(is_done(timeline.state)), np.full(len(nodes), -NEVER))
    )
    status = np.where(time < unknown_until[watch], UNKNOWN, SAFE)
    for worse, limit in ((WARNING, watches.warn_at), (BREACHED, watches.commit_at)):
        status[estimate + by_clock > (limit // MILLISECOND * MILLISECOND)[watch]] = worse
    return status


def final_status(plan: Plan, watch: Ints, finished_at: Ints) -> Ints:
    late, close = (finished_at > limit[watch] for limit in (plan.watches.commit_at, plan.watches.warn_at))
    return np.where(late, BREACHED, np.where(close, WARNING, SAFE))


def has_something_to_watch(plan: Plan) -> Flags:
    return _largest_in_scope(plan, ints(plan.watched)) > 0


def _largest_in_scope(plan: Plan, values: Ints) -> Ints:
    nodes = plan.nodes
    if values.min() != values.max():
        values = spread_largest(values, nodes.upstream, nodes.downstream, nodes.level[nodes.downstream])
    return largest_per_group(values[plan.goal_node], plan.goal_watch, len(plan.watches))


def observe(plan: Plan, forward: ForwardPass, when: Moments, finished: Finishes) -> Observations:
    watches = plan.watches
    watching = has_something_to_watch(plan)
    packed, begins = forward.per_watch(when.times, when.bounds)
    watch, time, own = when.of_watches(plan, begins)
    estimate, by_clock, node = forward.unpack(packed, watches.cohort[watch])
    own &= (node >= 0) & watching[watch]
    watch, time, estimate, by_clock, node = watch[own], time[own], estimate[own], by_clock[own], node[own]
    status = status_of(plan, watch, time, estimate, by_clock)
    unfinished = _observations(
        watches.instance[watch], time, status, estimate, ints(by_clock), MISSING, plan.nodes.task[node], node, watch
    )

    time = np.maximum(finished.start, watches.start[finished.watch])
    holds = (time < np.minimum(finished.end, watches.end[finished.watch])) & watching[finished.watch]
    watch, end = finished.watch[holds], finished.finished_at[holds]
    done = _observations(
        watches.instance[watch], time[holds], final_status(plan, watch, end), end, 0, end, -1, -1, watch
    )
    return _merged([unfinished, done, unwatched(watches.instance[~watching], watches.start[~watching])])


@dataclass(frozen=True)
class Narration:
    """The observations of this step. `is_row` marks those to store; `is_repeat` an earlier one made again.

    A repeated one is dated just after the last step; `made_for` is the time that it was evaluated for.
    """

    seen: Observations
    is_row: Flags
    is_repeat: Flags
    status_before: Ints
    made_for: Ints


def narrate(seen: Observations, assignments: Sequence[Assignment], last: LastRows, tick: int) -> Narration:
    said_until = ints([assignment.said_until for assignment in assignments])[seen.instance]
    past = seen.ts <= said_until
    ts = np.maximum(seen.ts, said_until + 1)
    # Only the latest of the past observations counts. If it no longer agrees with the stored row, that is said
    # a microsecond after the last step, so that the series keeps what was said at the time.
    latest = np.append(firsts(seen.instance, ts)[1:], True)[: len(ts)]
    seen, past, ts = seen.take(latest), past[latest], ts[latest]
    first = firsts(seen.instance)

    def before(values: Ints, stored: Ints) -> Ints:
        return np.where(first, stored[seen.instance], np.roll(values, 1))

    status_before = before(seen.status, last.status)
    moved = seen.estimate - before(seen.estimate, last.estimate)
    # Estimates are whole milliseconds.
    gap = next_tick(seen.ts - before(seen.ts, last.ts), MILLISECOND)
    elapsed = np.where(first, np.maximum(gap, 0) + tick, np.minimum(gap, tick))
    drifted = (seen.by_clock > 0) & (moved >= 0) & (moved <= elapsed)
    stopped_drifting = before(seen.by_clock, np.zeros_like(last.ts)) > seen.by_clock
    changed = (
        (first & ((last.ts == MISSING) | (last.same_limits == 0))[seen.instance])
        | (seen.status != status_before)
        | (seen.finished_at != before(seen.finished_at, last.finished_at))
        | (seen.blocking_task != before(seen.blocking_task, last.blocking_task))
        | ((moved != 0) & ~drifted)
        | stopped_drifting
    )
    anchor = np.maximum.accumulate(np.arange(len(ts)) * (changed | first))
    since_row = ts - next_tick(np.where(changed, ts, last.ts[seen.instance])[anchor], tick)
    stride = -(-_BETWEEN_DRIFT_ROWS // tick) * tick
    drift_row = drifted & (moved > 0) & ~past & (since_row > 0) & (since_row % stride == 0)
    restamped = Observations(seen.instance, ts, *(getattr(seen, column.name) for column in fields(seen)[2:]))
    return Narration(restamped, changed | drift_row, past, status_before, seen.ts)
