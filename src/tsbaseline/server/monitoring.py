"""The service's own state: health, Prometheus metrics, and who the caller is."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, get_args

from fastapi import APIRouter, Depends, Response
from fastapi.responses import PlainTextResponse
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import generate_latest
from pydantic import BaseModel, Field

from tsbaseline.config.server import Scope
from tsbaseline.pipelines.running.parcels import Figures
from tsbaseline.schedule.instants import to_datetime
from tsbaseline.server.auth import Caller, any_caller, may_read
from tsbaseline.server.deadlines import Status
from tsbaseline.server.parameters import API, Row, Running, fetched, reading_routes
from tsbaseline.server.pipelines import pipeline_metrics
from tsbaseline.service.health import Health
from tsbaseline.tracking.overview import overview_query

router = APIRouter(tags=["Service"])
_scrapes = reading_routes("Service", prefix="")
_BAD_CONFIGURATION = f"the configuration file was refused, and the one before it still runs; {API}/health says why"


class Liveness(BaseModel):
    ok: bool = Field(description="Whether there is no problem at all")
    evaluating: bool = Field(description="Whether the engine keeps up; if not, the status is 503")
    evaluated_until: datetime | None
    lag_s: float
    config_error: str | None


@router.get("/healthz", responses={503: {"model": Liveness, "description": "The engine does not keep up"}})
async def liveness(service: Running, response: Response) -> Liveness:
    """Needs no token, and so quotes no name, path or error text."""
    health = service.health()
    response.status_code = 200 if health.evaluating else 503
    return Liveness.model_validate(vars(health) | {"config_error": health.config_error and _BAD_CONFIGURATION})


@router.get(f"{API}/health", dependencies=[Depends(may_read)])
async def get_health(service: Running) -> Health:
    """The same, with each problem spelled out."""
    return service.health()


class Visit(BaseModel):
    name: str
    scope: Scope
    timezone: str = Field(description="The configured one")
    now: datetime = Field(description="By the service's clock")


@router.get(f"{API}/whoami")
async def whoami(caller: Annotated[Caller, Depends(any_caller)], service: Running) -> Visit:
    """The name and scope of the token, and the service's time."""
    settings = service.settings
    now = to_datetime(service.now(), settings.zone)
    return Visit(name=caller.name, scope=caller.scope, timezone=settings.timezone, now=now)


@dataclass(frozen=True)
class _Metrics:
    health: Health
    instances: list[Row]
    pipelines: list[Figures]

    def collect(self) -> Iterator[Metric]:
        yield from self._of_baselines()
        yield from pipeline_metrics(self.pipelines)
        health = self.health
        reached = health.evaluated_until.timestamp() if health.evaluated_until else None
        for name, meaning, value in (
            ("engine_lag_seconds", "How long the oldest work has waited", health.lag_s),
            ("evaluated_until_timestamp_seconds", "How far the engine has come", reached),
            ("healthy", "1 if the service has no problem", health.ok),
            ("config_error", "1 if the configuration file was refused", bool(health.config_error)),
        ):
            yield GaugeMetricFamily(f"tsbaseline_{name}", meaning, value=value)
        yield CounterMetricFamily("tsbaseline_engine_steps", "Steps of the engine", value=health.steps)
        yield CounterMetricFamily("tsbaseline_engine_errors", "Steps that failed", value=health.step_errors)
        failures = CounterMetricFamily("tsbaseline_delivery_failures", "Failed attempts to send", labels=["channel"])
        for channel, count in health.channel_failures.items():
            failures.add_metric([channel], count)
        yield failures

    def _of_baselines(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"tsbaseline_baseline_{name}", meaning, labels=["baseline", *labels])

        status = gauge("status", "1 for the status of the worst open instance", "status")
        values = {
            "slack_s": gauge("slack_seconds", "Its commit time less its estimated finish"),
            "estimated_finish": gauge("estimated_finish_timestamp_seconds", "Its estimated finish"),
            "finish_p90": gauge("finish_p90_timestamp_seconds", "When it is 90% likely to have finished"),
            "miss_probability": gauge("miss_probability", "Its chance of finishing after the commit time"),
            "commit_at": gauge("commit_timestamp_seconds", "Its commit time"),
        }
        # They come worst first, and yesterday's open breach must not hide behind today's safe instance.
        for name, row in {row["baseline"]: row for row in reversed(self.instances)}.items():
            for each in get_args(Status):
                status.add_metric([name, each], each == row["status"])
            for column, family in values.items():
                if (value := row[column]) is not None:
                    family.add_metric([name], value.timestamp() if isinstance(value, datetime) else value)
        yield from (status, *values.values())


@_scrapes.get("/metrics", response_class=PlainTextResponse)
def get_metrics(service: Running) -> Response:
    """Prometheus metrics."""
    settings = service.settings
    with service.reading() as store:
        instances = fetched(store, overview_query(store, settings.baselines, service.now()))
    text = generate_latest(_Metrics(service.health(), instances, service.pipeline_figures()))
    return Response(text, media_type="text/plain; version=0.0.4")


router.include_router(_scrapes)
