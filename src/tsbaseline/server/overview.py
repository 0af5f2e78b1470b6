"""All deadlines in one list, and one cut-off with its history."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from pydantic import BaseModel, Field

from tsbaseline.project.board import GROUPS, add_failures, add_outcomes, board
from tsbaseline.project.outcomes import cutoff_outcomes
from tsbaseline.schedule.instants import to_datetime
from tsbaseline.server.parameters import At, Row, Running, known, reading_routes
from tsbaseline.store.tables import TASK_RUNS

router = reading_routes("Deadlines")
Group = Literal["breached", "warning", "unknown", "safe", "off"]
Type = Literal["baseline", "cutoff"]
Subtype = Literal["daily", "intraday", "on_run", "planned", "duration"]


class OpenInstance(BaseModel):
    business_time: datetime
    status: str


class Outcome(OpenInstance):
    due_at: datetime
    finished_at: datetime | None


class Deadline(BaseModel):
    """A baseline's worst open instance or else its present one, or a cut-off's worst of its last and coming ones."""

    type: Type
    subtype: Subtype = Field(description="daily is at most once a day")
    name: str
    description: str | None
    owner: str | None
    priority: int | None = None
    enabled: bool
    timezone: str = Field(description="Of its business times")
    status: str
    group: Group = Field(description="missed counts as breached, late and overflow as warning, pending as safe")
    business_time: datetime | None
    estimated_finish: datetime | None = None
    finish_p90: datetime | None = None
    miss_probability: float | None = None
    warn_at: datetime | None = None
    commit_at: datetime | None = Field(None, description="A cut-off's due time")
    slack_s: float | None
    blocking_task: str | None = None
    failed_tasks: list[str] = Field([], description="Those in its scope whose failure has not recovered")
    finished_at: datetime | None
    expected: int | None = None
    arrived: int | None = None
    next_due: datetime | None = None
    also_open: list[OpenInstance] = []
    outcomes: list[Outcome] = Field([], description="The last 30, oldest first")


class Overview(BaseModel):
    at: datetime
    configured: int = Field(description="Baselines and cut-offs, whatever the filters")
    has_runs: bool
    owners: list[str]
    priorities: list[int]
    counts: dict[Group, int] = Field(description="Under every filter but status")
    matching: int
    items: list[Deadline]


class CutoffOutcome(Outcome):
    run_id: str | None
    expected: int | None
    arrived: int | None


class CutoffRule(BaseModel):
    task: str | None
    flow: list[str]
    activity: str
    time: str | None
    cron: str | None
    max_duration: str | None
    calendar: str | None
    warning: str | None
    instances: int
    notifications: bool


class CutoffHistory(BaseModel):
    present: Deadline
    rule: CutoffRule
    outcomes: list[CutoffOutcome] = Field(description="Oldest first")


@router.get("/overview", response_model=Overview)
def get_overview(
    service: Running,
    at: At,
    search: Annotated[str, Query(description="Words that the name must hold, whatever the case")] = "",
    owner: str | None = None,
    priority: int | None = None,
    type: Type | Subtype | None = None,
    status: Group | None = None,
    enabled: bool | None = None,
    limit: Annotated[int, Query(ge=0, le=10_000)] = 50,
) -> Row:
    """Baselines and cut-offs in one list, worst first, with their last outcomes."""
    words = search.casefold().split()
    with service.reading() as store:
        everything = board(store, service.settings, at)
        rows = [
            row
            for row in everything
            if all(word in row["name"].casefold() for word in words)
            and owner in (None, row["owner"])
            and priority in (None, row.get("priority"))
            and type in (None, row["type"], row["subtype"])
            and enabled in (None, row["enabled"])
        ]
        chosen = [row for row in rows if status in (None, row["group"])]
        add_outcomes(store, chosen[:limit], at)
        add_failures(store, chosen[:limit], at)
        has_runs = store.last_seq(TASK_RUNS.name) > 0
    return {
        "at": to_datetime(at),
        "configured": len(everything),
        "has_runs": has_runs,
        "owners": sorted({row["owner"] for row in everything if row["owner"]}),
        "priorities": sorted({row["priority"] for row in everything if "priority" in row}, reverse=True),
        "counts": dict.fromkeys(GROUPS, 0) | Counter(row["group"] for row in rows),
        "matching": len(chosen),
        "items": chosen[:limit],
    }


@router.get("/cutoffs/{cutoff:name}", response_model=CutoffHistory)
def get_cutoff(service: Running, cutoff: str, at: At, limit: Annotated[int, Query(ge=1, le=1000)] = 60) -> Row:
    """One cut-off: how it stands, its rule, and its last `limit` outcomes."""
    settings = service.settings
    each = settings.cutoffs[known("cut-off", cutoff, settings.cutoffs)]
    with service.reading() as store:
        (present,) = board(store, settings.model_copy(update={"baselines": {}, "cutoffs": {cutoff: each}}), at)
        outcomes = cutoff_outcomes(store, [cutoff], at, limit).get(cutoff, [])
    rule = {key: getattr(each, key) for key in CutoffRule.model_fields}
    rule |= {key: str(rule[key]) for key in ("max_duration", "warning") if rule[key] is not None}
    return {"present": present | {"outcomes": outcomes[-30:]}, "rule": rule, "outcomes": outcomes}
