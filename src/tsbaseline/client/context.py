"""`tsbaseline.task`: record a block or a function as a run."""

import inspect
import logging
import os
from collections.abc import Callable, Collection
from contextvars import ContextVar
from datetime import date
from functools import wraps
from typing import Any, TypeVar, cast

from tsbaseline.client.recorder import Recorder, now

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger("tsbaseline")
# One object may be in use in several threads or coroutines. Each entry has the process that began the run.
_open: ContextVar[tuple[tuple["task", Recorder, int], ...]] = ContextVar("open_runs", default=())


class task:
    """A context manager and decorator that works like `tsbaseline exec`. An exception fails the run, and passes on."""

    def __init__(
        self,
        name: str,
        *,
        business_time: str | date | None = None,
        upstream: str | Collection[str] | None = None,
        attempt: int | None = None,
        max_attempts: int | None = None,
        kind: str | None = None,
        run_id: str | None = None,
        config: str | os.PathLike[str] | None = None,
    ) -> None:
        if callable(name):
            raise TypeError('name the task: @tsbaseline.task("NAME")')
        self._config = None if config is None else os.fspath(config)
        self._fields = {
            "task": name,
            "business_time": business_time,
            "upstream": upstream,
            "attempt": attempt,
            "max_attempts": max_attempts,
            "kind": kind,
            "run_id": run_id,
        }

    def __enter__(self) -> None:
        recorder = Recorder(self._fields, self._config, log.warning)
        _open.set((*_open.get(), (self, recorder, os.getpid())))
        recorder.start(now())

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        for entry in reversed(_open.get()):
            owner, recorder, process = entry
            if owner is self:
                _open.set(tuple(other for other in _open.get() if other is not entry))
                is_clean_exit = isinstance(error, SystemExit) and error.code in (0, None)
                if process == os.getpid():
                    recorder.end(now(), succeeded=error is None or is_clean_exit or isinstance(error, GeneratorExit))
                return

    def __call__(self, function: Function) -> Function:
        if inspect.isasyncgenfunction(function):
            raise TypeError("use `with tsbaseline.task(...)` inside an asynchronous generator")

        def plain(*args: Any, **options: Any) -> Any:
            with self:
                return function(*args, **options)

        async def awaiting(*args: Any, **options: Any) -> Any:
            with self:
                return await function(*args, **options)

        def yielding(*args: Any, **options: Any) -> Any:
            with self:
                return (yield from function(*args, **options))

        if inspect.iscoroutinefunction(function):
            return cast(Function, wraps(function)(awaiting))
        return cast(Function, wraps(function)(yielding if inspect.isgeneratorfunction(function) else plain))
