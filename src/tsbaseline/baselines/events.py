"""Events about a whole instance: its status turns, a limit passes, a breach gets worse."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import polars as pl

from tsbaseline.baselines import wording
from tsbaseline.baselines.arrays import Flags, Ints, firsts, ints
from tsbaseline.baselines.instances import Assignment, Instance
from tsbaseline.baselines.plan import Plan
from tsbaseline.baselines.status import BREACHED, OTHER, SAFE, WARNING, Narration, Observations
from tsbaseline.baselines.timeline import MISSING, RUNNING
from tsbaseline.schedule.instants import MINUTE, Instant

# Each kind's severity, and the status at or above which it stays open.
_KINDS = {
    "baseline_warning": ("warning", WARNING),
    "warn_time_missed": ("warning", WARNING),
    "baseline_breached": ("critical", BREACHED),
    "commit_time_missed": ("critical", BREACHED),
    "breach_worsened": ("major", BREACHED),
    "back_on_track": ("info", BREACHED + 1),
}
STATUS_KINDS = list(_KINDS)
EVENT_SCHEMA = pl.Schema(
    {
        "instance": pl.Int64,
        "id": pl.String,
        "ts": pl.Int64,
        "kind": pl.String,
        "task": pl.String,
        "severity": pl.String,
        "recovered_at": pl.Int64,
        "message": pl.String,
        "alert": pl.Boolean,
    }
)
_LEAST_BETWEEN_WORSENINGS = 15 * MINUTE


def digest(*parts: object) -> str:
    """Half of an event's id: one half names the instance, the other what happened to it."""
    return blake2b("\0".join(map(str, parts)).encode(), digest_size=6).hexdigest()


@dataclass
class _Event:
    instance: int
    id: str
    ts: Instant
    kind: str
    task: str | None
    severity: str
    recovered_at: Instant | None
    message: str
    alert: bool


def status_events(
    plan: Plan | None, assignments: Sequence[Assignment], narration: Narration, stored: pl.DataFrame
) -> pl.DataFrame:
    """The batch's events of these kinds, stored ones included. Only the few moments that matter are visited."""
    seen = narration.seen
    limits = ints([(each.instance.warn_at, each.instance.commit_at) for each in assignments])
    unfinished = (seen.blocking_node >= 0) & ~narration.is_repeat
    at_limit = unfinished & ((seen.ts == limits[seen.instance, 0]) | (seen.ts == limits[seen.instance, 1]))
    worsened = _worsened(plan, narration) & unfinished if plan else np.zeros(len(seen.ts), dtype=bool)
    turned = (seen.status != narration.status_before) | (narration.is_row & (seen.finished_at != MISSING))
    eventful = np.zeros(len(assignments), dtype=bool)
    eventful[seen.instance[seen.status >= WARNING]] = True

    events: dict[int, list[_Event]] = defaultdict(list)
    for row in stored.filter(pl.col("kind").is_in(STATUS_KINDS)).iter_rows():
        events[row[0]].append(_Event(*row))
    eventful[list(events)] = True
    _end_unfounded(events, assignments, narration.seen)
    chosen = np.flatnonzero((turned | at_limit | worsened) & eventful[seen.instance])
    state = np.zeros(len(chosen), dtype=np.int64)
    if plan:
        state = plan.timeline.index_at(np.maximum(seen.blocking_node[chosen], 0), seen.ts[chosen])
    for position, state_index in zip(chosen.tolist(), state.tolist(), strict=True):
        number = int(seen.instance[position])
        moment = _Moment(plan, assignments[number], narration, position, state_index)
        moment.update(events[number], at_limit=bool(at_limit[position]), worsened=bool(worsened[position]))
    rows = [tuple(vars(event).values()) for listed in events.values() for event in listed]
    return pl.DataFrame(rows, schema=EVENT_SCHEMA, orient="row")


def _end_unfounded(events: dict[int, list[_Event]], assignments: Sequence[Assignment], seen: Observations) -> None:
    """An alert outlives a recomputation. Where the status at its time no longer bears it out, it is over at once."""
    for number, listed in events.items():
        for event in (event for event in listed if event.ts > assignments[number].said_until):
            first, past = np.searchsorted(seen.instance, [number, number + 1])
            at = first + np.searchsorted(seen.ts[first:past], event.ts, side="right") - 1
            if at < first or seen.finished_at[at] != MISSING or seen.status[at] < _KINDS[event.kind][1]:
                event.recovered_at = event.ts


def _worsened(plan: Plan, narration: Narration) -> Flags:
    """Where the blocking task passes its predicted runtime, and again each time that its overrun doubles."""
    seen, timeline = narration.seen, plan.timeline
    breached = np.flatnonzero((seen.status == BREACHED) & (seen.blocking_node >= 0))
    node = seen.blocking_node[breached]
    now = narration.made_for[breached]
    state = timeline.index_at(node, now)
    running = (timeline.state[state] == RUNNING) & plan.prediction.known[node]
    runtime = plan.prediction.runtime[node]
    overrun = np.where(running, now - timeline.start[state] - runtime, 0).clip(0)
    step: Ints = np.zeros(len(seen.ts), dtype=np.int64)
    step[breached] = (overrun > 0) + np.log2(1 + overrun / np.maximum(runtime, _LEAST_BETWEEN_WORSENINGS))
    step_before = np.where(firsts(seen.instance, seen.blocking_task), 0, np.roll(step, 1))
    return np.asarray((step > step_before) & (narration.status_before == BREACHED) & ~firsts(seen.instance))


class _Moment:
    """One observation of one instance, and what it does to that instance's events."""

    def __init__(self, plan: Plan | None, assignment: Assignment, narration: Narration, at: int, state: int) -> None:
        seen = narration.seen
        self._number, self._ts, self._status = int(seen.instance[at]), int(seen.ts[at]), int(seen.status[at])
        self._before, self._estimate = int(narration.status_before[at]), int(seen.estimate[at])
        self._finished = bool(seen.finished_at[at] != MISSING)
        self._instance: Instance = assignment.instance
        self._may_alert = not assignment.silent and self._ts <= self._instance.closes_at
        self._task, self._cause = None, ""
        if plan and (node := int(seen.blocking_node[at])) >= 0:
            self._task = plan.graph.names[int(seen.blocking_task[at])]
            self._cause = ": " + wording.cause(plan, node, state, self._ts, self._instance.definition.zone)

    def update(self, events: list[_Event], *, at_limit: bool, worsened: bool) -> None:
        earlier = [event for event in events if event.ts < self._ts]
        still_open = [event for event in earlier if event.recovered_at is None]
        known = {event.id for event in events}
        raised = list(self._raised(earlier, still_open, at_limit=at_limit, worsened=worsened))
        events += [event for event in raised if event.id not in known]
        for event in events:
            over = self._finished or self._status < _KINDS[event.kind][1]
            if over and event.recovered_at is None and event.ts <= self._ts:
                event.recovered_at = self._ts

    def _raised(
        self, earlier: list[_Event], still_open: list[_Event], *, at_limit: bool, worsened: bool
    ) -> Iterable[_Event]:
        if self._status == OTHER:
            return
        instance, turned = self._instance, self._status != self._before
        outlook = (
            f"{'finished' if self._finished else 'is expected'} at {wording.against_commit(instance, self._estimate)}"
        )
        if turned and self._status == BREACHED:
            yield self._event("baseline_breached", outlook)
        if turned and self._status == WARNING and all(event.kind != "baseline_warning" for event in still_open):
            # Getting better is recorded, but wakes nobody.
            yield self._event("baseline_warning", outlook, alert=self._before != BREACHED)
        if turned and self._status == SAFE and (alarms := self._since_last_safe(earlier)):
            told = any(event.alert for event in alarms)
            yield self._event("back_on_track", f"is back on track and {outlook}", alert=told, cause=False)
        # When the status turns at the very limit, that one alert says it all.
        if at_limit and self._ts == instance.commit_at:
            yield self._event("commit_time_missed", f"is unfinished and {outlook}", alert=not turned)
        elif at_limit and not earlier:
            yield self._event("warn_time_missed", f"is unfinished at its warning time and {outlook}", alert=not turned)
        if worsened:
            yield self._event("breach_worsened", f"is falling further behind and {outlook}")

    def _since_last_safe(self, earlier: list[_Event]) -> list[_Event]:
        last_safe = max((event.ts for event in earlier if event.kind == "back_on_track"), default=MISSING)
        return [event for event in earlier if event.ts > last_safe]

    def _event(self, kind: str, text: str, *, alert: bool = True, cause: bool = True) -> _Event:
        message = f"{wording.title(self._instance)} {text}{self._cause if cause else ''}"
        event_id = digest(*self._instance.key) + digest(kind, self._ts)
        task, severity = self._task if cause else None, _KINDS[kind][0]
        return _Event(self._number, event_id, self._ts, kind, task, severity, None, message, alert and self._may_alert)
