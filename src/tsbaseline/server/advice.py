"""What a delay would do, and what to commit to."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from tsbaseline.server.deadlines import Status
from tsbaseline.server.parameters import At, Row, Running, Time, reading_routes
from tsbaseline.tracking.suggestions import refuse_without_history, suggest
from tsbaseline.tracking.what_if import what_if

router = reading_routes("Advice")


class Effect(BaseModel):
    baseline: str
    business_time: datetime
    commit_at: datetime
    moved_s: float | None
    status_before: Status
    status_after: Status
    estimated_finish_before: datetime | None
    estimated_finish_after: datetime | None
    finish_p90_before: datetime | None
    finish_p90_after: datetime | None
    slack_s_before: float | None
    slack_s_after: float | None
    miss_probability_before: float | None
    miss_probability_after: float | None


class WhatIf(BaseModel):
    at: datetime
    changes: dict[str, float] = Field(description="Seconds by task")
    baselines: list[Effect]
    notes: list[str]


class Suggestion(BaseModel):
    name: str
    task: str
    keys: dict[str, str]
    runs: int
    met: int
    unfinished: int
    supported: bool = Field(description="Whether the history bears out the share that was asked")
    comments: list[str]
    toml: str


@router.get("/what-if", response_model=WhatIf)
def get_what_if(
    service: Running,
    change: Annotated[list[str], Query(description="TASK=30m or TASK=-10m; repeatable")],
    at: At,
    business_time: Time = None,
) -> Row:
    """Every baseline before and after some tasks take longer or shorter. Nothing is written."""
    with service.reading() as store:
        found = what_if(store, service.settings, change, at, business_time)
    return vars(found) | {"baselines": found.baselines.to_dicts()}


@router.get("/suggestions", response_model=list[Suggestion])
def list_suggestions(service: Running, task: Annotated[list[str], Query()], at: At, on_time: str = "0.99") -> list[Row]:
    """A baseline for each task, from its scheduled runs."""
    with service.reading() as store:
        found = suggest(store, service.settings, task, on_time, at)
        if found.without_history:
            refuse_without_history(store, found.without_history[0])
    return [vars(each) | {"toml": each.toml} for each in found.baselines]
