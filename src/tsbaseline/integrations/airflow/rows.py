"""The API's DAG runs and task instances as rows of `task_runs`. No I/O."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import polars as pl

from tsbaseline.ingest.times import INSTANT
from tsbaseline.integrations.airflow import terms
from tsbaseline.integrations.airflow.client import Row


class Run(NamedTuple):
    task: str
    business_time: datetime | None
    run_id: str
    kind: str
    status: str | None
    queued_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    shard: str | None = None
    attempt: int = 1
    max_attempts: int | None = None
    log_url: str | None = None


_SCHEMA: dict[str, Any] = (
    dict.fromkeys(Run._fields, pl.String)
    | dict.fromkeys(("business_time", "queued_at", "started_at", "ended_at"), INSTANT)
    | dict.fromkeys(("attempt", "max_attempts"), pl.Int64)
)


def frame_of(runs: list[Run]) -> pl.DataFrame:
    return pl.DataFrame(runs, schema=_SCHEMA, orient="row")


def _progress_of(row: Row) -> tuple[str | None, datetime | None, datetime | None, datetime | None]:
    """The status and three times. Airflow leaves an earlier try's times in place, so the state says which count."""
    queued, started, ended = map(
        terms.moment, (row.get("queued_when") or row.get("queued_at"), row.get("start_date"), row.get("end_date"))
    )
    state = row.get("state")
    status = terms.status(state)
    if status is None:
        # An unknown state, such as one more kind of waiting, must not pass for an outcome.
        status = ("running" if started else "queued") if state else "cleared"
    if status == "queued":
        return status, None if state == "scheduled" else queued, None, None
    if status == "running":
        ended = None
    if started and ended and ended < started:
        started = ended
    return status, None if queued and started and queued > started else queued, started, ended


def dag_run_row(run: Row) -> Run:
    kind = terms.kind(run.get("run_type"))
    return Run(run["dag_id"], terms.business_time(run), run["dag_run_id"], kind, *_progress_of(run))


def task_rows(instance: Row, tries: list[Row], of: Run, url: str, version: int) -> Iterator[Run]:
    """The earlier tries, then the present one. `of` is their DAG run."""
    number = terms.attempt(instance.get("try_number"))
    earlier = [each for each in tries if 0 < (each.get("try_number") or 0) < number]
    # From 3.4 a failure or a clear makes the next try's row at once, which may carry the last one's times.
    started = instance.get("start_date")
    is_ahead = bool(earlier) and (not started or any(each.get("start_date") == started for each in earlier))
    state, present = instance.get("state"), [instance]
    is_untouched = not (state or instance.get("try_number") or instance.get("end_date"))
    if is_untouched or (is_ahead and state == "up_for_retry"):
        present = []
    elif is_ahead and not state:
        present = [instance | {"start_date": None, "end_date": None, "queued_when": None}]
    shard = terms.shard(instance.get("map_index"))
    for each in (*earlier, *present):
        status, *times = _progress_of(each)
        attempt = terms.attempt(each.get("try_number"))
        yield Run(
            terms.task_name(instance["dag_id"], instance["task_id"]),
            of.business_time,
            of.run_id,
            of.kind,
            # A mapped task that expanded to fewer shards than before does not wait for the rest.
            "skipped" if shard and each.get("state") == "removed" else status,
            times[0],
            times[1],
            times[2],
            shard,
            attempt,
            terms.max_attempts(each.get("max_tries")),
            _log_url(instance, attempt, of, url, version),
        )


def _log_url(instance: Row, attempt: int, of: Run, url: str, version: int) -> str:
    dag_id, task_id, index = instance["dag_id"], instance["task_id"], instance.get("map_index", -1)
    if version == 2:
        date = of.business_time and of.business_time.isoformat()
        return f"{url}/log?" + urlencode(
            {"dag_id": dag_id, "task_id": task_id, "execution_date": date, "map_index": index}
        )
    page = f"{url}/dags/{quote(dag_id)}/runs/{quote(of.run_id, safe='')}/tasks/{quote(task_id)}"
    mapped = f"/mapped/{index}" if terms.shard(index) else ""
    return f"{page}{mapped}?{urlencode(region_of(instance) | {'try_number': attempt})}"


def region_of(instance: Row) -> Row:
    """From 3.4, what tells apart the instances of a task in a loop."""
    return {key: instance[key] for key in ("region_id", "region_index") if instance.get(key) is not None}
