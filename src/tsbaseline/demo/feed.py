"""Keeps the demo's story going while it is served."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from tsbaseline.config.settings import Settings
from tsbaseline.demo.history import CHECKOUT_COLUMNS, RUN_COLUMNS, Story
from tsbaseline.ingest import ingest
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store


def feed(
    writing: Callable[[], AbstractContextManager[Store]],
    settings: Settings,
    start: Instant,
    after: Instant,
    now: Instant,
) -> None:
    """Stores what happened in `(after, now]` of the demo that began at `start`."""
    story = Story(start)
    for table, columns, rows in (
        ("task_runs", RUN_COLUMNS, story.runs(after, now)),
        ("checkouts", CHECKOUT_COLUMNS, story.checkouts(after, now)),
    ):
        if records := [dict(zip(columns, row, strict=True)) for row in rows]:
            with writing() as store:
                ingest(store, settings, records, into=table)
