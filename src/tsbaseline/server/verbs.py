"""The verbs of `Project`, for this machine's command line and Python callers. See `project/routing.py`.

They name files, bring their own settings and have no limits, so only the token in the service's file admits them.
"""

import asyncio
import io
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import ExitStack, closing, suppress
from functools import lru_cache, partial
from operator import methodcaller
from pathlib import Path
from typing import IO, Any

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.types import Receive, Scope, Send

from tsbaseline import __version__
from tsbaseline.config.settings import Settings
from tsbaseline.errors import StoreError, TsbaselineError
from tsbaseline.progress import Progress
from tsbaseline.project.remote import ALIVE, END, ERROR, PROGRESS, VALUE, VERBS_PATH, VERSION_HEADER
from tsbaseline.project.routing import SERVED
from tsbaseline.project.wire import Reader, message
from tsbaseline.server.auth import LOCAL
from tsbaseline.server.callers_project import CallersProject

router = APIRouter()

_log = logging.getLogger("tsbaseline.server")
_ANY_SIZE = 1 << 62
_PIECES_AHEAD = 2
_ALIVE_EVERY_S = 5
_PROGRESS_EVERY_S = 0.1


@router.post(VERBS_PATH + "/{verb}", include_in_schema=False)
async def call_verb(verb: str, request: Request) -> Response:
    if request.scope["caller"] is not LOCAL:
        raise HTTPException(403, "this route is only for commands on the service's own machine")
    if request.headers.get(VERSION_HEADER) != __version__ or verb not in SERVED:
        raise HTTPException(409, f"it runs another version of tsbaseline, {__version__}; restart it")
    body = io.BufferedReader(_Blocking(request.scope["body"].pieces(_ANY_SIZE)))
    with ExitStack() as files:
        try:
            (settings, file, folder), does = await asyncio.to_thread(_read_call, body, verb, files)
        except (EOFError, ValueError) as error:
            raise HTTPException(400, str(error) or "the call is cut short") from None
        project = partial(CallersProject, request.app.state.service, settings, file, folder)
        return _Answer(project, does, files.pop_all())


def _read_call(body: IO[bytes], verb: str, files: ExitStack) -> tuple[tuple[Settings, Path | None, Path], methodcaller]:
    call = Reader(body, files).read()
    # Reading to the end leaves the connection to tell only of the caller's leaving.
    body.read(1)
    match call:
        case bytes() as settings, Path() | None as file, Path() as folder, tuple() as args, dict() as options:
            return (_settings_in(settings), file, folder), methodcaller(verb, *args, **options)
    raise ValueError("that is not a call")


@lru_cache(maxsize=4)
def _settings_in(sent: bytes) -> Settings:
    with ExitStack() as files:
        if isinstance(settings := Reader(io.BytesIO(sent), files).read(), Settings):
            return settings
    raise ValueError("those are not settings")


class _Blocking(io.RawIOBase):
    """A request's body, for another thread than the event loop's."""

    def __init__(self, pieces: AsyncIterator[bytes]) -> None:
        self._pieces, self._loop, self._left = pieces, asyncio.get_running_loop(), memoryview(b"")

    def readable(self) -> bool:
        return True

    async def _next(self) -> bytes:
        async for piece in self._pieces:
            if piece:
                return piece
        return b""

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(asyncio.run_coroutine_threadsafe(self._next(), self._loop).result())
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size


class _Abandoned(TsbaselineError):
    """The caller has gone."""


class _Answer(Response):
    """Does the verb on a thread of its own, no faster than the caller reads, and no longer than it listens."""

    def __init__(
        self, project: Callable[[Progress], CallersProject], verb: Callable[[CallersProject], Any], files: ExitStack
    ) -> None:
        super().__init__()
        self._project, self._verb, self._files = project(self._progress), verb, files
        self._loop = asyncio.get_running_loop()
        # Each piece with whether it took up room; None ends the answer.
        self._pieces: asyncio.Queue[tuple[bytes, bool] | None] = asyncio.Queue()
        self._room, self._is_over = threading.Semaphore(_PIECES_AHEAD), False
        self._told = ("", 0.0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": []})
        worker = threading.Thread(target=self._work, name="verb", daemon=True)
        worker.start()
        gone = asyncio.ensure_future(receive())
        gone.add_done_callback(lambda _: self._pieces.put_nowait(None))
        try:
            while item := await self._next():
                await send({"type": "http.response.body", "body": item[0], "more_body": True})
                if item[1]:
                    self._room.release()
            await send({"type": "http.response.body"})
        finally:
            gone.cancel()
            self._is_over = True
            self._room.release()
            self._project.interrupt()
        # An interrupt that comes between two statements is lost.
        while worker.is_alive():
            await asyncio.sleep(_PROGRESS_EVERY_S)
            self._project.interrupt()

    async def _next(self) -> tuple[bytes, bool] | None:
        try:
            async with asyncio.timeout(_ALIVE_EVERY_S):
                return await self._pieces.get()
        except TimeoutError:
            return b"".join(message((ALIVE, None))), False

    def _work(self) -> None:
        with suppress(_Abandoned):
            try:
                with self._files:
                    result = self._verb(self._project)
                    values = result if isinstance(result, Generator) else (each for each in [result])
                    with closing(values):
                        for value in values:
                            self._tell(VALUE, value, wait=True)
                self._tell(END, None)
            except Exception as error:
                if not isinstance(error, TsbaselineError | TypeError | OSError) and not self._is_over:
                    _log.exception("a local command failed")
                    error = StoreError(f"the service met an unexpected fault, and has logged it: {error!r}")
                self._tell(ERROR, error)
            self._put(None)

    def _progress(self, label: str, done: float, total: float) -> None:
        """It is called under the writer's turn, so it must not wait for the caller."""
        now = time.monotonic()
        if self._is_over or label != self._told[0] or done >= total or now >= self._told[1] + _PROGRESS_EVERY_S:
            self._told = label, now
            self._tell(PROGRESS, (label, float(done), float(total)))

    def _tell(self, kind: str, value: Any, *, wait: bool = False) -> None:
        if self._is_over or (wait and self._room.acquire() and self._is_over):
            raise _Abandoned
        self._put((b"".join(message((kind, value))), wait))

    def _put(self, item: tuple[bytes, bool] | None) -> None:
        try:
            self._loop.call_soon_threadsafe(self._pieces.put_nowait, item)
        except RuntimeError:
            raise _Abandoned from None
