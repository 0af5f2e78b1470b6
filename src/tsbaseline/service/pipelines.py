"""A job for each pipeline, and under it one for each reader: a source that fails stops none of the others."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from tsbaseline.config.settings import Settings
from tsbaseline.errors import StoreError
from tsbaseline.pipelines.running.board import Board
from tsbaseline.pipelines.running.destination import Destination
from tsbaseline.pipelines.running.lanes import Lane, lanes_of
from tsbaseline.pipelines.running.segments import Tally, run_segment
from tsbaseline.service.jobs import Job, Jobs, worded

if TYPE_CHECKING:
    from tsbaseline.service import Service

_LOOK_EVERY_S = 0.5
# Whoever stops the pipeline's own job decides how long to wait.
_FOR_EVER_S = 365 * 86400


def destination_of(service: "Service") -> Destination:
    return Destination(service.writing, lambda: service.settings, service.now, service.reading)


def pipeline_jobs(settings: Settings) -> dict[str, Job]:
    def run(pipeline: Supervised, service: "Service", stopping: threading.Event) -> None:
        service.boards[pipeline.name] = pipeline.board
        pipeline.run(destination_of(service), stopping)

    return {
        f"pipelines.{name}": Job(pipeline, partial(run, Supervised(name)))
        for name, pipeline in settings.pipelines.items()
        if pipeline.enabled
    }


class Supervised:
    def __init__(self, name: str) -> None:
        self.name, self.board = name, Board(name, time.monotonic())

    def run(self, destination: Destination, stopping: threading.Event) -> None:
        """Until it is stopped. It raises only if the pipeline cannot be built."""
        lanes, readers = self.built(destination), Jobs(None)
        readers.follow({self.title(lane): Job(None, self._reading(lane, destination)) for lane in lanes})
        with self.reporting(destination):
            try:
                while not stopping.wait(_LOOK_EVERY_S):
                    self.report(destination)
            finally:
                readers.stop(_FOR_EVER_S)

    def built(self, destination: Destination) -> Collection[Lane]:
        try:
            lanes = lanes_of(self.name, destination)
        except Exception as error:
            self.board.error = worded(error)
            self.report(destination)
            raise
        self.board.error = None
        for lane in lanes:
            self.board.tallies.setdefault((lane.segment.name, lane.index), Tally())
        return lanes

    def title(self, lane: Lane) -> str:
        return f"pipelines.{self.name}.{lane.segment.name}" + (f" (reader {lane.index + 1})" if lane.index else "")

    def _reading(self, lane: Lane, destination: Destination) -> Callable[[object, threading.Event], None]:
        return lambda _, stopping: self.read(lane, destination, stopping)

    def read(self, lane: Lane, destination: Destination, stopping: threading.Event, until_idle: bool = False) -> None:
        tally = self.board.tallies[lane.segment.name, lane.index]
        try:
            run_segment(lane.segment, destination, stopping, index=lane.index, until_idle=until_idle, tally=tally)
        except BaseException as error:
            tally.error = worded(error)
            raise

    def report(self, destination: Destination) -> None:
        now = time.monotonic()
        self.board.update(now)
        if self.board.is_due(now):
            # The readers meet the same fault, and tell of it.
            with suppress(StoreError):
                destination.report(self.board.figures)
                self.board.written(now)

    @contextmanager
    def reporting(self, destination: Destination) -> Iterator[None]:
        """Writes the first row and the last."""
        self.report(destination)
        try:
            yield
        finally:
            self.board.update(time.monotonic())
            self.board.figures = replace(self.board.figures, state="stopped")
            with suppress(StoreError):
                destination.report(self.board.figures)
