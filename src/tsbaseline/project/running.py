"""One `run`, set against the real clock.

Evaluating past the clock judges instances whose runs have yet to arrive. That is a rehearsal: the store notes when
it began, and the next run at a real time takes it back, so that it can neither silence nor invent an alert.
"""

from zoneinfo import ZoneInfo

from tsbaseline.config.settings import Settings
from tsbaseline.engine import advance, take_back
from tsbaseline.errors import ConfigError, InputError
from tsbaseline.progress import Progress
from tsbaseline.project.cutoff_overview import cutoffs_evaluated_until
from tsbaseline.project.expiry import drop_late_rows, expire_tables, refuse_expired_start, retention_problems
from tsbaseline.project.freshness import rehearsal_mark, written
from tsbaseline.project.results import RunResult
from tsbaseline.project.workers import note_reached, workers_progress
from tsbaseline.schedule.instants import DAY, MINUTE, NEVER, Instant, to_datetime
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
    if problems := retention_problems(store, settings, now):
        raise ConfigError("\n".join(problems))
    if start is not None:
        refuse_expired_start(store, settings, start, now)
    zone, mark = settings.zone, rehearsal_mark(settings)
    notes, rehearsal = drop_late_rows(store, settings, now), store.mark(mark)
    if until > now:
        store.set_marks({mark: rehearsal or now})
        notes.append(
            f"{written(until, zone)} is in the future, so this is a rehearsal: "
            "the next run up to the real time takes back what it says."
        )
    elif rehearsal is not None and (until >= rehearsal or start is not None):
        notes.append(
            f"An earlier run went ahead of the clock. What it said after {written(rehearsal, zone)} was taken back."
        )
        take_back(store, settings, rehearsal, min(rehearsal, until), progress)
        store.set_marks({mark: None})
    reached = evaluated_until(store, settings.owned("baselines").among(settings.baselines))
    if reached is None and settings.runs("cutoffs"):
        reached = cutoffs_evaluated_until(store)
    if start is None and reached is not None and reached > until + MINUTE:
        notes.append(_already_further(until, reached, zone))
    outcome = advance(store, settings, until, start=start, progress=progress)
    # A rehearsal is taken back, and then needs the rows from before it.
    if store.mark(mark) is None:
        note_reached(store, settings, until, outcome.failures)
        slowest, failing = workers_progress(store)
        if slowest > -NEVER:
            expire_tables(store, settings, min(until, slowest), failing | outcome.failures.keys())
    return RunResult(to_datetime(until, zone), outcome.status_rows, outcome.analysis_rows, outcome.failures, notes)


def _already_further(until: Instant, reached: Instant, zone: ZoneInfo) -> str:
    return (
        f"The store is already evaluated until {written(reached, zone)}. "
        f"To compute again from an earlier time, use run --from {to_datetime(until, zone):%Y-%m-%dT%H:%M}."
    )
