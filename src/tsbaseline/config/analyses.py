"""`[analyses.NAME]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tsbaseline.config.fields import CronText, Names, PositiveSpan, Section, Span, ZoneName
from tsbaseline.schedule.durations import Duration

Text = Annotated[str, Field(min_length=1)]


class DataTrigger(Section):
    kind: Literal["data"]
    columns: Names = ()
    preceding: Annotated[int, Field(ge=0, le=100_000)] | None = None
    order_by: Text | None = None
    counting: Text | None = None


class PeriodicTrigger(Section):
    kind: Literal["periodic"]
    every: PositiveSpan | None = None
    cron: CronText | None = None
    offset: Span = Duration()

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if (self.every is None) == (self.cron is None):
            raise ValueError("give either every or cron")
        if self.every and sum(map(bool, (self.every.months, self.every.days, self.every.micros))) > 1:
            raise ValueError(f"every = '{self.every}' mixes months, days and hours; use one of them")
        return self


TriggerSettings = Annotated[DataTrigger | PeriodicTrigger, Field(discriminator="kind")]


class Analysis(Section):
    """`source`, `trigger` and a query are required, except where a built-in analysis supplies them."""

    enabled: bool = True
    source: Text | None = None
    where: Text | None = None
    partition_by: Names = ()
    time: Text | None = None
    merge_shards: bool = False
    trigger: TriggerSettings | None = None
    sql: Text | None = None
    sql_file: Text | None = None
    into: Text | None = None
    timezone: ZoneName | None = None
    wait: Span = Duration()
    empty: bool = False
    recalculate: bool = True

    @model_validator(mode="after")
    def _one_query(self) -> Self:
        if self.sql and self.sql_file:
            raise ValueError("give either sql or sql_file, not both")
        return self
