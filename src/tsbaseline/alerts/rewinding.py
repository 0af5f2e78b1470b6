"""Take the outbox back to an earlier time."""

from tsbaseline.alerts.ledger import Ledger
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store


def forget_telling_after(store: Store, settings: Settings, now: Instant) -> None:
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
