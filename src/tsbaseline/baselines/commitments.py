"""The commitment that a task's past finishes support, as the keys of a baseline."""

import json
import math
from dataclasses import dataclass
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np

from tsbaseline.baselines.arrays import Ints, smallest_per_group
from tsbaseline.baselines.cadence import utc_offsets
from tsbaseline.baselines.schedule_inference import Inferred
from tsbaseline.baselines.timeline import MISSING
from tsbaseline.config.baselines import ON_RUN
from tsbaseline.schedule.cron import cron_for
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import DAY, HOUR, MINUTE, NEVER, Instant, to_datetime

_RECENT = 30


@dataclass(frozen=True)
class Suggestion:
    """`keys` are those of `[baselines.NAME]`. It would have been met at `met` of `runs` business times.

    `unfinished` of those never finished. `supported` says whether the history bears out the share that was asked.
    """

    name: str
    task: str
    keys: dict[str, str]
    runs: int
    met: int
    unfinished: int
    supported: bool
    comments: list[str]

    @property
    def toml(self) -> str:
        lines = [*(f"# {comment}" for comment in self.comments), f"[baselines.{self.name}]"]
        lines += [f"tasks = [{quoted(self.task)}]", *(f"{key} = {quoted(text)}" for key, text in self.keys.items())]
        return "\n".join(lines) + "\n"


def quoted(text: str) -> str:
    escaped = json.dumps(text, ensure_ascii=False)
    return '"' + "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped[1:-1]) + '"'


def commitment(
    name: str,
    task: str,
    times: Ints,
    finish: Ints,
    schedule: Inferred | None,
    share: Fraction,
    zone: ZoneInfo,
    at: Instant,
) -> Suggestion | None:
    """`finish` is NEVER for unfinished work, and MISSING for work done at no known time. None without a finish."""
    keys, newest = {"schedule": schedule.cron if schedule else ON_RUN, "timezone": zone.key}, int(times[-1])
    if schedule:
        slot = np.searchsorted(schedule.slots, times, side="right") - 1
        own = (slot >= 0) & (times - schedule.slots[slot] <= HOUR)
        times, finish = schedule.slots, smallest_per_group(finish[own], slot[own], len(schedule.slots))
        if schedule.zone.key != zone.key:
            keys["business_timezone"] = schedule.zone.key
    timed = (finish != MISSING) & (finish != NEVER)
    if not timed.any():
        return None
    longest, untimed = int((finish - times)[timed].max()), int((finish == MISSING).sum())
    # Work that is not yet later than any before it may still be on time.
    counted = timed | ((finish == NEVER) & (at - times > longest))
    times, finish, done = times[counted], finish[counted], timed[counted]

    clocks = _clock_times(times[done], finish[done], schedule, zone)
    needed = np.full(len(times), NEVER)
    needed[done] = finish[done] - times[done] if clocks is None else clocks
    ordered, runs = np.sort(needed[done]), len(times)
    step = 5 * MINUTE if np.median((finish - times)[done]) >= HOUR else MINUTE

    def limit(rank: int) -> int:
        return max(-(-int(ordered[min(rank, len(ordered)) - 1]) // step), 1) * step

    # A further run is as likely to fall in any of the runs + 1 gaps between the earlier ones.
    rank = math.ceil(share * (runs + 1))
    warn = limit(math.ceil(min(max(1 - 3 * (1 - share), share / 2), Fraction(9, 10)) * len(ordered)))
    commit = max(limit(rank), warn + step)
    if clocks is None:
        keys["within"] = str(Duration(micros=commit))
    else:
        keys["commit"] = f"{commit // HOUR:02}:{commit % HOUR // MINUTE:02}"
    keys["margin"] = str(Duration(micros=commit - warn))

    met, unfinished, asked = needed <= commit, runs - len(ordered), f"{float(share * 100):g}%"
    first, last = (f"{to_datetime(int(time), schedule.zone if schedule else zone):%Y-%m-%d}" for time in times[[0, -1]])
    comments = [
        f"For {asked} on time, from {runs:,} scheduled run{'s' * (runs != 1)}, {first} to {last}.",
        f"On time in {met.sum():,} of {runs:,}; past the warning time in {(needed > warn).sum():,}.",
    ]
    if unfinished:
        comments.append(f"Never finished, and counted as late: {unfinished:,}.")
    if rank > runs:
        comments.append(
            f"Too few runs for {asked}, which takes {math.ceil(share / (1 - share)):,}. This covers the latest finish "
            f"seen; expect about {len(ordered) * 100 // (runs + 1)}%."
        )
    elif rank > len(ordered):
        comments.append(f"No time supports {asked} while so many never finish. This covers the latest finish seen.")
    if runs > _RECENT and (missed := int((~met[-_RECENT:]).sum())) > max(1.0, 2 * float(1 - share) * _RECENT):
        comments.append(f"Lately it does worse: {missed} of the last {_RECENT} would have been late.")
    if untimed:
        comments.append(f"Skipped or done without an end time, and left out: {untimed:,}.")
    if schedule is None:
        comments.append("The business times show no schedule, so a run that never starts will not alert.")
    elif at - newest > 3 * int(np.diff(schedule.slots).max(initial=DAY)) + longest:
        comments.append(f"The newest run is {(at - newest) // DAY:,} days old; the time since is not counted.")
    return Suggestion(name, task, keys, runs, int(met.sum()), unfinished, rank <= len(ordered), comments)


def _clock_times(times: Ints, finish: Ints, schedule: Inferred | None, zone: ZoneInfo) -> Ints | None:
    """The earliest commit time on its business day that each finish meets. None where no commit time can serve."""
    if schedule is None or len(cron_for(schedule.cron).times_of_day) > 1:
        return None
    business, offset = times + utc_offsets(times, schedule.zone), utc_offsets(finish, zone)
    wall = finish + offset
    # A commit time in a repeated hour means its first pass, so a finish in the second needs the hour after.
    wall = np.where(utc_offsets(finish - HOUR, zone) > offset, (wall // HOUR + 1) * HOUR, wall)
    clocks = wall - business // DAY * DAY
    earliest = business % DAY if schedule.zone.key == zone.key else 0
    return clocks if np.median(clocks - earliest) > 0 and clocks.max() < 9000 * HOUR else None
