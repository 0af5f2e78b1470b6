"""One daily baseline worked out the slow way: from the rows, for one time at a time, by recursion."""

from datetime import timedelta
from functools import cache
from statistics import median
from typing import NamedTuple

from tests.baselines.worlds import midnight
from tsbaseline.schedule.instants import HOUR, MINUTE, NEVER, SECOND, to_datetime, zone_named

DONE = ("success", "skipped")


class State(NamedTuple):
    status: str
    start: int | None = None
    end: int | None = None


class Node(NamedTuple):
    """`closes_at` is set for a guaranteed task. An earlier run of the task itself is a `leaf`."""

    task: str
    day: object
    closes_at: int | None = None
    scheduled_only: bool = False
    leaf: bool = False


class Verdict(NamedTuple):
    """`blocking` holds several tasks where critical paths tie, and None once the instance has finished."""

    status: str
    estimate: int
    blocking: set


class Reference:
    def __init__(self, world, name):
        self._world, self._keys = world, world.config["baselines"][name]
        self._zone = self._keys["timezone"]
        for method in ("_rows", "_state", "_first_done", "_prediction"):
            setattr(self, method, cache(getattr(self, method)))

    def _upstreams(self, node):
        edges = [] if node.leaf else self._world.upstreams[node.task]
        return [Node(up, node.day - timedelta(days), None, node.scheduled_only, up == node.task) for up, days in edges]

    def _rows(self, node):
        rows = [row for row in self._world.rows if (row.task, row.due) == (node.task, node.day)]
        return [row for row in rows if row.kind == "scheduled" or not node.scheduled_only]

    def _state(self, node, now):
        rows = [seen for row in self._rows(node) if (seen := row.as_of(now))]
        if rows and rows[0].status == "skipped" and rows[0].ended_at is None:
            known, end = self._first_done(node)
            return State("skipped", end, end) if known <= now else State("pending")
        clears = [row for row in rows if row.status == "cleared"]
        if clears and node.closes_at is not None and clears[0].recorded_at > node.closes_at:
            rows = rows[:1]
        # A later row of the same attempt replaces the earlier one.
        rows = {(row.kind, row.shard, row.attempt): row for row in rows}.values()
        runs = [[row for row in rows if row.kind == kind] for kind in dict.fromkeys(row.kind for row in rows)]
        successes = [state for run in runs if (state := _of_shards(run, first_success=True)).status in DONE]
        state = _of_shards(runs[-1]) if runs else State("pending")
        return successes[0] if successes and (node.closes_at is not None or state.status == "cancelled") else state

    def _first_done(self, node):
        """When the node was first known to be done, and its end then."""
        rows = self._rows(node)
        if rows and rows[0].status == "skipped" and rows[0].ended_at is None:
            due = midnight(node.day, self._zone)
            return tuple(map(max, zip((due, due), *map(self._first_done, self._upstreams(node)), strict=True)))
        for time in sorted(max(row.ended_at, row.recorded_at or 0) for row in rows if row.ended_at):
            if (state := self._state(node, time)).status in DONE:
                return time, state.end
        return NEVER, NEVER

    def _samples(self, node, as_of):
        """Runtime, wait and start since midnight of the last 7 scheduled instances."""
        samples = []
        for day in (day for day in self._world.days if day < node.day):
            past, due = Node(node.task, day, scheduled_only=True), midnight(day, self._zone)
            if (state := self._state(past, as_of)).status in DONE:
                start = min((row.started_at for row in self._rows(past) if row.started_at), default=state.start)
                upstreams = map(self._first_done, self._upstreams(past))
                ends = [end for known, end in upstreams if end <= start and known <= self._first_done(past)[0]]
                ran = state.status == "success"
                samples.append(
                    ((state.end - state.start) * ran, (start - max([min(due, start), *ends])) * ran, start - due)
                )
        return samples[-7:]

    def _prediction(self, node, as_of):
        """Runtime (None without history), wait after the upstreams, and earliest start."""
        samples, due = self._samples(node, as_of), midnight(node.day, self._zone)
        if not samples:
            return None, 0, due
        runtime, wait, offset = (int(median(values)) for values in zip(*samples, strict=True))
        as_queue = sum(abs(waited - wait) for _, waited, _ in samples)
        as_hour = sum(abs(start - max(start - waited, offset)) for _, waited, start in samples)
        on_the_quarter = wait >= 15 * MINUTE and (due + offset) % (15 * MINUTE) <= MINUTE
        if (
            not self._upstreams(node)
            or (wait and 2 * as_hour < as_queue)
            or (on_the_quarter and as_hour <= 1.5 * as_queue + 30 * SECOND)
        ):
            before, after = (to_datetime(time, zone_named(self._zone)).utcoffset() for time in (due, due + offset))
            return runtime, 0, due + offset - (offset >= 2 * HOUR) * int((after - before).total_seconds()) * SECOND
        return runtime, wait, due + (offset if offset < 0 else wait)

    def _end(self, node, now, as_of):
        """The expected end and its blocking tasks. Unfinished work ends after now: a microsecond after."""
        state, (runtime, wait, earliest) = self._state(node, now), self._prediction(node, as_of)
        if state.status in DONE:
            return state.end, {None}
        if state.status == "running":
            return max(state.start + (runtime or 0), now + 1), {node.task}
        ready, blocking = _latest([self._end(upstream, now, as_of) for upstream in self._upstreams(node)])
        start = max(now + 1, ready) if state.status == "failed" else max(now + 1, ready + wait, earliest)
        return start + (runtime or 0), blocking - {None} or {node.task}

    def _leads(self, day, closes_at, as_of):
        """Each node in scope, with how long before a limit it must start."""
        leads = {}

        def walk(node, after):
            leads[node] = max(leads.get(node, 0), after + (self._prediction(node, as_of)[0] or 0))
            for upstream in self._upstreams(node):
                walk(upstream, leads[node])

        for task in self._keys["tasks"]:
            walk(Node(task, day, closes_at), 0)
        return leads

    def points(self, day, closes_at):
        """Per task: its predicted runtime and lead, as renewed at the business time."""
        as_of = midnight(day, self._zone)
        leads = sorted(self._leads(day, closes_at, as_of).items(), key=lambda item: (item[0].day, item[1]))
        return {node.task: (self._prediction(node, as_of)[0], lead) for node, lead in leads}

    def verdict(self, day, planned_at, warn_at, commit_at, closes_at, now):
        due = midnight(day, self._zone)
        as_of = planned_at if now < due else due
        end, blocking = _latest([self._end(Node(task, day, closes_at), now, as_of) for task in self._keys["tasks"]])
        unknown = blocking != {None} and any(
            self._prediction(node, as_of)[0] is None and self._first_done(node)[0] > now
            for node in self._leads(day, closes_at, as_of)
        )
        status = "breached" if end > commit_at else "warning" if end > warn_at else "unknown" if unknown else "safe"
        return Verdict(status, end // 1000 * 1000, blocking)


def _latest(ends):
    latest = max((end for end, _ in ends), default=-NEVER)
    return latest, {task for end, blocking in ends if end == latest for task in blocking}


def _of_shards(rows, first_success=False):
    """One run's state from the newest attempt of each shard, or from its first success."""
    shards = {}
    for row in sorted(rows, key=lambda row: row.attempt):
        if not (first_success and row.shard in shards and shards[row.shard].status in DONE):
            shards[row.shard] = row
    if len(shards) == 1:
        [row] = shards.values()
        return State(row.status, row.started_at, row.ended_at)
    start, statuses = min(row.started_at for row in rows), {row.status for row in shards.values()}
    if statuses == {"success"}:
        return State("success", start, max(row.ended_at for row in shards.values()))
    return State("failed" if "failed" in statuses else "running", start)
