"""The cron text that a task's business times follow, if they follow one."""

from collections.abc import Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from tsbaseline.baselines.arrays import Ints, ints
from tsbaseline.baselines.cadence import utc_offsets
from tsbaseline.schedule.cron import cron_for
from tsbaseline.schedule.instants import DAY, MINUTE

_UTC = ZoneInfo("UTC")
# Of all times that are scheduled or seen, the share that must be both.
_LEAST_FIT = 0.6
# A time of day or a weekday with under a quarter of its runs is not part of the schedule.
_RARE = 4


@dataclass(frozen=True)
class Inferred:
    """`slots` are its times from the first business time to the last."""

    cron: str
    zone: ZoneInfo
    slots: Ints


def infer_schedule(times: Ints, zone: ZoneInfo) -> Inferred | None:
    """`times` are distinct whole minutes in order. None means on demand."""
    best, best_fit = None, _LEAST_FIT
    for each in dict.fromkeys((_UTC, zone) if (times % DAY == 0).all() else (zone, _UTC)):
        wall = times + utc_offsets(times, each)
        if len(times) < 3 and (wall % DAY).any():
            continue
        for cron in _candidates(wall):
            slots = ints(cron_for(cron).between(int(times[0]), int(times[-1]) + 1, each))
            both = len(np.intersect1d(slots, times))
            if (fit := both / (len(slots) + len(times) - both)) > best_fit:
                best, best_fit = Inferred(cron, each, slots), fit
    return best


def _candidates(wall: Ints) -> Iterator[str]:
    counts = np.bincount(wall % DAY // MINUTE)
    usual = np.flatnonzero(counts * _RARE > counts.max())
    hours, minutes = np.unique(usual // 60), np.unique(usual % 60)
    if len(hours) * len(minutes) > 2 * len(usual):
        return
    # Less than a day of runs says nothing of the hours that have not come yet.
    if wall[-1] - wall[0] < DAY and len(hours) > 2 and (np.diff(np.unique(wall // (60 * MINUTE))) == 1).all():
        hours = np.arange(24)
    clock, days = f"{_field(minutes, 60)} {_field(hours, 24)}", np.unique(wall // DAY)

    # Day 0 was a Thursday.
    seen, passed = (np.bincount((each + 4) % 7, minlength=7) for each in (days, np.arange(days[0], days[-1] + 1)))
    off = (seen * _RARE < passed) & (passed > 1)
    if passed[[0, 6]].all() and not seen[[0, 6]].any():
        off[[0, 6]] = True
    if len(days) > 1 and np.count_nonzero(seen) == 1:
        off = seen == 0
    if not off.all():
        yield f"{clock} * * {_field(np.flatnonzero(~off), 7)}"
    if len(days) > 1 and np.diff(days).min() >= 28:
        last = np.datetime64(int(days[-1]), "D").item()
        yield from (f"{clock} {day} * *" for day in (last.day, "L"))


def _field(values: Ints, count: int) -> str:
    steps = np.unique(np.diff(values))
    if len(values) == count:
        return "*"
    if len(values) > 2 and len(steps) == 1:
        if steps[0] == 1:
            return f"{values[0]}-{values[-1]}"
        if values[0] == 0 and len(values) * steps[0] == count:
            return f"*/{steps[0]}"
    return ",".join(map(str, values))
