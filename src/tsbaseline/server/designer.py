"""Designing pipelines: the graph of a text however unfinished, and edits to it. Saving is the configuration's."""

import os

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from tsbaseline.pipelines.design.edits import Edit
from tsbaseline.pipelines.design.survey import DrawnNode, Fault, Survey, survey
from tsbaseline.project.editing.document import Document
from tsbaseline.project.editing.drafts import sections_of
from tsbaseline.project.editing.masks import as_json, masked
from tsbaseline.project.pipeline_designs import edited, refusals
from tsbaseline.server.auth import may_admin
from tsbaseline.server.parameters import Row, Running, json_routes, known, reading_routes
from tsbaseline.service import Service

_MOST_EDITS = 100
_reading, _changing = reading_routes("Pipelines"), json_routes("Pipelines", may_admin)


class Sketch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    toml: str = Field(description="The section, as `GET config/pipelines/NAME` gives it")
    edits: list[Edit] = Field([], max_length=_MOST_EDITS)


class Design(BaseModel):
    toml: str = Field(description="With the edits made")
    values: Row
    nodes: list[DrawnNode]
    edges: list[tuple[str, str]]
    problems: list[Fault]


@_reading.get("/pipelines/design")
def get_design(service: Running, pipeline: str) -> Survey:
    """The nodes, edges, columns and faults of a pipeline that the service has loaded."""
    sections = sections_of(service.written, "pipelines")
    values = masked("pipelines", sections[known("pipeline", pipeline, sections)])
    with service.reading() as store:
        return survey(service.settings, pipeline, values, store, os.environ)


@_changing.post("/pipelines/design")
async def try_design(request: Request, service: Running, sketch: Sketch) -> Design:
    """The same for a text, after `edits`. Nothing is saved, and no source or sink is asked. 400 if it is not TOML."""
    async with request.app.state.reading_slots.one():
        return await run_in_threadpool(_tried, service, sketch)


def _tried(service: Service, sketch: Sketch) -> Design:
    settings = service.settings
    if settings.file is None:
        raise HTTPException(404, "the service was started without a configuration file")
    document = Document.read(settings.file)
    draft = edited(document, sketch.name, sketch.toml, sketch.edits)
    with service.reading() as store:
        found = survey(settings, sketch.name, draft.values, store, os.environ)
    return Design(
        # Text that is being typed is not tidied.
        toml=draft.text if sketch.edits else sketch.toml,
        values=as_json(draft.values),
        nodes=found.nodes,
        edges=found.edges,
        problems=found.problems + refusals(document, draft),
    )


router = APIRouter()
router.include_router(_reading)
router.include_router(_changing)
