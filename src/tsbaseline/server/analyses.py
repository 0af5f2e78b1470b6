"""An analysis's definition and results, and the preview of one that is not saved yet."""

import asyncio
import json
import tomllib
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator

from tsbaseline.analyses.definitions import built_in, configured, define
from tsbaseline.analyses.output import MOST_SERIES, Choice, Output, output_of
from tsbaseline.analyses.preview import Preview, Trial
from tsbaseline.config.files import read_text
from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError, TsbaselineError
from tsbaseline.schedule.instants import DAY
from tsbaseline.server.auth import may_admin
from tsbaseline.server.parameters import At, Running, Time, instant, json_routes, known, reading_routes
from tsbaseline.service import Service
from tsbaseline.store import Range
from tsbaseline.store.unfinished import refuse_unfinished

_USUAL_PERIOD = 7 * DAY
_LONGEST_PERIOD = 36_600 * DAY

router = APIRouter()
_reads, _previews = reading_routes("Analyses"), json_routes("Analyses", may_admin)


class AnalysisDefinition(BaseModel):
    values: dict[str, Any] = Field(description="The keys that are set, but for the query")
    sql: str | None = Field(description="Null if the definition is not whole, or its file cannot be read")
    built_in: bool
    pipeline: bool = Field(description="Whether it stands for a pipeline's node")


class NewPreview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(min_length=1, max_length=1000)
    toml: str | None = Field(default=None, description="The section's keys, with or without its header")
    values: dict[str, Any] | None = Field(default=None, description="Instead of toml")
    since: str | None = Field(default=None, description="By default 7 days ago")
    column: str | None = None
    partitions: list[str] = Field(default=[], max_length=MOST_SERIES)
    search: str = ""

    @model_validator(mode="after")
    def _one_definition(self) -> Self:
        if self.toml is None and self.values is None:
            raise ValueError("give either toml or values")
        return self


@_reads.get("/analyses/{name:name}")
def get_analysis(service: Running, name: str) -> AnalysisDefinition:
    """One analysis's definition, with what a built-in one supplies."""
    settings = service.settings
    analyses = configured(settings)
    options = analyses[known("analysis", name, analyses)]
    try:
        sql: str | None = define(name, options, settings).sql
    except TsbaselineError:
        sql = options.sql
    values = options.model_dump(mode="json", exclude_unset=True, exclude_none=True, exclude={"sql", "sql_file"})
    return AnalysisDefinition(values=values, sql=sql, built_in=name in built_in(), pipeline=name in settings.generated)


@_reads.get("/analysis-output")
def get_output(
    service: Running,
    analysis: str,
    at: At,
    since: Time = None,
    column: str | None = None,
    partition: Annotated[list[str] | None, Query(max_length=MOST_SERIES, description="A key; it repeats")] = None,
    search: str = "",
) -> Output:
    """One column of an analysis's results from `since` to `at`, with at most 1,000 points for each partition."""
    analyses = configured(service.settings)
    into = analyses[known("analysis", analysis, analyses)].into or analysis
    period = Range("ts", instant(service, since), at + 1)
    with service.reading() as store:
        return output_of(store, analysis, into, Choice(column, partition or (), search), period)


@_previews.post("/analyses/preview", response_model=Preview)
async def preview_analysis(request: Request, service: Running, given: NewPreview) -> Response:
    """What a definition would have given. It runs under the limits of SQL, and nothing is stored or sent."""

    def run() -> bytes:
        trial = _trial(service, given)
        with service.reading() as store:
            refuse_unfinished(store)
            return b"".join(request.app.state.sandbox.preview(store, service.settings, trial))

    async with request.app.state.sql_slots.one():
        return Response(await asyncio.to_thread(run), media_type="application/json")


def _trial(service: Service, given: NewPreview) -> Trial:
    settings, now = service.settings, service.now()
    since = now - _USUAL_PERIOD if (asked := instant(service, given.since)) is None else asked
    if not 0 < now - since <= _LONGEST_PERIOD:
        raise InputError("since must be in the past, by at most 100 years")
    values = given.values if given.values is not None else _section(given.toml or "")
    # TOML's dates are also taken as text.
    values = json.loads(json.dumps(_with_its_query(settings, given.name, values), default=str))
    shared = {
        "timezone": settings.timezone,
        "elements": {name: each.model_dump(mode="json") for name, each in settings.elements.items()},
        "tables": {name: {"elements": each.elements} for name, each in settings.tables.items() if each.elements},
    }
    return Trial(given.name, values, shared, since, now, given.model_dump(include={"column", "partitions", "search"}))


def _section(toml: str) -> dict[str, Any]:
    try:
        values = tomllib.loads(toml)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}") from None
    if list(values) != ["analyses"]:
        return values
    match list(values["analyses"].values()) if isinstance(values["analyses"], dict) else None:
        case [dict() as section]:
            return section
    raise InputError("give the section of one analysis")


def _with_its_query(settings: Settings, name: str, values: dict[str, Any]) -> dict[str, Any]:
    if not (file := values.get("sql_file")) or values.get("sql"):
        return values
    saved = settings.analyses.get(name)
    # An error quotes the query, so this must not be a way to read any file of the machine.
    if saved is None or saved.sql_file != file:
        raise InputError("sql_file: a preview reads only the file that this analysis is saved with")
    return values | {"sql": read_text(settings.folder / file), "sql_file": None}


router.include_router(_reads)
router.include_router(_previews)
