"""Undo what was done under a clock that was far ahead."""

from tsbaseline.alerts.rewinding import forget_telling_after
from tsbaseline.config.settings import Settings
from tsbaseline.project.freshness import rehearsal_mark
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.sqltext import timestamp
from tsbaseline.store.tables import REPORTS, TASK_RUNS


def undo_leap(store: Store, settings: Settings, now: Instant, wrong: Instant) -> None:
    """What was evaluated after `now` becomes a rehearsal, for the next step to take back. Safe to repeat."""
    # Runs that were stamped with the wrong time would stay unseen until it came.
    columns = list(store.tables[TASK_RUNS.name].columns)
    stamped = store.scan(TASK_RUNS.name, Range("recorded_at", now + 1, wrong + 1), columns=columns)
    store.write(TASK_RUNS.name, f"SELECT * REPLACE ({timestamp(now)} AS recorded_at) FROM {stamped}")
    if settings.runs("reports") and settings.reports:
        from tsbaseline.reports import rewind_reports

        rewind_reports(store, settings, now)
        store.remove(REPORTS.name, Range("ts", now + 1))
    forget_telling_after(store, settings, now)
    store.set_marks({rehearsal_mark(settings): now})
