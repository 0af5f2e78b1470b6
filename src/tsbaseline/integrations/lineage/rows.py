"""A row of `task_runs`, as events give it."""

from typing import NamedTuple

from tsbaseline.schedule.instants import Instant

DONE = ("success", "skipped")


class Row(NamedTuple):
    task: str
    business_time: Instant
    run_id: str
    shard: str | None
    attempt: int
    status: str
    kind: str
    started_at: Instant | None = None
    ended_at: Instant | None = None
    queued_at: Instant | None = None
    max_attempts: int | None = None
    owner: str | None = None
    log_url: str | None = None
    # The business time is the start of a day, and stands for that date.
    is_date: bool = False
    # No event of the task's own says so.
    is_inferred: bool = False
    # An earlier attempt had succeeded.
    follows_clear: bool = False

    @property
    def key(self) -> tuple[object, ...]:
        return self[:5]


def known_start(started_at: Instant | None, ended_at: Instant | None) -> Instant | None:
    """A start after the end comes from clocks that disagree, and measures nothing."""
    return None if started_at is not None and ended_at is not None and started_at > ended_at else started_at
