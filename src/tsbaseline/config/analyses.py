"""`[analyses.NAME]`."""

from datetime import date, datetime
from typing import Literal, Self

from pydantic import model_validator

from tsbaseline.config.elements import Children, QueryRange
from tsbaseline.config.events import EventRule
from tsbaseline.config.fields import Names, Offset, PositiveSpan, Section, Span, Text, ZoneName
from tsbaseline.config.triggers import TriggerSettings
from tsbaseline.schedule.durations import Duration


class Analysis(Section):
    """`source`, `trigger` and a query are required, except where a built-in analysis supplies them."""

    name: Text | None = None
    description: str | None = None
    categories: Names = ()
    enabled: bool = True
    source: Text | None = None
    where: Text | None = None
    partition_by: Names = ()
    template: Text | None = None
    children: Children | None = None
    time: Text | None = None
    merge_shards: bool = False
    trigger: TriggerSettings | None = None
    window: QueryRange | None = None
    sql: Text | None = None
    sql_file: Text | None = None
    filter: Text | None = None
    into: Text | None = None
    timestamp: Literal["start", "end"] | None = None
    timestamp_offset: Offset = Duration()
    timezone: ZoneName | None = None
    wait: Span = Duration()
    early: PositiveSpan | None = None
    empty: bool = False
    recalculate: bool = True
    fill_from: str | datetime | date | None = None
    engine: Literal["local", "tdengine"] = "local"
    timeout: PositiveSpan | None = None
    event: EventRule | None = None

    @model_validator(mode="after")
    def _one_query(self) -> Self:
        if self.sql and self.sql_file:
            raise ValueError("give either sql or sql_file, not both")
        return self
