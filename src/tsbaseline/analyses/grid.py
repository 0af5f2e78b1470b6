"""Time cut into consecutive periods: of a fixed length from 1970, or on the local calendar."""

from abc import ABC, abstractmethod
from datetime import date, timedelta
from itertools import pairwise
from math import gcd
from zoneinfo import ZoneInfo

from tsbaseline.schedule.cron import cron_for
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import DAY, HOUR, Instant, at_clock_time, from_wall_time, wall_time
from tsbaseline.store import Store
from tsbaseline.store.sqltext import identifier

_EPOCH = date(1970, 1, 1)
_A_MONDAY = date(1969, 12, 29)


class Grid(ABC):
    """Periods are `[_wstart, _wend)`. Each fires `delay` after its end, at `_fires_at`."""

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

    def last_fired(self, now: Instant) -> Instant:
        """The end of the latest period that has fired by `now`."""
        # Short months and clock changes make a delay shorter than `about`.
        slack = self._delay.months * 3 * DAY + 2 * HOUR
        end = self.floor(min(now, now - self._delay.about + slack))
        while self.fires_at(end) > now:
            end = self.floor(end - 1)
        return end

    def periods(self, start: Instant, end: Instant) -> str:
        """A relation of the periods that overlap `[start, end)`."""
        return self._relation(self._overlapping(start, end))

    def assign(self, store: Store, rows: str, time: str) -> str:
        """`rows` with the columns of each one's period."""
        micros = f"epoch_us(_rows.{identifier(time)})"
        days = store.db.execute(f"SELECT DISTINCT {_floored(micros, DAY)} FROM {rows} _rows").fetchall()
        periods = sorted({period for (day,) in days for period in self._overlapping(day, day + DAY)})
        # All bounds are multiples of one slot, an hour or so, which makes this a hash join.
        slot = gcd(*(bound for period in periods for bound in period)) or DAY
        slots = f"SELECT *, unnest(range(epoch_us(_wstart), epoch_us(_wend), {slot})) AS _slot"
        return f"""(SELECT _rows.*, _wstart, _wend, _fires_at
            FROM {rows} _rows JOIN ({slots} FROM {self._relation(periods)}) ON _slot = {_floored(micros, slot)})"""

    def _overlapping(self, start: Instant, end: Instant) -> list[tuple[Instant, Instant]]:
        periods = []
        bound = self.floor(start)
        while bound < end:
            periods.append((bound, bound := self.next_after(bound)))
        return periods

    def _relation(self, periods: list[tuple[Instant, Instant]]) -> str:
        # One text per column: the parser is slow on long lists.
        columns = {
            "_wstart": (start for start, _ in periods),
            "_wend": (end for _, end in periods),
            "_fires_at": (self.fires_at(end) for _, end in periods),
        }
        lists = (f"make_timestamptz(unnest('{list(times)}'::BIGINT[])) AS {name}" for name, times in columns.items())
        return f"(SELECT {', '.join(lists)})"


def _floored(micros: str, length: int) -> str:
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

    def last_fired(self, now: Instant) -> Instant:
        return self.floor(now - self._delay.about)

    def periods(self, start: Instant, end: Instant) -> str:
        return f"(SELECT {self._columns('start')} FROM range({self.floor(start)}, {end}, {self._length}) _(start))"

    def assign(self, store: Store, rows: str, time: str) -> str:
        return f"(SELECT *, {self._columns(_floored(f'epoch_us({identifier(time)})', self._length))} FROM {rows})"

    def _columns(self, start: str) -> str:
        after_start = {"_wstart": 0, "_wend": self._length, "_fires_at": self.fires_at(self._length)}
        return ", ".join(f"make_timestamptz({start} + {micros}) AS {name}" for name, micros in after_start.items())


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

    def _overlapping(self, start: Instant, end: Instant) -> list[tuple[Instant, Instant]]:
        return list(pairwise(self._cron.between(self.floor(start), self.next_after(end - 1) + 1, self._zone)))


def grid_of(every: Duration, delay: Duration, zone: ZoneInfo) -> Grid:
    return CalendarGrid(every, delay, zone) if every.follows_calendar else FixedGrid(every.micros, delay, zone)
