"""Bounds that uvicorn lacks: on the number of connections, on headers, and on clients that stop sending or reading."""

import asyncio
import time
from collections.abc import Callable
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tsbaseline.config.server import Server
from tsbaseline.schedule.instants import SECOND
from tsbaseline.server.failures import RETRY_SOON, refusal

_LARGEST_HEAD = 64 << 10


class BoundedConnection(HttpToolsProtocol):
    limits: Callable[[], Server]
    # Since when it has had no request to work on; None while it has one.
    _idle_since: float | None = None
    _head_bytes = 0
    _unsent = 0

    @classmethod
    def under(cls, limits: Callable[[], Server]) -> type["BoundedConnection"]:
        return type(cls.__name__, (cls,), {"limits": staticmethod(limits)})

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._patience_s = self.limits().client_timeout.about / SECOND
        self._timer = self.loop.call_later(self._patience_s, self._review)
        if len(self.connections) > self.limits().max_connections:
            self._make_room()
        self._idle_since = time.monotonic()

    def _make_room(self) -> None:
        """An idle connection gives way, or those that never send a request could keep everyone else out."""
        others = cast(set[BoundedConnection], self.connections)
        idle = [each for each in others if each._idle_since is not None and not each.transport.get_write_buffer_size()]
        leaving = min(idle, key=lambda each: each._idle_since or 0, default=self)
        leaving._refuse(503, "Service Unavailable", "too many connections; try again")

    def _refuse(self, status: int, phrase: str, message: str) -> None:
        self.connections.discard(self)
        if self.transport.is_closing():
            return
        response = refusal(status, message, {"Connection": "close", **(RETRY_SOON if status == 503 else {})})
        lines = [f"HTTP/1.1 {status} {phrase}".encode(), *map(b": ".join, response.raw_headers), b"", response.body]
        self.transport.write(b"\r\n".join(lines))
        self.transport.close()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > _LARGEST_HEAD:
            self._refuse(431, "Request Header Fields Too Large", "the request's headers are larger than 64 KB")

    def on_headers_complete(self) -> None:
        self._idle_since, self._head_bytes = None, 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._idle_since = time.monotonic()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._unsent = 0
        super().resume_writing()

    def _review(self) -> None:
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        idle_s = 0 if self._unsent or self._idle_since is None else time.monotonic() - self._idle_since
        if 0 < before <= self._unsent or idle_s >= self._patience_s:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(self._patience_s - idle_s, self._review)
