"""How much work of one kind runs at a time. A short queue takes a burst; beyond it callers are told to come back."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import HTTPException

from tsbaseline.server.failures import RETRY_SOON

_MOST_WAITING = 64


class Slots:
    """Only the event loop touches it. `size` is asked each time, since a reload can change it."""

    def __init__(self, size: Callable[[], int], refusal: str, wait_s: float = 10) -> None:
        self._size, self._refusal, self.wait_s = size, refusal, wait_s
        self.taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._waiting.append(granted)
        self._grant()
        try:
            if not granted.done() and len(self._waiting) <= _MOST_WAITING:
                await asyncio.wait([granted], timeout=self.wait_s)
            if not granted.done():
                raise HTTPException(503, self._refusal, RETRY_SOON)
            yield
        finally:
            if granted.done():
                self.taken -= 1
                self._grant()
            else:
                self._waiting.remove(granted)

    def _grant(self) -> None:
        while self._waiting and self.taken < self._size():
            self.taken += 1
            self._waiting.popleft().set_result(None)
