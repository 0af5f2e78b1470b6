"""`[cutoffs.NAME]`."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tsbaseline.config.fields import (
    ClockTime,
    CronText,
    Names,
    Offset,
    PositiveSpan,
    Section,
    Text,
    ZoneName,
    clock_micros,
)
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import DAY, HOUR, MINUTE


def _between(least: int, most: int, words: str) -> AfterValidator:
    def check(duration: Duration) -> Duration:
        if not least <= duration.about <= most:
            raise ValueError(f"must be from {words}")
        return duration

    return AfterValidator(check)


class Cutoff(Section):
    """With `task` it watches that node, of the `flow` if one is given; with `flow` alone, the flow's last node."""

    task: Text | None = None
    flow: Names = ()
    activity: Literal["incoming", "outgoing", "any"] = "outgoing"
    time: ClockTime | None = None
    cron: CronText | None = None
    max_duration: PositiveSpan | None = None
    calendar: Text | None = None
    timezone: ZoneName | None = None
    max_advance: Annotated[Offset, _between(HOUR, DAY, "1 to 24 hours")] | None = None
    warning: Annotated[Offset, _between(MINUTE, 6 * HOUR, "1 to 360 minutes")] | None = None
    instances: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    ignore_excess: bool = True
    enabled: bool = True
    notifications: bool = True
    notify: Names = ()
    owner: str | None = None
    description: str | None = None

    @property
    def node(self) -> str:
        return self.task or self.flow[-1]

    @property
    def schedule(self) -> str | None:
        """The cron text of a planned cut-off."""
        if self.time is None:
            return self.cron
        hour, minute = divmod(clock_micros(self.time) // MINUTE, 60)
        return f"{minute} {hour} * * *"

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not self.task and not self.flow:
            raise ValueError("give a task, a flow, or a flow and one of its tasks")
        if self.task and self.flow and self.task not in self.flow:
            raise ValueError(f"the task {self.task!r} is not in the flow")
        if not self.task and self.activity != "outgoing":
            raise ValueError("activity is for a node; name it with task")
        if [self.time, self.cron, self.max_duration].count(None) != 2:
            raise ValueError("set exactly one of time, cron and max_duration")
        if self.time and (clock_micros(self.time) >= DAY or clock_micros(self.time) % MINUTE):
            raise ValueError("time is a clock time in whole minutes, from '00:00' to '23:59'")
        if self.max_duration:
            if self.max_advance or self.instances != 1 or not self.ignore_excess:
                raise ValueError("max_advance, instances and ignore_excess are for a cut-off with a time or cron")
            if self.warning and self.warning.about >= self.max_duration.about:
                raise ValueError(f"warning ({self.warning}) must be shorter than max_duration ({self.max_duration})")
            if not self.flow and self.activity != "outgoing":
                raise ValueError("a task's start is always within max_duration of itself; give the flow that it is in")
        return self
