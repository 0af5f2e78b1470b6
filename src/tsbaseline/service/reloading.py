"""The part of a service that follows its configuration file, and edits it."""

import logging
import os
import threading
import time
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from tsbaseline import alerts
from tsbaseline.config.loading import load_settings, read_values, settings_from
from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, StoreError
from tsbaseline.project.editing.document import Document, Outdated, why_read_only
from tsbaseline.schedule.instants import Instant
from tsbaseline.service import configuration
from tsbaseline.service.edit_log import Via, record_edits
from tsbaseline.service.jobs import Job, Jobs
from tsbaseline.service.keeper import Keeper
from tsbaseline.service.loop import Loop
from tsbaseline.store import Store

log = logging.getLogger(__name__)

_CONFIG_ERROR = "config_error"


class Reloading(ABC):
    _loop: Loop
    _jobs: Jobs

    def __init__(self, config: Path | Settings) -> None:
        self._watch = configuration.Watch()
        if file := config.file if isinstance(config, Settings) else Path(config).absolute():
            self._watch.follow(file)
        given = config if isinstance(config, Settings) else load_settings(file)
        self._watch.follow(*configuration.text_files(given))
        # What the file said when it was last taken up, without the environment.
        self.written: dict[str, Any] = {}
        self._keeper = Keeper(configuration.with_texts_read(given, strict=False))
        self._reloading = threading.RLock()
        self._reload_asked = False
        self._config_error: str | None = None

    @abstractmethod
    def now(self) -> Instant: ...

    @abstractmethod
    def writing(self) -> AbstractContextManager[Store]: ...

    @abstractmethod
    def _jobs_of(self, settings: Settings) -> dict[str, Job]: ...

    @property
    def settings(self) -> Settings:
        return self._keeper.settings

    def ask_to_reload(self) -> None:
        """Safe in a signal handler."""
        self._reload_asked = True

    def reload(self) -> str | None:
        """Take up the file and its SQL files, all or nothing. Returns why they were refused, if they were."""
        return self._reload(may_remove=True)

    def _reload_if_changed(self) -> None:
        with self._reloading:
            if self._reload_asked:
                self._reload_asked = False
                self.reload()
            moment = time.monotonic()
            self._watch.look(moment)
            if (changed_at := self._watch.changed_at) is not None and moment - changed_at >= configuration.SETTLED_S:
                self._reload(may_remove=moment - changed_at >= configuration.SETTLED_TO_REMOVE_S)

    def _reload(self, *, may_remove: bool) -> str | None:
        with self._reloading:
            if (file := self.settings.file) is None:
                return "there is no configuration file"
            watch = configuration.Watch()
            try:
                watch.follow(file)
                values = read_values(file)
                new = settings_from(values, file=file, environment=os.environ)
                if not may_remove and configuration.removes_something(self.settings, new):
                    return None
                watch.follow(*configuration.text_files(new))
                configuration.refuse_emptied(self.settings, new)
                new = self._accepted(new)
                self._adopt(new, self._jobs_of(new), lambda store: self._record(store, values, "file"))
            except ConfigError as error:
                if not may_remove:
                    return None  # The rest of the file may be on its way.
                self._refuse(str(error))
            self._watch = watch
            return self._config_error

    def tried(self, document: Document, text: str) -> Settings:
        """What the service would run if the file held `text`. Raises what a reload would."""
        return self._accepted(_settings_of(document, text))

    def edit(self, version: str, who: str, change: Callable[[Document], str]) -> Document:
        """Checks, writes and takes up the text that `change` makes. Raises Outdated over a newer file."""
        with self._reloading:
            if (why_not := why_read_only(file := self.settings.file)) or file is None:
                raise ConfigError(f"nothing can be changed: {why_not}")
            if (old := Document.read(file)).version != version:
                raise Outdated(f"{file.name} has changed since it was read; nothing was changed")
            text = change(old)
            watch, given = configuration.Watch(), _settings_of(old, text)
            watch.follow(*configuration.text_files(given))
            new = self._accepted(given)
            jobs = self._jobs_of(new)
            edited = old.replace(text)

            def record(store: Store) -> None:
                # An edit by hand that was not taken up yet is not the caller's.
                self._record(store, old.values, "file")
                self._record(store, edited.values, "api", who)

            self._adopt(new, jobs, record)
            watch.follow(file)
            # Otherwise the watch that is there brings a reload.
            with suppress(OSError):
                if file.read_bytes() == edited.content:
                    self._watch = watch
            return edited

    def _record(self, store: Store, values: dict[str, Any], via: Via, who: str | None = None) -> None:
        if via == "start" or values != self.written:
            record_edits(store, values, self.written, self.now(), via, who)
            self.written = values

    def _accepted(self, given: Settings) -> Settings:
        configuration.refuse_change(self.settings, given)
        new = configuration.with_texts_read(given, strict=True)
        problems = configuration.new_problems(self._keeper, given, new, self.now())
        if problems:
            raise ConfigError("\n".join(problems))
        return new

    def _adopt(self, new: Settings, jobs: dict[str, Job], record: Callable[[Store], None]) -> None:
        with self._keeper.turn:
            self._keeper.adopt(new)
            self._loop.start_afresh()
            with self.writing() as store:
                self._take_up(store, new)
                record(store)
        self._jobs.follow(jobs)
        self._config_error = None
        log.info("The configuration was reloaded.")

    def _take_up(self, store: Store, settings: Settings) -> None:
        self._loop.post.outbox.begin(store, settings, self.now())
        self._loop.post.courier.prepare(settings)
        alerts.end_notice(store, _CONFIG_ERROR, self.now(), worker=settings.worker_name)

    def _refuse(self, error: str) -> None:
        log.error("The configuration was not reloaded, and the old one stays: %s", error)
        self._config_error = error
        try:
            with self.writing() as store:
                message = f"The configuration was not reloaded, and the old one stays: {error}"
                alerts.raise_notice(store, self.settings, _CONFIG_ERROR, message, self.now())
        except StoreError as failure:
            log.error("That could not be stored as an event: %s", failure)


def _settings_of(document: Document, text: str) -> Settings:
    return settings_from(tomllib.loads(text), file=document.file, environment=os.environ)
