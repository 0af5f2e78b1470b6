"""A local caller's `Project` inside the service: the caller's settings, on the service's store and clock."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, InputError
from tsbaseline.pipelines.running.records import overview
from tsbaseline.progress import Progress
from tsbaseline.project import Project, RunResult
from tsbaseline.project.access import attach_external
from tsbaseline.project.copies import copy_to
from tsbaseline.project.freshness import written
from tsbaseline.project.results import Time
from tsbaseline.project.running import run_until
from tsbaseline.service import Service
from tsbaseline.service.configuration import with_texts_read
from tsbaseline.store import Store
from tsbaseline.store.copying import CopyResult
from tsbaseline.store.sqltext import literal

# These may differ by secrets that only the service's environment has, and decide no status.
_NOT_EVALUATED = {"store", "server", "channels"}


class _PlacedSettings(Settings):
    """Without a file, paths are relative to the caller's working directory."""

    _folder: Path

    @property
    def folder(self) -> Path:
        return self._folder


class _Borrowed:
    def __init__(self, service: Service, settings: Settings) -> None:
        self._service, self._settings = service, settings
        self._readers: set[Store] = set()
        self._lock = threading.Lock()

    @contextmanager
    def opened(self, *, read_only: bool) -> Iterator[Store]:
        zone, own_zone = self._settings.timezone, self._service.settings.timezone
        with self._service.reading() if read_only else self._service.writing() as store, ExitStack() as undo:
            if zone != own_zone:
                store.db.execute(f"SET TimeZone = {literal(zone)}")
                undo.callback(store.db.execute, f"SET TimeZone = {literal(own_zone)}")
            if read_only:
                attach_external(store, self._settings)
                with self._lock:
                    self._readers.add(store)
                undo.callback(self._forget, store)
            yield store

    def _forget(self, store: Store) -> None:
        with self._lock:
            self._readers.discard(store)

    def interrupt(self) -> None:
        with self._lock, suppress(duckdb.Error):
            for store in self._readers:
                store.db.interrupt()

    def close(self) -> None:
        """The store is the service's to close."""


class CallersProject(Project):
    """Only the verbs that must mind a live engine differ."""

    def __init__(self, service: Service, given: Settings, file: Path | None, folder: Path, progress: Progress) -> None:
        settings = _PlacedSettings.model_construct(given.model_fields_set, **dict(given))
        settings._file, settings._folder = file, folder
        # What is worked out from the pipelines does not travel.
        settings._with_generated_analyses()  # type: ignore[operator]
        self._host, self._borrowed = service, _Borrowed(service, settings)
        super().__init__(settings, progress=progress, access=self._borrowed, clock=service.now)

    def interrupt(self) -> None:
        """Stop the queries under way, from any thread. A write stops when it next tells its progress."""
        self._borrowed.interrupt()

    def run(self, until: Time | None = None, *, start: Time | None = None) -> RunResult:
        service = self._host
        first, last = (None if time is None else self._instant(time) for time in (start, until))
        if last is not None and last > service.now():
            raise InputError(
                f"{written(last, self.settings.zone)} is in the future, and a service is evaluating this store live; "
                "rehearse on a copy from `tsbaseline backup`, or stop the service"
            )
        notes = self._bring_settings_in_line()
        # The service already holds the engine's claim.
        with service.project.writing() as store:
            now = service.now()
            result = run_until(store, service.settings, now if last is None else last, first, now, self._progress)
        service.settle()
        return replace(result, notes=notes + result.notes, delivery_failures=service.failing_channels())

    def _bring_settings_in_line(self) -> list[str]:
        """An edit followed at once by `run` must count. Two sets of settings would undo each other's work."""
        service, own = self._host, with_texts_read(self.settings, strict=False)

        def differing() -> list[str]:
            keys = [key for key in Settings.model_fields if key not in _NOT_EVALUATED]
            return [key for key in keys if getattr(own, key) != getattr(service.settings, key)]

        files = [each and each.resolve() for each in (own.file, service.settings.file)]
        if differing() and files[0] and files[0] == files[1] and (refusal := service.reload()):
            raise ConfigError(f"the running service keeps its earlier configuration: {refusal}")
        if keys := differing():
            return [f"The running service evaluated under its own settings, which differ in: {', '.join(keys)}."]
        return []

    def pipelines(self) -> list[dict[str, Any]]:
        """With the service's own figures as they are now, not as they were last stored."""
        with self.reading() as store:
            return overview(store, self.settings, self._now(), self._host.pipeline_figures())

    def copy(self, to: str, *, password: str | None = None) -> CopyResult:
        """Of one snapshot, since the store itself never stands still."""
        with self.reading() as source:
            return copy_to(lambda _: nullcontext(source), self.settings, to, password, self._progress)
