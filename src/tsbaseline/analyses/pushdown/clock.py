"""`sliding` and `periodic` on the server.

Its own day, week and month windows go wrong across daylight saving. So it is asked for equal slots, on whose edges
every window begins and ends, and the local calendar puts these together.
Where windows are even and meet, each is one slot.
"""

from collections.abc import Generator, Iterator
from functools import partial
from math import gcd
from typing import Any

from tsbaseline.analyses.changes import Changes
from tsbaseline.analyses.clock_shapes import clock_windows
from tsbaseline.analyses.clock_windows import TICK, EvenWindows
from tsbaseline.analyses.pushdown.changed import changed_rows, look_back
from tsbaseline.analyses.pushdown.plan import refusing
from tsbaseline.analyses.pushdown.server import Server
from tsbaseline.analyses.source import Clock
from tsbaseline.analyses.triggers.interface import WINDOW_COLUMNS, Batch, Scope
from tsbaseline.analyses.triggers.periodic import Found, WindowsWithRows, ending
from tsbaseline.config.triggers import PeriodicTrigger, SlidingTrigger
from tsbaseline.schedule.instants import DAY, Instant
from tsbaseline.store import Range


class ClockOnServer(WindowsWithRows):
    """A batch's `windows` have the query's aggregates, and it has no rows."""

    def __init__(self, server: Server, settings: PeriodicTrigger | SlidingTrigger) -> None:
        source = server.plan.source
        super().__init__(source, clock_windows(source.definition, settings))
        self._server = server

    def batches(self, changes: Changes, state: dict[str, Any]) -> Generator[Batch]:
        with refusing(self.source.definition):
            yield from self._batches(changes, state)

    def _batches(self, changes: Changes, state: dict[str, Any]) -> Generator[Batch]:
        server, windows, clock = self._server, self._windows, changes.clock
        closed, due = self._closed(clock), list(self._due(changes))
        done, total = 0, sum(through - after for after, through in due)
        for after, through in due:
            for start, end, rows in self._stretches(partial(server.ready, clock), after, through):
                yield from self._computed(start, end, clock, has_rows=bool(rows))
                changes.progress(self.source.definition.name, done + end - after, total)
            done += through - after
        waiting = Range(self.source.time, windows.earliest_start(closed), clock.horizon)
        is_open = self._measured(server.ready(clock, waiting)).rows
        state["fires_next"] = windows.first_after(closed).fires_at if is_open else None

    def _due(self, changes: Changes) -> Iterator[tuple[Instant, Instant]]:
        """The stretches of windows to compute, for every partition."""
        server, through = self._server, self._last_due(changes.clock)
        if changes.since is None:
            server.check_values(Range(self.source.time, end=changes.clock.horizon))
            if (found := self._measured(server.ready(changes.clock))).rows and found.earliest < through:
                yield found.earliest, through
            return
        closed = self._closed(changes.since)
        stretches = [(closed, through)]
        if changes.recalculates:
            # Day by day, so that an old correction does not have all that follows it computed again.
            days = f"INTERVAL({server.span(server.remote.ticks(DAY))})"
            changed = changed_rows(server, changes, closed, (), days)
            stretches += [(first, min(closed, self._windows.latest_end(last))) for _, first, last in changed]
            if (start := look_back(changes)) is not None:
                stretches.append((start, closed))
        joined: list[tuple[Instant, Instant]] = []
        for start, end in sorted(stretch for stretch in stretches if stretch[0] < stretch[1]):
            if joined and start - joined[-1][1] <= self._windows.step:
                joined[-1] = joined[-1][0], max(end, joined[-1][1])
            else:
                joined.append((start, end))
        for start, end in joined:
            server.check_values(self._span(start, end))
            yield start, end

    def _measured(self, rows: str) -> Found:
        return next((Found(*extent[1:]) for extent in self._server.extents(rows)), Found(0, 0, 0))

    def _computed(self, after: Instant, through: Instant, clock: Clock, *, has_rows: bool) -> Iterator[Batch]:
        server, windows = self._server, self._windows
        where = server.ready(clock, self._span(after, through))
        slots = self._slots(where, after, through) if has_rows else None
        with server.pieces([where] if slots else [], slots or "") as pieces:
            assigned = windows.with_times(windows.assign(self.source.store, pieces, "_first", after, through))
            times = ", ".join(f"any_value({name}) AS {name}" for name in WINDOW_COLUMNS)
            yield Batch(
                server.merged(assigned, [TICK], times), pieces, Scope("(SELECT 1)", "true", ending(after, through))
            )

    def _slots(self, where: str, after: Instant, through: Instant) -> str | None:
        server, windows = self._server, self._windows
        if isinstance(windows, EvenWindows):
            bounds = [windows.offset + part for part in (0, windows.step, windows.length)]
        else:
            found = self._measured(where)
            listed = windows.relation(max(after, found.earliest), min(through, windows.latest_end(found.latest)))
            bounds = self.source.store.value(f"SELECT list(epoch_us(_wstart)) || list(epoch_us(_wend)) FROM {listed}")
            if not bounds:
                return None
        slot = gcd(*(bound - bounds[0] for bound in bounds))
        ticks = server.remote.ticks(slot)
        if server.remote.instant(ticks) != slot:
            ticks = 1
        return f"INTERVAL({server.span(ticks)}, {server.span(server.remote.ticks(bounds[0] % slot) % ticks)})"
