"""Undo what was done under a clock that was far ahead."""

from tsbaseline.alerts.ledger import Ledger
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
    _forget_telling(store, settings, now)
    store.set_marks({rehearsal_mark(settings): now})


def _forget_telling(store: Store, settings: Settings, now: Instant) -> None:
    """Messages about times to come would stand in for the real ones."""
    ledger = Ledger(store, settings)
    ledger.head.reported = {name: min(due, now) for name, due in ledger.head.reported.items()}
    ledger.head.retry_at, ledger.head.parked_until = {}, {}
    for letter in list(ledger.letters.values()):
        if letter.written_at > now and all(event.ts > now for event in letter.events):
            ledger.discard(letter)
    for topic in list(ledger.topics.values()):
        topic.events = {name: event for name, event in topic.events.items() if event.ts <= now}
        topic.since = min(topic.since, now)
        for channel, telling in list(topic.tellings.items()):
            for ids in (telling.meant, telling.waiting, telling.told):
                ids[:] = [name for name in ids if name in topic.events]
            telling.last_at = telling.last_at and min(telling.last_at, now)
            telling.not_before = min(telling.not_before, now)
            if not telling.meant:
                del topic.tellings[channel]
        ledger.touch(topic)
    ledger.save(store)
