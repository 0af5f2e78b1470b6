"""One `run`, set against the real clock.

Evaluating past the clock judges instances whose runs have yet to arrive. That is a rehearsal: the store notes when
it began, and the next run at a real time takes it back, so that it can neither silence nor invent an alert.
"""

from zoneinfo import ZoneInfo

from tsbaseline.config.settings import Settings
from tsbaseline.engine import advance, take_back
from tsbaseline.errors import InputError
from tsbaseline.progress import Progress
from tsbaseline.project.freshness import REHEARSAL_MARK, written
from tsbaseline.project.results import RunResult
from tsbaseline.schedule.instants import DAY, MINUTE, Instant, to_datetime
from tsbaseline.store import Store
from tsbaseline.tracking.overview import evaluated_until

_FURTHEST_AHEAD = 100 * 366 * DAY


def run_until(
    store: Store, settings: Settings, until: Instant, start: Instant | None, now: Instant, progress: Progress
) -> RunResult:
    if start is not None and start > until:
        raise InputError("the time to compute from is after the time to compute until")
    if until > now + _FURTHEST_AHEAD:
        raise InputError("the time to compute until is more than 100 years ahead")
    zone, notes, rehearsal = settings.zone, [], store.mark(REHEARSAL_MARK)
    if until > now:
        store.set_marks({REHEARSAL_MARK: rehearsal or now})
        notes.append(
            f"{written(until, zone)} is in the future, so this is a rehearsal: "
            "the next run up to the real time takes back what it says."
        )
    elif rehearsal is not None and (until >= rehearsal or start is not None):
        notes.append(
            f"An earlier run went ahead of the clock. What it said after {written(rehearsal, zone)} was taken back."
        )
        take_back(store, settings, rehearsal, min(rehearsal, until), progress)
        store.set_marks({REHEARSAL_MARK: None})
    reached = evaluated_until(store)
    if start is None and reached is not None and reached > until + MINUTE:
        notes.append(_already_further(until, reached, zone))
    outcome = advance(store, settings, until, start=start, progress=progress)
    return RunResult(to_datetime(until, zone), outcome.status_rows, outcome.analysis_rows, outcome.failures, notes)


def _already_further(until: Instant, reached: Instant, zone: ZoneInfo) -> str:
    return (
        f"The store is already evaluated until {written(reached, zone)}. "
        f"To compute again from an earlier time, use run --from {to_datetime(until, zone):%Y-%m-%dT%H:%M}."
    )
