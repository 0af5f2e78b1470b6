"""Tell an outside monitor that all is well, so that it can raise the alarm when this service cannot."""

import logging
import threading
import time
from collections.abc import Callable

from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import SECOND

log = logging.getLogger(__name__)

_TIMEOUT_S = 10
_LOOK_EVERY_S = 1


class Heartbeat:
    def __init__(self, settings: Callable[[], Settings], is_healthy: Callable[[], bool]) -> None:
        self._settings, self._is_healthy = settings, is_healthy
        self._stopping = threading.Event()
        self._sent_at: float | None = None

    def start(self) -> None:
        threading.Thread(target=self._run, name="heartbeat", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.wait(_LOOK_EVERY_S):
            self.beat_if_due(time.monotonic())

    def beat_if_due(self, moment: float) -> None:
        server = self._settings().server
        too_soon = self._sent_at is not None and moment - self._sent_at < server.heartbeat_every.about / SECOND
        if server.heartbeat_url is None or too_soon or not self._is_healthy():
            return
        import httpx

        self._sent_at = moment
        # The URL is a secret, and the library's messages hold it.
        try:
            with httpx.stream("GET", server.heartbeat_url.get_secret_value(), timeout=_TIMEOUT_S) as answer:
                if not answer.is_success:
                    log.warning("The heartbeat was answered with status %s.", answer.status_code)
        except Exception as error:
            log.warning("The heartbeat failed: %s", type(error).__name__)
