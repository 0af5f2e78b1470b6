"""Send in the background, with a thread for each channel, so that a slow one holds up nothing else."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from tsbaseline.channels.message import Attempt, Message
from tsbaseline.channels.senders import Line
from tsbaseline.config.settings import Settings

_log = logging.getLogger(__name__)

# Without a message, the sender is only made ready. None ends the thread.
_Job = tuple[Message | None, Settings] | None


class Courier:
    """`on_done` is called on the channel's thread after each attempt, once `collect` would return it."""

    def __init__(self, on_done: Callable[[], object] | None = None) -> None:
        self._on_done = on_done
        self._changed = threading.Condition()
        self._queues: dict[str, SimpleQueue[_Job]] = {}
        self._unsent: Counter[str] = Counter()
        self._done: list[Attempt] = []
        self._closed = False

    def prepare(self, settings: Settings) -> None:
        """Load each channel's libraries now rather than with its first alert, and let go of removed channels."""
        with self._changed:
            for name in self._queues.keys() - settings.channels.keys():
                self._queues.pop(name).put(None)
            for name in settings.channels:
                self._queue(name).put((None, settings))

    def submit(self, message: Message, settings: Settings) -> None:
        """Returns at once. A channel's messages go out in the order in which they were submitted."""
        with self._changed:
            self._queue(message.channel).put((message, settings))
            self._unsent[message.channel] += 1

    def busy(self) -> set[str]:
        """Channels with a message on its way, or an attempt not yet collected: the outbox would offer it again."""
        with self._changed:
            return set(+self._unsent) | {attempt.message.channel for attempt in self._done}

    def collect(self) -> list[Attempt]:
        with self._changed:
            done, self._done = self._done, []
        return done

    def wait(self, wait_s: float | None = None) -> bool:
        """Whether every message has had its attempt within that time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._unsent.total(), wait_s)

    def close(self, wait_s: float = 0) -> None:
        """What has had no attempt by then is dropped, and is still due in the outbox. `collect` gives the rest."""
        self.wait(wait_s)
        with self._changed:
            self._closed = True
            while self._queues:
                self._queues.popitem()[1].put(None)

    def _queue(self, name: str) -> SimpleQueue[_Job]:
        if self._closed:
            raise RuntimeError("the courier is closed")
        if name not in self._queues:
            queue = self._queues[name] = SimpleQueue()
            threading.Thread(target=self._serve, args=(name, queue), name=f"channel {name}", daemon=True).start()
        return self._queues[name]

    def _serve(self, name: str, queue: SimpleQueue[_Job]) -> None:
        line = Line()
        while (job := queue.get()) and not self._closed:
            message, settings = job
            if message:
                self._finish(line.attempt(message, settings))
            else:
                # A fault shows in `check`, and in the first attempt.
                with suppress(Exception):
                    line.opened(settings.channels[name])
        line.close()

    def _finish(self, attempt: Attempt) -> None:
        with self._changed:
            self._done.append(attempt)
            self._unsent[attempt.message.channel] -= 1
            self._changed.notify_all()
        try:
            if self._on_done:
                self._on_done()
        except Exception:
            _log.exception("the end of an attempt could not be announced")
