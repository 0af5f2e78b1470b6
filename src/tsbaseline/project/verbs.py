"""`Project`: a configuration and its store. Heavy libraries are imported by the verbs that need them."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from tsbaseline.config.cutoffs import Cutoff
from tsbaseline.config.loading import DEFAULT_FILE, load_settings, settings_from
from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, InputError
from tsbaseline.progress import Progress, no_progress
from tsbaseline.project.access import StoreAccess
from tsbaseline.project.freshness import overview_at
from tsbaseline.project.queries import user_query
from tsbaseline.project.results import CheckResult, Overview, RunResult
from tsbaseline.resources import CONFIG_FOLDER
from tsbaseline.schedule.instants import Instant, parse_instant, zone_named
from tsbaseline.store import Store
from tsbaseline.store.unfinished import refuse_unfinished
from tsbaseline.tracking.overview import overview_query

if TYPE_CHECKING:
    import polars as pl

    from tsbaseline.baselines.explanation import Explanation
    from tsbaseline.ingest import IngestResult
    from tsbaseline.reports import MadeReport
    from tsbaseline.store.copying import CopyResult

# ISO text, a date or a datetime. Without an offset it is in the configured zone.
Time = str | date
File = str | os.PathLike[str]


def _now() -> Instant:
    return time.time_ns() // 1000


class Access(Protocol):
    def opened(self, *, read_only: bool) -> AbstractContextManager[Store]: ...
    def close(self) -> None: ...


class Project:
    """`config` is a TOML file, or its keys as a dict; without one, `./tsbaseline.toml` is read if it is there.

    Each call opens the store and closes it again, waiting up to `lock_wait_s` for another process to release it.
    `progress` is called with a label, the amount done and the total.
    """

    def __init__(
        self,
        config: File | Mapping[str, Any] | Settings | None = None,
        *,
        progress: Progress | None = None,
        lock_wait_s: float = 30,
        access: Access | None = None,
        clock: Callable[[], Instant] | None = None,
    ) -> None:
        if isinstance(config, Settings):
            self.settings = config
        elif isinstance(config, Mapping):
            self.settings = settings_from(config)
        else:
            self.settings = load_settings(None if config is None else Path(config))
        self._progress, self._lock_wait_s = progress or no_progress, lock_wait_s
        self._access = access or StoreAccess(self.settings, lock_wait_s, self._progress)
        self._now = clock or _now

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Discard an in-memory store. A store in a file is closed after every call."""
        self._access.close()

    @classmethod
    def init(cls, file: File = DEFAULT_FILE) -> Self:
        """Write a commented starter configuration. An existing file is never overwritten."""
        path = Path(file)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as starter:
                starter.write((CONFIG_FOLDER / "starter.toml").read_bytes())
        except OSError as error:
            reason = "already exists and was left as it is" if path.exists() else error.strerror
            raise ConfigError(f"{path}: {reason}") from None
        return cls(path)

    @classmethod
    def demo(
        cls, folder: File = "tsbaseline-demo", *, at: Time | None = None, progress: Progress | None = None
    ) -> Self:
        """Generate a pipeline's history up to `at` (default now) in `folder`, load it and evaluate it."""
        from tsbaseline.demo import write_demo

        now = _now() if at is None else parse_instant(at, zone_named("UTC"))
        files = write_demo(Path(folder), now)
        # Without the environment, whose store.url would be the user's own store.
        project = cls(load_settings(files.config, environment={}), progress=progress)
        project.ingest(files.dependencies, into="dependencies")
        project.ingest(files.runs)
        project.run(until=at)
        return project

    def check(self, *, at: Time | None = None) -> CheckResult:
        """Bind every SQL text, list the next deadlines and match recent instances to stored runs."""
        from tsbaseline.analyses import check_analyses
        from tsbaseline.cutoffs.definitions import conflicts
        from tsbaseline.project.expiry import retention_notes, retention_problems
        from tsbaseline.project.schedules import cutoff_deadlines, day_rule_notes, unseen_cutoff_tasks
        from tsbaseline.reports import check_reports
        from tsbaseline.tracking.inspection import review_baselines

        settings, now = self.settings, self._instant(at)
        with self.reading() as store:
            review = review_baselines(store, settings, now)
            misspelt, unseen = unseen_cutoff_tasks(store, settings)
            problems = review.problems + conflicts(settings) + misspelt + check_analyses(store, settings)
            problems += check_reports(store, settings, now) + retention_problems(store, settings, now)
            notes = review.notes + unseen + day_rule_notes(settings) + retention_notes(store, settings)
        return CheckResult(problems, notes, review.deadlines, review.recent_runs, cutoff_deadlines(settings, now))

    def ingest(self, *sources: Any, into: str = "task_runs", **options: Any) -> "IngestResult":
        """Load paths, polars frames or lists of dicts: all of them or none.

        `options` are those of `tsbaseline.ingest.ingest`, such as `mapping`, `skip_bad` and `timezone`.
        """
        from tsbaseline.ingest import ingest

        given = sources[0] if len(sources) == 1 else sources
        with self._opened(False) as store:
            return ingest(store, self.settings, given, into=into, progress=self._progress, **options)

    def run(self, until: Time | None = None, *, start: Time | None = None) -> RunResult:
        """Evaluate all that is due up to `until` (default now). With `start`, compute again from then, silently."""
        from tsbaseline.project.running import run_until
        from tsbaseline.project.workers import engine_turn

        first, last = (None if time is None else self._instant(time) for time in (start, until))
        with self._opened(False) as store, engine_turn(store, self.settings, self._lock_wait_s) as notes:
            now = self._now()
            result = run_until(store, self.settings, now if last is None else last, first, now, self._progress)
        return replace(result, notes=notes + result.notes)

    def copy(self, to: str, *, password: str | None = None) -> "CopyResult":
        """Copy the whole store to the URL `to`, or go on with an interrupted copy. `password` is the target's."""
        from tsbaseline.project.copies import copy_to

        return copy_to(self._opened, self.settings, to, password, self._progress)

    def status(self, at: Time | None = None) -> "pl.DataFrame":
        """Each baseline's present instance, and any other open one that is in trouble, worst first."""
        with self.reading() as store:
            rows: pl.DataFrame = store.db.sql(overview_query(store, self.settings.baselines, self._instant(at))).pl()
        return rows

    def overview(self, at: Time | None = None) -> Overview:
        """The rows of `status` as dicts, those of cut-offs, and how far the store has been evaluated."""
        with self.reading() as store:
            return overview_at(store, self.settings, self._instant(at))

    def explain(self, baseline: str, at: Time | None = None, *, business_time: Time | None = None) -> "Explanation":
        """The critical path, blocking task and slack of an instance, by default the present one."""
        from tsbaseline.tracking.inspection import definition_named, explain

        zone = definition_named(self.settings, baseline).business_zone
        instance = None if business_time is None else parse_instant(business_time, zone)
        with self.reading() as store:
            return explain(store, self.settings, baseline, self._instant(at), instance)

    def cutoffs(self, *patterns: str) -> dict[str, Cutoff]:
        """The cut-offs that match, by default all. `*` is any text, and a leading `!` leaves names out."""
        from tsbaseline.project.switches import chosen_cutoffs

        return {name: self.settings.cutoffs[name] for name in chosen_cutoffs(self.settings, patterns)}

    def switch_cutoffs(
        self, *patterns: str, monitoring: bool | None = None, notifications: bool | None = None
    ) -> list[str]:
        """Edit the configuration file for all the cut-offs that match, or none. Returns those that changed."""
        from tsbaseline.project.switches import switch

        given = {"enabled": monitoring, "notifications": notifications}
        keys = {key: value for key, value in given.items() if value is not None}
        if not keys or not all(isinstance(value, bool) for value in keys.values()):
            raise InputError("give monitoring, notifications or both, as True or False")
        if not patterns:
            raise InputError("name the cut-offs to switch; '*' is all of them")
        if self.settings.file is None:
            raise ConfigError("there is no configuration file to edit")
        edited, changed = switch(self.settings.file, patterns, keys)
        self.settings = self.settings.model_copy(update={"cutoffs": edited.cutoffs})
        return changed

    def report(self, name: str, day: Time | None = None) -> "MadeReport":
        """Write the report of the period that holds `day`, in the report's zone; by default the last complete one."""
        from tsbaseline.reports import make_report

        own = self.settings.reports.get(name)
        zone = zone_named((own and own.timezone) or self.settings.timezone)
        instant = None if day is None else parse_instant(day, zone)
        with self._opened(False) as store:
            return make_report(store, self.settings, name, instant, self._now())

    def sql(self, query: str, *, native: bool = False) -> "pl.DataFrame":
        """The result of one read-only query. With `native`, it is in TDengine's dialect and runs on the server."""
        import polars as pl

        if native:
            from tsbaseline.store.tdengine.native import native_query

            with self.reading() as store:
                return native_query(store, query)
        with self.reading() as store, user_query(store, query) as rows:
            return pl.DataFrame(rows.arrow_reader().read_all())

    def reading(self) -> AbstractContextManager[Store]:
        """The store, read-only. Writers wait until the block ends."""
        return self._opened(True)

    @contextmanager
    def _opened(self, read_only: bool) -> Iterator[Store]:
        with self._access.opened(read_only=read_only) as store:
            refuse_unfinished(store)
            yield store

    def _instant(self, time: Time | None) -> Instant:
        return self._now() if time is None else parse_instant(time, self.settings.zone)
