import gzip
import json
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from tests.integrations.lineage.senders import event, ran
from tsbaseline import Project
from tsbaseline.errors import InputError, StoreError
from tsbaseline.service import intake_events

RUN = ran("job", "05:00", "05:59", day=2)


def stored(served, columns="task, status"):
    with served.service.reading() as store:
        return store.frame(f"SELECT {columns} FROM task_runs ORDER BY ALL").rows()


def test_the_official_client_with_gzip_a_key_and_a_retry(served, monkeypatch):
    from openlineage.client import OpenLineageClient
    from openlineage.client.event_v2 import Job, Run, RunEvent, RunState
    from openlineage.client.transport.http import HttpConfig, HttpTransport
    from requests import HTTPError

    def client(key):
        config = {"url": served.url, "compression": "gzip", "auth": {"type": "api_key", "apiKey": key}}
        retry = HttpConfig(served.url).retry | {"respect_retry_after_header": False}
        return OpenLineageClient(transport=HttpTransport(HttpConfig.from_dict(config | {"retry": retry})))

    def sent(state, at):
        return RunEvent(
            eventType=state, eventTime=f"2026-03-02T{at}Z", run=run, job=Job("site", "job"), producer="test"
        )

    def failing_once(*arguments):
        monkeypatch.setattr(intake_events, "store_events", real)
        raise StoreError("the disk is full")

    run, real = Run(str(uuid4())), intake_events.store_events
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with pytest.raises(HTTPError, match="401"):
        client("wrong").emit(sent(RunState.START, "05:00"))
    monkeypatch.setattr(intake_events, "store_events", failing_once)
    client(served.token).emit(sent(RunState.START, "05:00"))
    assert stored(served) == [("job", "running")]
    client(served.token).emit(sent(RunState.COMPLETE, "05:59"))
    assert stored(served, "status, epoch(recorded_at)") == [
        ("success", datetime(2026, 3, 2, 6, tzinfo=UTC).timestamp())
    ]


def test_a_bad_event_fails_alone(served, monkeypatch):
    def choking(store, settings, events, now):
        if any(each.job[1] == "odd" for each in events):
            raise ValueError("no such thing")
        return real(store, settings, events, now)

    real, post = intake_events.store_events, served.client.post
    monkeypatch.setattr(intake_events, "store_events", choking)
    answer = post("/api/v1/lineage/batch", json=[7, RUN[0], event("START", "odd", "01:00"), RUN[1]]).json()
    assert answer["summary"] == {"received": 4, "successful": 2, "failed": 2, "retriable": 0, "non_retriable": 2}
    assert [(each["index"], each["reason"]) for each in answer["failed_events"]] == [
        (0, "an event is a JSON object, not 7"),
        (2, "cannot store the event: no such thing"),
    ]
    assert stored(served) == [("job", "success")]
    assert [post("/api/v1/lineage/batch", json=body).status_code for body in (RUN, [], RUN[0])] == [204, 204, 400]
    bodies = json.dumps(RUN[0] | {"new": float("nan")}), "{", "[" * 100_000, json.dumps(RUN), "{}"
    assert [post("/api/v1/lineage", content=body).status_code for body in bodies] == [200, 400, 400, 400, 400]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "tsbaseline.toml").write_text('store.url = "duckdb:///:memory:"')
    with Project(tmp_path / "tsbaseline.toml") as project:
        yield project


LINES = "\n".join(map(json.dumps, RUN)) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        gzip.compress(b"\n" + LINES.encode()),
        json.dumps(RUN, indent=1).encode(),
        json.dumps(RUN[1], indent=0).encode(),
        RUN,
    ],
    ids=["lines", "gzip", "array", "one", "dicts"],
)
def test_events_are_known_by_their_content(project, tmp_path, content):
    if content is not RUN:
        (tmp_path / "given").write_bytes(content)
    assert project.ingest(RUN if content is RUN else tmp_path / "given").changed == 1
    assert project.sql("SELECT task, status, recorded_at FROM task_runs").rows() == [("job", "success", None)]


def test_a_bad_line_refuses_the_file_or_is_set_aside(project, tmp_path):
    file, rows = tmp_path / "events.jsonl", tmp_path / "runs.csv"
    file.write_text(LINES + '{"eventTime": "soon"}\n{"cut')
    rows.write_text("task,business_time\na,2026-03-01\n")
    with pytest.raises(InputError, match=r"line 3: eventTime is 'soon'.*\n.*line 4: not JSON"):
        project.ingest(file)
    with pytest.raises(InputError, match="separate calls"):
        project.ingest(file, rows)
    assert project.sql("FROM task_runs").is_empty()
    result = project.ingest(file, skip_bad=True)
    assert (result.read, result.changed, result.rejected) == (4, 1, 2)
    assert result.rejects_file.read_text() == '{"eventTime": "soon"}\n{"cut\n'


def test_every_public_file_loads(project, public_data):
    files = sorted((public_data / "openlineage").rglob("*.json*"))
    assert {file.stem: project.ingest(file).changed for file in files} == {
        "airflow_provider_1.14": 16,
        "event_dataset_event": 0,
        "event_job_event": 0,
        "event_required_nanoseconds": 0,
        "event_required_no_timezone": 0,
        "null_nominal_end_time": 1,
        "rentgen_dbt": 2,
        "spark_1.19": 1,
    }
    assert ("BQ.copy", "BQ.upload") in project.sql("SELECT task, upstream FROM dependencies").rows()
    assert project.ingest(files).changed == 0
    with pytest.raises(InputError, match="LICENSE"):
        project.ingest(public_data / "openlineage" / "LICENSE")


def test_a_comment_is_a_bad_line_like_any_other(project, tmp_path):
    file = tmp_path / "events.jsonl"
    file.write_text("# Monday's events\n" + LINES)
    with pytest.raises(InputError, match=r"events\.jsonl, line 1: not JSON"):
        project.ingest(file)
    assert project.ingest(file, skip_bad=True).changed == 1


def test_a_long_list_of_events_may_stand_on_one_line(project, tmp_path):
    (tmp_path / "events.json").write_text(json.dumps({"events": RUN, "about": "x" * (2 << 20)}))
    assert project.ingest(tmp_path / "events.json").changed == 1
