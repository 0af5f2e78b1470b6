"""Pipelines: how they are doing, and the modules that they can be made of."""

from collections.abc import Iterator
from typing import Literal

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from pydantic import BaseModel, Field

from tsbaseline.pipelines.registry import Description, describe_modules
from tsbaseline.pipelines.running.parcels import Figures
from tsbaseline.pipelines.running.records import overview
from tsbaseline.server.parameters import Paged, Row, Running, matching, page_of, reading_routes, row_model
from tsbaseline.store import Range
from tsbaseline.store.tables import DEAD_LETTERS

router = reading_routes("Pipelines")


class PipelineState(BaseModel):
    pipeline: str
    state: Literal["running", "failing", "waiting", "stopped", "disabled"]
    processes: list[str] = Field(description="The host and process id of each that runs it")
    rows_read: int = Field(description="Since each of those started it")
    rows_per_s: float
    lag: int | None = Field(description="What its sources have yet to read; null if none knows")
    dead_letters: int
    error: str | None
    description: str | None


@router.get("/pipelines")
def list_pipelines(service: Running) -> list[PipelineState]:
    """Every configured pipeline, over all the processes that run it."""
    with service.reading() as store:
        rows = overview(store, service.settings, service.now(), service.pipeline_figures())
    return [PipelineState(**row) for row in rows]


@router.get("/pipelines/modules")
def list_modules() -> list[Description]:
    """Each installed source, step and sink, with the JSON schema of its settings."""
    return describe_modules()


@router.get("/pipelines/dead-letters", response_model=page_of(row_model("DeadLetter", DEAD_LETTERS)))
def list_dead_letters(service: Running, page: Paged, pipeline: str | None = None) -> Row:
    """The messages and rows that were set aside, newest first."""
    with service.reading() as store:
        rows = store.scan(DEAD_LETTERS.name, Range("ts", page.since, page.at + 1), columns=list(DEAD_LETTERS.columns))
        return page.of_query(
            store, f"FROM {rows} WHERE {matching(pipeline=pipeline)} ORDER BY ts DESC, pipeline, source, origin"
        )


def pipeline_metrics(figures: list[Figures]) -> Iterator[Metric]:
    """Of this process alone, so that they add up over several."""
    for kind, name, meaning, field in (
        (CounterMetricFamily, "rows_read", "Rows and messages read", "rows_read"),
        (CounterMetricFamily, "dead_letters", "Those that were set aside", "dead_letters"),
        (GaugeMetricFamily, "lag", "What its sources have yet to read", "lag"),
        (GaugeMetricFamily, "failing", "1 while a part of it is failing", None),
    ):
        family = kind(f"tsbaseline_pipeline_{name}", meaning, labels=["pipeline"])
        for each in figures:
            if (value := getattr(each, field) if field else each.error is not None) is not None:
                family.add_metric([each.pipeline], value)
        if figures:
            yield family
