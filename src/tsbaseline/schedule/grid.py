"""Time cut into consecutive periods: of a fixed length from 1970, or on the local calendar."""

from abc import ABC, abstractmethod
from datetime import date, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from tsbaseline.schedule.cron import cron_for
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import DAY, HOUR, Instant, at_clock_time, from_wall_time, wall_time

_EPOCH = date(1970, 1, 1)
_A_MONDAY = date(1969, 12, 29)


class Grid(ABC):
    """Periods are `[start, end)`. Each fires `delay` after its end."""

    def __init__(self, delay: Duration, zone: ZoneInfo) -> None:
        self._delay, self._zone = delay, zone

    @abstractmethod
    def floor(self, instant: Instant) -> Instant:
        """The start of the period that holds `instant`."""

    @abstractmethod
    def next_after(self, instant: Instant) -> Instant:
        """The end of the period that holds `instant`."""

    def fires_at(self, end: Instant) -> Instant:
        return self._delay.after(end, self._zone)

    def periods(self, start: Instant, end: Instant) -> list[tuple[Instant, Instant]]:
        """The periods that overlap `[start, end)`."""
        periods = []
        bound = self.floor(start)
        while bound < end:
            periods.append((bound, bound := self.next_after(bound)))
        return periods


def slack_of(*spans: Duration) -> int:
    """By how much short months and clock changes can make these, taken together, differ from their `about`."""
    return sum(abs(span.months) * 3 * DAY + span.follows_calendar * 2 * HOUR for span in spans)


def floored(micros: str, length: int) -> str:
    # SQL's remainder is negative before 1970.
    return f"({micros} - ({micros} % {length} + {length}) % {length})"


class FixedGrid(Grid):
    def __init__(self, length: int, delay: Duration, zone: ZoneInfo) -> None:
        super().__init__(delay, zone)
        self._length = length

    def floor(self, instant: Instant) -> Instant:
        return instant - instant % self._length

    def next_after(self, instant: Instant) -> Instant:
        return self.floor(instant) + self._length

    def fires_at(self, end: Instant) -> Instant:
        return end + self._delay.about


class CalendarGrid(Grid):
    """Days, weeks from Monday, or months, each from local midnight."""

    def __init__(self, every: Duration, delay: Duration, zone: ZoneInfo) -> None:
        super().__init__(delay, zone)
        self._every = every
        self._origin = _EPOCH if every.days % 7 else _A_MONDAY

    def floor(self, instant: Instant) -> Instant:
        return self._start_of(self._number(instant))

    def next_after(self, instant: Instant) -> Instant:
        return self._start_of(self._number(instant) + 1)

    def fires_at(self, end: Instant) -> Instant:
        # A delay of 9 hours means 09:00, also on the days when the clocks change.
        day = Duration(self._delay.months, self._delay.days).after(end, self._zone)
        midnight = wall_time(day, self._zone).replace(hour=0, minute=0, second=0)
        return from_wall_time(midnight + timedelta(microseconds=self._delay.micros), self._zone)

    def _number(self, instant: Instant) -> int:
        day = wall_time(instant, self._zone).date()
        if self._every.months:
            number = ((day.year - _EPOCH.year) * 12 + day.month - 1) // self._every.months
        else:
            number = (day - self._origin).days // self._every.days
        # Where the clocks go back over midnight, the old date shows again after the new day has begun.
        return number + (self._start_of(number + 1) <= instant)

    def _start_of(self, number: int) -> Instant:
        if self._every.months:
            years, month = divmod(number * self._every.months, 12)
            return at_clock_time(date(_EPOCH.year + years, month + 1, 1), 0, self._zone)
        return at_clock_time(self._origin + timedelta(number * self._every.days), 0, self._zone)


class CronGrid(Grid):
    """From each fire time to the next."""

    def __init__(self, cron: str, delay: Duration, zone: ZoneInfo) -> None:
        super().__init__(delay, zone)
        self._cron = cron_for(cron)

    def floor(self, instant: Instant) -> Instant:
        return self._cron.last_at_or_before(instant, self._zone)

    def next_after(self, instant: Instant) -> Instant:
        return self._cron.next_after(instant, self._zone)

    def periods(self, start: Instant, end: Instant) -> list[tuple[Instant, Instant]]:
        return list(pairwise(self._cron.between(self.floor(start), self.next_after(end - 1) + 1, self._zone)))


def grid_of(every: Duration, delay: Duration, zone: ZoneInfo) -> Grid:
    return CalendarGrid(every, delay, zone) if every.follows_calendar else FixedGrid(every.micros, delay, zone)
