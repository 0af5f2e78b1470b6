"""Which run of a task an instance needs: from the task's cadence, never from the runs that happen to exist."""

from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tsbaseline.baselines.arrays import Flags, Ints, ints
from tsbaseline.baselines.instances import Instance
from tsbaseline.schedule.calendars import Calendar
from tsbaseline.schedule.cron import cron_for
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import (
    DAY,
    HOUR,
    MINUTE,
    NEVER,
    Instant,
    at_clock_time,
    from_wall_time,
    to_datetime,
    wall_time,
)

UTC_ZONE = ZoneInfo("UTC")
_MONTHLY = -1
_MOST_DAYS_OFF = 400
_USUAL_PERIODS = ints([minutes * MINUTE for minutes in (1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720)])
_WALL_EPOCH = wall_time(0, UTC_ZONE)


@dataclass(frozen=True)
class Cadence:
    """Due by a cron text, or each `period` at `phase`: on the local clock from a day up. Never off its `calendar`."""

    zone: ZoneInfo
    period: int = 0
    phase: int = 0
    cron: str | None = None
    calendar: Calendar | None = None

    def last_due(self, instant: Instant) -> Instant:
        return self._on_calendar(self._last(instant), forward=False)

    def next_due(self, due: Instant) -> Instant:
        return self._on_calendar(self._next(due), forward=True)

    def _on_calendar(self, due: Instant, *, forward: bool) -> Instant:
        if self.calendar is None:
            return due
        moved = due
        for _ in range(_MOST_DAYS_OFF):
            day = wall_time(moved, self.zone).date()
            if day in self.calendar:
                return moved
            if forward:
                moved = self._next(self._last(at_clock_time(day, DAY, self.zone) - 1))
            else:
                moved = self._last(at_clock_time(day, 0, self.zone) - 1)
        # The task's runs show a cadence that never meets its calendar, such as Saturdays. They know better.
        return due

    def _last(self, instant: Instant) -> Instant:
        if self.cron:
            return cron_for(self.cron).last_at_or_before(instant, self.zone)
        if self.period < DAY:
            return instant - (instant - self.phase) % self.period
        wall = wall_time(instant, self.zone)
        past = (wall - _WALL_EPOCH - timedelta(microseconds=self.phase)) % timedelta(microseconds=self.period)
        return from_wall_time(wall - past, self.zone)

    def _next(self, due: Instant) -> Instant:
        if self.cron:
            return cron_for(self.cron).next_after(due, self.zone)
        return self._last(due + self.period + self.period // 2)


class Slot(NamedTuple):
    """The run due at `due` is any whose business time lies in `[start, end)`.

    `kept_after` is set for a guaranteed task: when its instance closes.
    """

    due: Instant
    start: Instant
    end: Instant
    kept_after: Instant = NEVER
    several_a_day: bool = False


def guaranteed_slot(instance: Instance, cadence: Cadence | None, lag: int, last: Instant) -> Slot:
    """A triggered task's run belongs to the period in which it is usually triggered, `lag` after its business time.

    `last` is the business time of its last run, which has to do for a cadence until there is one.
    """
    start, end = instance.business_time - lag, instance.period_end - lag
    if cadence is None and lag:
        return Slot(start + (last - start) % (end - start), start, end, instance.closes_at)
    if cadence is None or instance.definition.on_run:
        return Slot(start, start, end, instance.closes_at)
    first, second = _first_two_due(cadence, start)
    if first >= end:
        return Slot(start, start, end, instance.closes_at)
    if second >= end or second - first >= DAY - HOUR:
        return Slot(first, start, end, instance.closes_at)
    # Of several runs in one period the latest counts, short of those that only come due after the warning time.
    due = max(first, cadence.last_due(min(end, instance.warn_at - lag) - 1))
    leeway = _leeway(cadence, due)
    return Slot(due, max(start, due - leeway), min(end, due + leeway + 1), instance.closes_at, several_a_day=True)


@lru_cache(maxsize=4096)
def _first_two_due(cadence: Cadence, start: Instant) -> tuple[Instant, Instant]:
    first = cadence.last_due(start)
    first = first if first == start else cadence.next_due(first)
    return first, cadence.next_due(first)


def upstream_slot(downstream: Slot, offset: Duration, cadence: Cadence | None, zone: ZoneInfo) -> Slot:
    wanted = offset.after(downstream.due, zone)
    if cadence is None:
        return Slot(wanted, offset.after(downstream.start, zone), offset.after(downstream.end, zone))
    due = cadence.last_due(wanted)
    leeway = _leeway(cadence, due)
    return Slot(due, due - leeway, max(due + leeway, wanted) + 1)


def _leeway(cadence: Cadence, due: Instant) -> int:
    """Business times wander by seconds when they are start times, and by an hour when clocks change."""
    return min(HOUR, (cadence.next_due(due) - due) // 4, (due - cadence.last_due(due - 1)) // 4)


def utc_offsets(instants: Ints, zone: ZoneInfo) -> Ints:
    if zone.key == "UTC":
        return np.zeros_like(instants)
    local = pl.Series(instants.ravel()).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone.key)
    return ints(local.dt.replace_time_zone(None).dt.epoch("us")).reshape(instants.shape) - instants


def infer_cadences(times: Ints, seen: Flags, zone: ZoneInfo) -> tuple[list[Cadence | None], Ints]:
    """The distinct cadences and each row's own, from rows of recent business times, newest first."""
    # Most tasks share their business times with many others.
    frame = pl.DataFrame(np.where(seen, times, 0))
    patterns = frame.unique(maintain_order=True).with_row_index("pattern")
    pattern = ints(frame.join(patterns, on=frame.columns, how="left", maintain_order="left")["pattern"])
    times = ints(patterns.drop("pattern").to_numpy())
    seen = times != 0

    period = _periods(times[:, :-1] - times[:, 1:], seen[:, 1:])
    wall = times + utc_offsets(times, zone)
    in_utc = ((times % DAY == 0) | ~seen).all(axis=1) & ((wall % DAY != 0) & seen).any(axis=1)
    clock = np.where((in_utc | ((period > 0) & (period < DAY)))[:, None], times, wall) // MINUTE * MINUTE
    phases = clock % np.maximum(period, 1)[:, None]
    votes = ((phases[:, :, None] == phases[:, None, :]) & seen[:, None, :]).sum(axis=2) * seen
    phase = np.where(period == _MONTHLY, clock[:, 0], phases[np.arange(len(times)), votes.argmax(axis=1)])
    distinct, which = np.unique(np.array([period, phase, in_utc]).T, axis=0, return_inverse=True)
    cadences = [_cadence(period, phase, UTC_ZONE if utc else zone) for period, phase, utc in distinct.tolist()]
    return cadences, which.ravel()[pattern]


def _periods(gaps: Ints, present: Flags) -> Ints:
    """0 where the gaps are too few or follow no usual period."""
    count = present.sum(axis=1)
    typical = np.sort(np.where(present, gaps, NEVER), axis=1)[np.arange(len(gaps)), np.maximum(count - 1, 0) // 2]
    days = (typical + DAY // 2) // DAY
    monthly = (days >= 28) & (days <= 31) & ((count == 1) | (present & (gaps > 28 * DAY + HOUR)).any(axis=1))
    # One or two long gaps more likely mean missed days than a period of several.
    whole_days = np.where((count < 3) & (days != 7), 1, days) * DAY
    nearest = _USUAL_PERIODS[np.abs(typical[:, None] - _USUAL_PERIODS).argmin(axis=1)]
    period = np.where(typical >= DAY - 2 * HOUR, whole_days, nearest)[:, None]
    off_beat = np.abs((gaps + period // 2) % period - period // 2)
    fits = present & (gaps > period // 2) & (off_beat <= np.where(period >= DAY, HOUR + MINUTE, period // 60))
    regular = 3 * fits.sum(axis=1) >= 2 * np.maximum(count, 1)
    return np.where(monthly, _MONTHLY, np.where(regular, period[:, 0], 0))


def _cadence(period: int, phase: int, zone: ZoneInfo) -> Cadence | None:
    if period == _MONTHLY:
        last = to_datetime(phase)
        day = "L" if (last + timedelta(1)).day == 1 else last.day
        return Cadence(zone, cron=f"{last.minute} {last.hour} {day} * *")
    return Cadence(zone, period, phase) if period else None
