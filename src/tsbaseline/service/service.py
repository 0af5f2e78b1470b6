"""`Service`: the store, the engine's loop and the configuration, for as long as a process lasts."""

import logging
import os
import threading
import time
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tsbaseline import alerts
from tsbaseline.config.loading import load_settings, read_values, settings_from
from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, StoreBusy, StoreError
from tsbaseline.project import Project
from tsbaseline.project.editing.document import Document, Outdated, why_read_only
from tsbaseline.project.presence import running_service, service_announced, store_file
from tsbaseline.project.running import refuse_short_retention
from tsbaseline.schedule.durations import spoken
from tsbaseline.schedule.instants import SECOND, Instant, to_datetime
from tsbaseline.service import arrivals, configuration
from tsbaseline.service.clock import TOLERANCE, SteadyClock, real_clock
from tsbaseline.service.edit_log import Via, record_edits
from tsbaseline.service.health import Health
from tsbaseline.service.heartbeat import Heartbeat
from tsbaseline.service.intake import Intake
from tsbaseline.service.jobs import Job, Jobs, configured_jobs
from tsbaseline.service.keeper import Keeper
from tsbaseline.service.loop import Loop
from tsbaseline.store import Store

if TYPE_CHECKING:
    from tsbaseline.pipelines.running.board import Board
    from tsbaseline.pipelines.running.parcels import Figures
    from tsbaseline.store.copying import CopyResult

log = logging.getLogger(__name__)

_CONFIG_ERROR = "config_error"
_MOST_LAG_S = 300
_SENDING_GRACE_S = 5
_JOBS_GRACE_S = 5
# DuckDB's lock keeps other processes out, but not a second service in this one.
_SERVED_FILES: set[Path] = set()


class Service:
    """`lock_wait_s` is how long `start` waits for another process, such as a `run`, to release the store.

    `pipelines` names those that it runs, if not all.
    """

    def __init__(
        self,
        config: Path | Settings,
        *,
        clock: Callable[[], Instant] = real_clock,
        lock_wait_s: float = 30,
        pipelines: Collection[str] | None = None,
    ) -> None:
        self._only_pipelines = pipelines
        self.boards: dict[str, Board] = {}
        self._watch, self._lock_wait_s = configuration.Watch(), lock_wait_s
        if file := config.file if isinstance(config, Settings) else Path(config).absolute():
            self._watch.follow(file)
        given = config if isinstance(config, Settings) else load_settings(file)
        self._watch.follow(*configuration.text_files(given))
        # What the file said when it was last taken up, without the environment.
        self.written: dict[str, Any] = {}
        self._clock = SteadyClock(clock)
        self._keeper = Keeper(configuration.with_texts_read(given, strict=False))
        self._loop = Loop(self._keeper, self._clock, self._reload_if_changed)
        self.intake, self._jobs = Intake(self), Jobs(self)
        self._running = ExitStack()
        self._reloading = threading.RLock()
        self._reload_asked = False
        self._urls: list[str] = []
        self._config_error: str | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns once the store is open; catching up goes on behind. A service starts only once."""
        settings, file = self.settings, store_file(self.settings)
        if other := running_service(settings):
            raise StoreBusy(f"a service is already running on this store, as process {other['pid']} at {other['url']}")
        if file in _SERVED_FILES:
            raise StoreBusy("a service is already running on this store, in this process")
        with ExitStack() as stack:
            if file:
                _SERVED_FILES.add(file)
                stack.callback(_SERVED_FILES.discard, file)
            self._keeper.open(self._lock_wait_s)
            stack.callback(self._keeper.close)
            with self._keeper.writing() as store:
                self._loop.stepper.recall(store, settings)
                refuse_short_retention(store, settings, self.now())
                self._take_up(store, settings)
                if settings.file:
                    with suppress(ConfigError):
                        self._record(store, read_values(settings.file), "start")
            try:
                arrivals.catch_up(self)
            except StoreError as error:
                log.warning("What came during the downtime is not stored yet: %s", error)
            self._loop.start()
            stack.callback(self._loop.stop, _SENDING_GRACE_S)
            self.intake.start()
            stack.callback(self.intake.stop)
            stack.callback(self._jobs.stop, _JOBS_GRACE_S)
            with self._reloading:
                self._jobs.follow(self._jobs_of(self.settings))
            heartbeat = Heartbeat(lambda: self.settings, lambda: self._loop.steps > 0 and self.health().ok)
            heartbeat.start()
            stack.callback(heartbeat.stop)
            self._running = stack.pop_all()

    def stop(self) -> None:
        """Lets the present step end, stores what became of the messages under way, and closes the store."""
        self._running.close()

    @property
    def settings(self) -> Settings:
        return self._keeper.settings

    @property
    def project(self) -> Project:
        return Project(self.settings, access=_Access(self, self._loop), clock=self.now)

    def now(self) -> Instant:
        """It goes back only when a leap of the clock is undone, with all that was said under it."""
        return self._clock.now()

    def writing(self) -> AbstractContextManager[Store]:
        """The turn and the store. Leaving wakes the engine if a table has changed."""
        return self._loop.writing()

    def reading(self) -> AbstractContextManager[Store]:
        """A read-only store on a connection of its own. It neither waits for the turn nor holds it."""
        return self._keeper.reading()

    def announced(self, url: str, token: str) -> AbstractContextManager[None]:
        """Meanwhile commands find the service by themselves."""
        with self._reloading:
            self._urls = list(dict.fromkeys([url, url.replace("//127.0.0.1:", "//localhost:")]))
            self._jobs.follow(self._jobs_of(self.settings))
        return service_announced(self.settings, url, token)

    def _jobs_of(self, settings: Settings) -> dict[str, Job]:
        if (only := self._only_pipelines) is not None:
            kept = {name: pipeline for name, pipeline in settings.pipelines.items() if name in only}
            settings = settings.model_copy(update={"pipelines": kept})
        return {"spool": arrivals.spool_job(settings, self._urls), **configured_jobs(settings)}

    def pipeline_figures(self) -> "list[Figures]":
        """Of the pipelines that it runs now."""
        jobs = self._jobs.states()
        return [board.figures for name, board in dict(self.boards).items() if f"pipelines.{name}" in jobs]

    def settle(self) -> None:
        """Evaluate all writes so far up to `now`, and give due messages an attempt. Raises what the step raises."""
        self._loop.settle()

    def backup(self, path: str | PathLike[str]) -> "CopyResult":
        from tsbaseline.project.copies import back_up

        return back_up(self.reading, self.settings, Path(path))

    def health(self) -> Health:
        loop, settings = self._loop, self.settings
        lag_s, behind, reached = loop.lag_s, self._clock.behind(), loop.evaluated_until
        stalls = [loop.step_faults.error] if loop.step_faults.error else []
        if lag_s > _MOST_LAG_S:
            stalls.append(f"Work has been waiting for the engine for {spoken(lag_s)}.")
        others = [loop.write_error, loop.post_faults.error, loop.stepper.retention_error]
        if behind > TOLERANCE:
            others.append(f"The clock is {spoken(behind / SECOND)} behind the time that is already evaluated.")
        if self._config_error:
            others.append(f"The configuration was not reloaded: {self._config_error}")
        others += [f"{name} is failing: {error}" for name, error in loop.stepper.failures.items()]
        jobs = self._jobs.states()
        for each in self.pipeline_figures():
            if each.error and (job := jobs.get(name := f"pipelines.{each.pipeline}")):
                jobs[name] = replace(job, state="failing", error=each.error)
        others += [f"{name} is failing: {job.error}" for name, job in jobs.items() if job.error]
        problems = [*stalls, *filter(None, others), *self.failing_channels()]
        return Health(
            ok=not problems,
            problems=problems,
            evaluated_until=None if reached is None else to_datetime(reached, settings.zone),
            lag_s=lag_s,
            config_error=self._config_error,
            channel_failures=dict.fromkeys(settings.channels, 0) | dict(loop.post.failures),
            evaluating=not stalls,
            steps=loop.steps,
            step_errors=loop.step_faults.count,
            jobs=jobs,
        )

    def failing_channels(self) -> list[str]:
        failing = self._loop.post.failing.copy()
        return [f"Channel {name} is failing: {failing[name]}" for name in failing if name in self.settings.channels]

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


class _Access:
    """What a `Project` opens in the place of a file."""

    def __init__(self, service: Service, loop: Loop) -> None:
        self._service, self._loop = service, loop

    @contextmanager
    def opened(self, *, read_only: bool) -> Iterator[Store]:
        with self._service.reading() if read_only else self._service.writing() as store:
            try:
                yield store
            finally:
                if not read_only:
                    # A verb such as `run --from` changes more than rows.
                    self._loop.start_afresh()

    def close(self) -> None:
        """The store is the service's to close."""
