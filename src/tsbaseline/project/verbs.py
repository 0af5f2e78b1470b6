"""`Project`: a configuration and its store. Its verbs come in groups, and import heavy libraries as they need them."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tsbaseline.config.loading import DEFAULT_FILE, load_settings, settings_from
from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, StoreBusy
from tsbaseline.progress import Progress, no_progress
from tsbaseline.project.advice_verbs import AdviceVerbs
from tsbaseline.project.airflow_verbs import AirflowVerbs
from tsbaseline.project.backtest_verbs import BacktestVerbs
from tsbaseline.project.cutoff_verbs import CutoffVerbs
from tsbaseline.project.data_verbs import DataVerbs
from tsbaseline.project.dbt_verbs import DbtVerbs
from tsbaseline.project.deadline_verbs import DeadlineVerbs
from tsbaseline.project.event_verbs import EventVerbs
from tsbaseline.project.pipeline_verbs import PipelineVerbs
from tsbaseline.project.presence import running_service
from tsbaseline.project.results import File, Time
from tsbaseline.project.routing import Access
from tsbaseline.project.starter import add_proposals, write_starter
from tsbaseline.schedule.instants import Instant, parse_instant, zone_named


def _now() -> Instant:
    return time.time_ns() // 1000


def _refuse_served_demo(folder: Path) -> None:
    """Its store would be deleted under it."""
    with suppress(ConfigError):
        if other := running_service(load_settings(folder / DEFAULT_FILE, environment={})):
            raise StoreBusy(f"{folder} is being served at {other['url']}; stop that, or choose another --folder")


class Project(
    AdviceVerbs, AirflowVerbs, BacktestVerbs, CutoffVerbs, DataVerbs, DbtVerbs, DeadlineVerbs, EventVerbs, PipelineVerbs
):
    """`config` is a TOML file, or its keys as a dict; without one, `./tsbaseline.toml` is read if it is there.

    Each call opens the store and closes it again, waiting up to `lock_wait_s` for another process to release it.
    While a service runs on the store, the call is made there instead.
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
            settings = config
        elif isinstance(config, Mapping):
            settings = settings_from(config)
        else:
            settings = load_settings(None if config is None else Path(config))
        super().__init__(settings, progress or no_progress, lock_wait_s, access, clock or (lambda: _now()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @classmethod
    def init(cls, file: File = DEFAULT_FILE, *, in_full: bool = False) -> Self:
        """Write a commented starter configuration, with what `propose` gives. An existing file is never overwritten."""
        path = Path(file)
        write_starter(path)
        with cls(path) as bare:
            add_proposals(path, bare, in_full)
        return cls(path)

    @classmethod
    def demo(
        cls, folder: File = "tsbaseline-demo", *, at: Time | None = None, progress: Progress | None = None
    ) -> Self:
        """Generate a pipeline's history up to `at` (default now) in `folder`, load it and evaluate it."""
        from tsbaseline.demo import write_demo
        from tsbaseline.demo.history import LOOKS_AGO
        from tsbaseline.demo.inbox import inbox

        now = _now() if at is None else parse_instant(at, zone_named("UTC"))
        _refuse_served_demo(Path(folder))
        files = write_demo(Path(folder), now)
        # Without the environment, whose store.url would be the user's own store.
        with inbox() as variables:
            settings, then = load_settings(files.config, environment=variables), now
            with cls(settings, progress=progress, clock=lambda: then) as past:
                past.ingest(files.dependencies, into="dependencies")
                past.ingest(files.runs)
                past.ingest(files.checkouts, into="checkouts")
                for ago in LOOKS_AGO:
                    then = now - ago
                    past.run()
        return cls(load_settings(files.config, environment={}), progress=progress)
