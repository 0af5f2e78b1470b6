"""The windows of a clock trigger, and which of them hold a row.

A stretch of windows is given by their ends, as `(after, through]`: they fire in that order.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

from tsbaseline.schedule.grid import Grid, floored
from tsbaseline.schedule.instants import DAY, Instant
from tsbaseline.store import Store
from tsbaseline.store.sqltext import identifier

# A number that tells the windows of a partition apart, as their starts or ends may coincide on a calendar.
TICK = "_tick"
_FEW_WINDOWS = 1000
_MOST_SLOTS = 1_000_000


class Window(NamedTuple):
    start: Instant
    end: Instant
    fires_at: Instant


class ClockWindows(ABC):
    # About how far apart the windows start.
    step: int

    @abstractmethod
    def first_after(self, instant: Instant) -> Window:
        """The first window to end after `instant`."""

    @abstractmethod
    def last_fired(self, now: Instant) -> Instant:
        """The end of the latest window that has fired by `now`."""

    @abstractmethod
    def earliest_start(self, after: Instant) -> Instant:
        """No window that ends after `after` starts before this."""

    @abstractmethod
    def latest_end(self, instant: Instant) -> Instant:
        """No window that holds `instant` ends after this."""

    @abstractmethod
    def relation(self, after: Instant, through: Instant) -> str:
        """The windows, each with its tick and its times."""

    @abstractmethod
    def assign(self, store: Store, rows: str, time: str, after: Instant, through: Instant) -> str:
        """Each of `rows` once for every window that holds it, with the tick and the times that `times` lacks."""

    @property
    def times(self) -> Mapping[str, str]:
        """The SQL of those times of a window that follow from its tick."""
        return {}

    @property
    @abstractmethod
    def overlap(self) -> int:
        """About how many windows hold one row."""

    def with_times(self, assigned: str) -> str:
        return f"(SELECT *, {''.join(f'{sql} AS {name}, ' for name, sql in self.times.items())} FROM {assigned})"


@dataclass(frozen=True)
class EvenWindows(ClockWindows):
    """They start at `offset + n * step`, which is also their tick, and fire `delay` after their end."""

    step: int
    length: int
    offset: int
    delay: int

    def _last_start(self, instant: Instant) -> Instant:
        return instant - (instant - self.offset) % self.step

    def first_after(self, instant: Instant) -> Window:
        start = self.earliest_start(instant)
        return Window(start, start + self.length, start + self.length + self.delay)

    def last_fired(self, now: Instant) -> Instant:
        return self._last_start(now - self.delay - self.length) + self.length

    def earliest_start(self, after: Instant) -> Instant:
        return self._last_start(after - self.length) + self.step

    def latest_end(self, instant: Instant) -> Instant:
        return self._last_start(instant) + self.length

    def relation(self, after: Instant, through: Instant) -> str:
        return self.with_times(
            f"range({self.earliest_start(after)}, {self.earliest_start(through)}, {self.step}) _({TICK})"
        )

    def assign(self, store: Store, rows: str, time: str, after: Instant, through: Instant) -> str:
        micros = f"epoch_us({identifier(time)})"
        first, last = self.earliest_start(after), self._last_start(through - self.length)
        # Counting from the first window keeps the dividend positive, where SQL's division rounds down.
        tick = f"{first} + ({micros} - ({first})) // {self.step} * {self.step}"
        within = f"{rows} WHERE {micros} >= {first} AND {micros} < {last + self.length}"
        if self.length == self.step:
            return f"(SELECT *, {tick} AS {TICK} FROM {within})"
        copies = max(min(self.overlap, (last - first) // self.step + 1), 0)
        return f"""(SELECT * EXCLUDE (_back) REPLACE ({TICK} - _back AS {TICK})
            FROM (SELECT *, least({tick}, {last}) AS {TICK} FROM {within}),
                range(0, {copies * self.step}, {self.step}) _(_back)
            WHERE {TICK} - _back >= greatest({first}, {micros} - {self.length - 1}))"""

    @property
    def times(self) -> Mapping[str, str]:
        fires = self.length + self.delay
        since_start = {"_wstart": 0, "_wend": self.length, "_fires_at": fires, "_ts": fires}
        return {name: f"make_timestamptz({TICK} + {micros})" for name, micros in since_start.items()}

    @property
    def overlap(self) -> int:
        return -(-self.length // self.step)


@dataclass(frozen=True)
class ListedWindows(ClockWindows):
    """Those that follow a calendar: one for each period of a grid, whose end is its tick.

    A window ends about `reach` after its tick and fires about `delay` later. Short months and clock changes move
    these by up to `slack`, and can put windows out of order by as much.
    """

    grid: Grid
    window_of: Callable[[Instant, Instant], Window]
    step: int
    # 0 where the window is the period.
    length: int
    reach: int
    delay: int
    slack: int

    def _near(self, first_tick: Instant, last_tick: Instant) -> dict[Instant, Window]:
        periods = self.grid.periods(first_tick - self.slack, last_tick + self.slack)
        return {end: self.window_of(start, end) for start, end in periods}

    def _ending(self, after: Instant, through: Instant) -> dict[Instant, Window]:
        near = self._near(after - self.reach, through - self.reach) if after < through else {}
        # A month after 30 and after 31 January is the same day, which must not give one window twice.
        ticks = {window: tick for tick, window in near.items() if max(after, window.start) < window.end <= through}
        return {tick: window for window, tick in ticks.items()}

    def _next_to_end(self, after: Instant) -> list[Window]:
        surely = self.grid.next_after(after - self.reach + self.slack)
        return [window for window in self._near(after - self.reach, surely + self.slack).values() if window.end > after]

    def first_after(self, instant: Instant) -> Window:
        return min(self._next_to_end(instant), key=lambda window: window.end)

    def last_fired(self, now: Instant) -> Instant:
        tick = now - self.delay - self.reach
        near = self._near(self.grid.floor(tick - self.slack) - self.slack - 1, tick).values()
        return max(window.end for window in near if window.fires_at <= now)

    def earliest_start(self, after: Instant) -> Instant:
        return min(window.start for window in self._next_to_end(after))

    def latest_end(self, instant: Instant) -> Instant:
        return instant + self.length + self.slack if self.length else self.first_after(instant).end

    def relation(self, after: Instant, through: Instant) -> str:
        return _listed(self._ending(after, through))

    def assign(self, store: Store, rows: str, time: str, after: Instant, through: Instant) -> str:
        micros = f"epoch_us(_rows.{identifier(time)})"
        stretches = [(after, through)]
        if through - after > _FEW_WINDOWS * self.step:
            days = store.db.execute(f"SELECT DISTINCT {floored(micros, DAY)} FROM {rows} _rows ORDER BY 1").fetchall()
            stretches = self._covering([day for (day,) in days])
        windows = {
            tick: window
            for start, end in stretches
            for tick, window in self._ending(max(start, after), min(end, through)).items()
        }
        # All bounds are multiples of one slot, an hour or so, which makes this a hash join.
        slot = gcd(*(bound for window in windows.values() for bound in window[:2])) or DAY
        if sum(window.end - window.start for window in windows.values()) > slot * _MOST_SLOTS:
            holds = f"_rows.{identifier(time)} >= _wstart AND _rows.{identifier(time)} < _wend"
            return f"(FROM {rows} _rows JOIN {_listed(windows)} ON {holds})"
        slots = f"SELECT *, unnest(range(epoch_us(_wstart), epoch_us(_wend), {slot})) AS _slot FROM {_listed(windows)}"
        return f"(SELECT * EXCLUDE (_slot) FROM {rows} _rows JOIN ({slots}) ON _slot = {floored(micros, slot)})"

    def _covering(self, days: list[Instant]) -> list[tuple[Instant, Instant]]:
        """Stretches of windows that cover these days, so that a long silence is not listed."""
        stretches: list[tuple[Instant, Instant]] = []
        for day in days:
            start = stretches.pop()[0] if stretches and day <= stretches[-1][1] else day
            stretches.append((start, self.latest_end(day + DAY - 1)))
        return stretches

    @property
    def overlap(self) -> int:
        return max(-(-self.length // self.step), 1)


def _listed(windows: Mapping[Instant, Window]) -> str:
    # One text per column: the parser is slow on long lists.
    times = (
        f"make_timestamptz(unnest('{[window[place] for window in windows.values()]}'::BIGINT[])) AS {name}"
        for place, name in enumerate(["_wstart", "_wend", "_fires_at"])
    )
    return (
        f"(SELECT *, _fires_at AS _ts FROM (SELECT unnest('{list(windows)}'::BIGINT[]) AS {TICK}, {', '.join(times)}))"
    )
