"""Background jobs of the service: made from the settings, each in its own thread, and started again when they fail."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from tsbaseline.config.settings import Settings
from tsbaseline.errors import TsbaselineError
from tsbaseline.service.health import JobState

if TYPE_CHECKING:
    from tsbaseline.service import Service

log = logging.getLogger(__name__)

# A section of the settings, and the function `(Settings) -> Mapping[str, Job]` that makes its jobs.
# It is imported only if the section is not empty.
MAKERS: dict[str, str] = {
    "airflow": "tsbaseline.service.airflow:airflow_jobs",
    "folders": "tsbaseline.service.arrivals:folder_jobs",
    "pipelines": "tsbaseline.service.pipelines:pipeline_jobs",
}

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60.0
# A job without rounds counts as mended once it has lasted this long.
_STEADY_S = 60.0


@dataclass(frozen=True)
class Job:
    """`run(service, stopping)` must end soon after `stopping` is set. A reload restarts it if `settings` differ.

    With `every_s`, `run` is one round, and is called again that long after each. Without, it lasts until it is stopped
    or done. If it raises, it is called again after a pause that doubles, and `Health` shows the error as it is.
    """

    settings: object
    run: Callable[[Any, threading.Event], object] = field(compare=False)
    every_s: float | None = None


def configured_jobs(settings: Settings) -> dict[str, Job]:
    makers = [resolve_name(maker) for section, maker in MAKERS.items() if getattr(settings, section)]
    return {name: job for make in makers for name, job in make(settings).items()}


def worded(error: BaseException) -> str:
    return (str(error) if isinstance(error, TsbaselineError | OSError) else "") or repr(error)


class _Runner:
    """`earlier` is the runner of the same name that is being stopped. The two never work at once."""

    def __init__(self, service: "Service | None", name: str, job: Job, earlier: "_Runner | None") -> None:
        self.job, self.stopping = job, threading.Event()
        self._service, self._name = service, name
        self._state = JobState("running", None, 0)
        self._began: float | None = None
        self.thread: threading.Thread = threading.Thread(
            target=self._supervise, args=[earlier and earlier.thread], name=name, daemon=True
        )
        self.thread.start()

    def state(self) -> JobState:
        began, state = self._began, self._state
        is_steady = self.job.every_s is None and began is not None and time.monotonic() - began >= _STEADY_S
        return JobState("running", None, state.failures) if is_steady else state

    def _supervise(self, earlier: threading.Thread | None) -> None:
        if earlier:
            earlier.join()
        pause_s, every_s = 0.0, self.job.every_s
        while not self.stopping.is_set():
            self._began = time.monotonic()
            try:
                self.job.run(self._service, self.stopping)
            except BaseException as error:  # A panic of polars is no Exception.
                if self.stopping.is_set():
                    return
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S) if self.state().error else _FIRST_PAUSE_S
                self._failed(error)
                self.stopping.wait(pause_s)
                continue
            if self._state.error:
                log.info("%s works again.", self._name)
            self._began, self._state = None, JobState("running" if every_s else "done", None, self._state.failures)
            if every_s is None:
                return
            self.stopping.wait(every_s)

    def _failed(self, error: BaseException) -> None:
        expected = isinstance(error, TsbaselineError | OSError)
        text = worded(error)
        if text != self.state().error:
            log.error("%s is failing: %s", self._name, text, exc_info=None if expected else error)
        self._began, self._state = None, JobState("failing", text, self._state.failures + 1)


class Jobs:
    """Without a `service`, the jobs bring all that they need."""

    def __init__(self, service: "Service | None") -> None:
        self._service, self._changing = service, threading.Lock()
        self._runners: dict[str, _Runner] = {}
        self._leaving: dict[str, _Runner] = {}
        self._stopped = False

    def follow(self, wanted: Mapping[str, Job]) -> None:
        """Start and stop what differs from `wanted`. It waits for none of them."""
        with self._changing:
            if self._stopped:
                return
            kept = {name: each for name, each in self._runners.items() if wanted.get(name) == each.job}
            self._leaving = {name: each for name, each in self._leaving.items() if each.thread.is_alive()}
            for name in self._runners.keys() - kept.keys():
                self._leaving[name] = self._runners[name]
                self._leaving[name].stopping.set()
            self._runners = {
                name: kept.get(name) or _Runner(self._service, name, job, self._leaving.get(name))
                for name, job in wanted.items()
            }

    def stop(self, wait_s: float) -> None:
        """One that is stuck for longer, as on a dead mount, is left behind."""
        with self._changing:
            self._stopped = True
            runners = [*self._runners.values(), *self._leaving.values()]
        for runner in runners:
            runner.stopping.set()
        deadline = time.monotonic() + wait_s
        for runner in runners:
            runner.thread.join(max(deadline - time.monotonic(), 0))

    def states(self) -> dict[str, JobState]:
        return {name: runner.state() for name, runner in self._runners.items()}
