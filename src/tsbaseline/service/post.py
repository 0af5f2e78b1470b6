"""Hand due messages to the courier, and store what became of them. All of it under the turn."""

import logging
from collections import Counter
from collections.abc import Callable

from tsbaseline.channels.message import Attempt
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Store

log = logging.getLogger(__name__)


class Post:
    def __init__(self, on_done: Callable[[], None]) -> None:
        try:
            from tsbaseline.alerts.outbox import Outbox
            from tsbaseline.channels.courier import Courier
        except ImportError:
            self._outbox = None
        else:
            self._courier, self._outbox = Courier(lambda *_: on_done()), Outbox()
        # Messages by channel, from when they are taken until their attempts are stored.
        self._under_way: Counter[str] = Counter()
        self._unrecorded: list[Attempt] = []
        self.failures: Counter[str] = Counter()
        # The error of each channel whose last attempt failed.
        self.failing: dict[str, str] = {}

    @property
    def is_sending(self) -> bool:
        return bool(self._under_way)

    def start_afresh(self) -> None:
        """After a fault or a reload, when what the outbox remembers may no longer hold."""
        self._outbox = type(self._outbox)()

    def send_due(self, store: Store, settings: Settings, now: Instant) -> None:
        if self._outbox is None:
            return
        self.record(store, settings, now)
        for message in self._outbox.take(store, settings, now, set(self._under_way)):
            self._courier.submit(message, settings)
            self._under_way[message.channel] += 1

    def record(self, store: Store, settings: Settings, now: Instant) -> None:
        if self._outbox is None:
            return
        for attempt in self._courier.collect():
            self._unrecorded.append(attempt)
            channel = attempt.message.channel
            if attempt.error is None:
                self.failing.pop(channel, None)
            else:
                log.warning("Channel %s: %s", channel, attempt.error)
                self.failures[channel] += 1
                self.failing[channel] = attempt.error
        if self._unrecorded:
            self._outbox.record(store, settings, self._unrecorded, now)
            self._under_way -= Counter(attempt.message.channel for attempt in self._unrecorded)
            self._unrecorded = []

    def next_due(self, store: Store, settings: Settings, now: Instant) -> Instant:
        if self._outbox is None:
            return NEVER
        due = self._outbox.next_due(store, settings, now)
        return NEVER if due is None else due

    def close(self, wait_s: float) -> None:
        if self._outbox is None:
            return
        self._courier.close(wait_s)
