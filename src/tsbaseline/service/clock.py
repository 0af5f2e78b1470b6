"""The service's time, from a clock that may be set forwards and backwards.

A leap forwards cannot be told from downtime, so it is believed and noted. If the clock later comes back by about as
much, the leap was the mistake and is undone. Any other step back is waited out.
"""

import threading
import time
from collections.abc import Callable

from tsbaseline.schedule.instants import DAY, MINUTE, NEVER, Instant

# Smaller steps are waited out in silence.
TOLERANCE = 2 * MINUTE
_REMEMBERED_FOR = 30 * DAY
_MOST_LEAPS = 8
# The start of 2020. A machine whose clock has lost its battery starts up before then.
_EARLIEST_TRUE_TIME = 18_262 * DAY

Leap = list[Instant]


def real_clock() -> Instant:
    return time.time_ns() // 1000


class SteadyClock:
    def __init__(self, read: Callable[[], Instant]) -> None:
        self.read, self._latest, self._lock = read, -NEVER, threading.Lock()

    def now(self) -> Instant:
        with self._lock:
            self._latest = max(self._latest, self.read())
            return self._latest

    def behind(self) -> int:
        """By how much the clock is behind the time that has been reached."""
        return max(0, self.now() - self.read())

    def set(self, instant: Instant) -> None:
        with self._lock:
            self._latest = instant


def with_leap(leaps: list[Leap], start: Instant, end: Instant) -> list[Leap]:
    """The longest recent ones. A store's first step is a leap from `-NEVER`."""
    recent = [leap for leap in leaps if start - leap[1] < _REMEMBERED_FOR]
    return sorted([*recent, [start, end]], key=lambda leap: leap[0] - leap[1])[:_MOST_LEAPS]


def undoes_a_leap(leaps: list[Leap], reached: Instant, clock: Instant) -> bool:
    back = reached - clock
    if back <= TOLERANCE or clock < _EARLIEST_TRUE_TIME:
        return False
    return any(
        (back > DAY and reached - end < _REMEMBERED_FOR)
        if start == -NEVER
        else (clock >= start - TOLERANCE and 2 * back >= end - start)
        for start, end in leaps
    )
