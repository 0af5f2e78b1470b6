"""`trigger = { kind = ... }` of an analysis."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tsbaseline.config.fields import CronText, Names, Offset, PositiveSpan, Section, Span, Text
from tsbaseline.schedule.durations import Duration

MOST_ROWS = 100_000
# How many windows one row may be in.
MOST_OVERLAP = 100_000


def _one_unit(every: Duration) -> Duration:
    if sum(map(bool, (every.months, every.days, every.micros))) > 1:
        raise ValueError(f"'{every}' mixes months, days and hours; use one of them")
    return every


Step = Annotated[PositiveSpan, AfterValidator(_one_unit)]


class DataTrigger(Section):
    kind: Literal["data"]
    columns: Names = ()
    preceding: Annotated[int, Field(ge=0, le=MOST_ROWS)] | None = None
    order_by: Text | None = None
    counting: Text | None = None


class PeriodicTrigger(Section):
    kind: Literal["periodic"]
    every: Step | None = None
    cron: CronText | None = None
    offset: Span = Duration()

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError("give either every or cron")
        return self


class SlidingTrigger(Section):
    kind: Literal["sliding"]
    every: Step
    interval: PositiveSpan | None = None
    offset: Offset = Duration()

    @model_validator(mode="after")
    def _bounded_overlap(self) -> Self:
        if self.interval and self.interval.about > MOST_OVERLAP * self.every.about:
            raise ValueError(f"each row would be in more than the limit of {MOST_OVERLAP:,} windows")
        return self


class StateTrigger(Section):
    kind: Literal["state"]
    column: Text
    true_for: Span = Duration()


class EventTrigger(Section):
    kind: Literal["event"]
    start: Text
    end: Text
    hold: Span = Duration()
    true_for: Span = Duration()


class SessionTrigger(Section):
    kind: Literal["session"]
    gap: PositiveSpan


class CountTrigger(Section):
    kind: Literal["count"]
    rows: Annotated[int, Field(ge=1, le=MOST_ROWS)]
    every: Annotated[int, Field(ge=1, le=MOST_ROWS)] | None = None
    columns: Names = ()


def _parameters(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    pairs = [part.partition("=") for part in value.split(",") if part.strip()]
    if not all(name.strip() and equals and text.strip() for name, equals, text in pairs):
        raise ValueError(f"{value!r} is not a list of parameters; write 'k=3,window=100'")
    return {name.strip(): _number_or_text(text.strip()) for name, _, text in pairs}


def _number_or_text(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text


class AnomalyTrigger(Section):
    kind: Literal["anomaly"]
    column: Text
    every: Step | None = None
    algorithm: Text | None = None
    params: Annotated[dict[str, bool | int | float | str], BeforeValidator(_parameters)] = Field(default_factory=dict)


TriggerSettings = Annotated[
    DataTrigger
    | PeriodicTrigger
    | SlidingTrigger
    | StateTrigger
    | EventTrigger
    | SessionTrigger
    | CountTrigger
    | AnomalyTrigger,
    Field(discriminator="kind"),
]
