"""Post Airflow's lineage events to a `serve` process, one a request, at a fixed rate.

python -m benchmarks.lineage [--rate N] [--seconds N]

An answer's time counts from when its event was due, so a service that falls behind cannot hide it.
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import uvloop

from benchmarks.intake import usage
from benchmarks.serving import served
from tsbaseline import Project

DAGS, TASKS, CONNECTIONS = 200, 25, 500
# A task's events from Airflow 3 have about 5,000 bytes, most of them attributes of the DAG and the operator.
EVENT_BYTES = 5000
ORIGIN = {"_producer": "benchmarks.lineage", "_schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json"}
ATTRIBUTES = {f"attribute_{number}": [None, False, "default", 300.0][number % 4] for number in range(70)}


def dag_run(dag: str, due: datetime) -> Iterator[dict]:
    """A chain of tasks, each of which reads the last one's table, and then a task that emits nothing."""
    names, own = [f"task_{number}" for number in range(TASKS)], str(uuid4())
    run = {"run_id": f"scheduled__{due.isoformat()}", "run_type": "scheduled", "logical_date": due.isoformat()}
    facet = {"dag": {"dag_id": dag}, "dagRun": run}

    def event(word: str, name: str, run_id: str, facets: dict, **of_job: dict) -> dict:
        of_job["jobType"] = {"integration": "AIRFLOW", "jobType": "DAG" if name == dag else "TASK", **ORIGIN}
        job = {"namespace": "site", "name": name, "facets": of_job}
        return {"eventType": word, "eventTime": "NOW", "run": {"runId": run_id, "facets": facets}, "job": job}

    def table(number: int) -> list[dict]:
        schema = {"fields": [{"name": f"column_{each}", "type": "VARCHAR"} for each in range(8)], **ORIGIN}
        return [{"namespace": "postgres://db:5432", "name": f"{dag}.table_{number}", "facets": {"schema": schema}}]

    below = dict(zip(names, [*names[1:], "end"], strict=True))
    tasks = {name: {"downstream_task_ids": [below[name]]} for name in names} | {"end": {"emits_ol_events": False}}
    yield event("START", dag, own, {"airflowDagRun": facet}, airflow={"tasks": tasks})
    for number, name in enumerate(names):
        task = {"task_id": name, "retries": 1, "downstream_task_ids": repr([below[name]]), **ATTRIBUTES}
        instance = {"try_number": 1, "log_url": f"http://airflow:8080/dags/{dag}/runs/{run['run_id']}/tasks/{name}"}
        parent = {"run": {"runId": own}, "job": {"namespace": "site", "name": dag}, **ORIGIN}
        facets, run_id = {"airflow": facet | {"task": task, "taskInstance": instance}, "parent": parent}, str(uuid4())
        yield event("START", f"{dag}.{name}", run_id, facets)
        yield event("COMPLETE", f"{dag}.{name}", run_id, facets) | {
            "inputs": table(number),
            "outputs": table(number + 1),
        }
    states = {"tasksState": dict.fromkeys(tasks, "success")}
    yield event("COMPLETE", dag, own, {"airflowDagRun": facet, "airflowState": states})


def bodies() -> Iterator[bytes]:
    """All DAGs run side by side, again and again. In the first round every event is news for the graph too."""
    first = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    for number in count():
        for events in zip(
            *(dag_run(f"dag_{dag}", first + timedelta(minutes=number)) for dag in range(DAGS)), strict=True
        ):
            for event in events:
                event["job"]["facets"]["sourceCode"] = {"sourceCode": "x" * (EVENT_BYTES - len(json.dumps(event)))}
                yield json.dumps(event).encode()


async def send(service: dict, events: list[bytes], rate: int) -> tuple[list[float], Counter[int]]:
    url, waits, statuses, numbered = urlsplit(service["url"]), list[float](), Counter[int](), enumerate(events)
    head = f"POST /api/v1/lineage HTTP/1.1\r\nHost: {url.netloc}\r\nAuthorization: Bearer {service['token']}\r\n"

    async def client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        for number, event in numbered:
            due = began + number / rate
            await asyncio.sleep(due - time.perf_counter())
            body = event.replace(b"NOW", datetime.now(UTC).isoformat().encode(), 1)
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            headers = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", headers)[0]))
            waits.append(time.perf_counter() - due)
            statuses[int(headers[9:12])] += 1
        writer.close()

    connections = [await asyncio.open_connection(url.hostname, url.port) for _ in range(min(CONNECTIONS, rate))]
    began = time.perf_counter()
    await asyncio.gather(*(client(*connection) for connection in connections))
    return sorted(waits), statuses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=1000, help="events a second")
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    events = list(islice(bodies(), options.rate * options.seconds))
    with tempfile.TemporaryDirectory() as name:
        file = Path(name) / "tsbaseline.toml"
        file.touch()
        with served(file.parent) as service:
            (cpu_before, _), began = usage(service), time.perf_counter()
            waits, statuses = uvloop.run(send(service, events, options.rate))
            seconds, (cpu, megabytes) = time.perf_counter() - began, usage(service)
        with Project(file) as project:
            ended = project.sql(
                "SELECT count(*) FROM task_runs WHERE status = 'success' AND task NOT LIKE '%.end'"
            ).item()
    size = sum(map(len, events)) // len(events)
    sent = sum(b'"COMPLETE"' in event for event in events)
    times = ", ".join(
        f"{label} {waits[int((len(waits) - 1) * share)] * 1000:.0f} ms"
        for label, share in (("median", 0.5), ("p99", 0.99), ("longest", 1))
    )
    print(f"{len(events):,} events of {size:,} bytes: {len(events) / seconds:,.0f} a second")
    print(f"answers: {times}; statuses {dict(statuses)}; {ended:,} of {sent:,} endings stored")
    print(f"service: {(cpu - cpu_before) / len(events) * 1000:.2f} ms of CPU an event, {megabytes} MB")


if __name__ == "__main__":
    main()
