"""Pipelines as users run them: tried on a sample, alone, in the service and beside it."""

import json
import threading
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from typer.testing import CliRunner

from tests.project.conftest import serving
from tests.receivers import HttpReceiver
from tests.service.conftest import eventually, rows_of
from tsbaseline import Project
from tsbaseline.cli.commands import app
from tsbaseline.config.loading import load_settings
from tsbaseline.errors import InputError
from tsbaseline.pipelines.modules.console import Console
from tsbaseline.project.presence import running_service
from tsbaseline.schedule.instants import parse_instant, zone_named
from tsbaseline.service import Service
from tsbaseline.service.pipeline_runs import run_pipelines

NOW = parse_instant("2026-03-10T06:10", zone_named("UTC"))
WINDOWS = """
[pipelines.heap]
flow = ["log -> store | full | minute", "minute -> means | printer"]
schema.m = { ts = "timestamp", host = "text", value = "double" }
nodes.log = { type = "file", path = "heap.jsonl", schema = "m" }
nodes.store = { type = "table", table = "heap" }
nodes.full = { type = "alert", when = "value > 900", by = ["host"], notify = ["hook"] }
nodes.minute.type = "aggregate"
nodes.minute.trigger = { kind = "sliding", every = "1m" }
nodes.minute.sql = "SELECT avg(value) AS mean FROM input"
nodes.means = { type = "table", table = "means" }
nodes.printer = { type = "console" }
"""


def copying(name, table=None):
    return f"""
        [pipelines.{name}]
        flow = "log -> store"
        schema.m = {{ ts = "timestamp", value = "double" }}
        nodes.log = {{ type = "file", path = "{name}.jsonl", schema = "m" }}
        nodes.store = {{ type = "table", table = "{table or name}" }}
    """


def append(path, *values, ts="2026-03-10T06:00:01Z"):
    with path.open("a") as file:
        file.writelines(json.dumps({"ts": ts, "host": "a", "value": value}) + "\n" for value in values)


def configured(folder, text, name="tsbaseline.toml"):
    (folder / name).write_text(text)
    return folder / name


def states(service):
    return {each.pipeline: (each.state, each.rows_read) for each in service.pipeline_figures()}


def command(config, *words):
    return CliRunner().invoke(app, ["pipeline", *words, "-c", str(config)], catch_exceptions=False)


def test_a_sample_shows_every_sink_and_stores_and_sends_nothing(tmp_path):
    other = WINDOWS.replace("heap", "other").replace('"means"', '"other_means"')
    with HttpReceiver() as hook:
        config = configured(tmp_path, f'channels.hook.webhook = "{hook.url}"\n{WINDOWS}enabled = false\n{other}')
        append(sample := tmp_path / "sample.jsonl", 100, "lots")
        append(sample, 1000, ts="2026-03-10T06:00:02Z")
        result = json.loads(command(config, "run", "heap", "--sample", str(sample), "--format", "json").stdout)
    sinks = result["sinks"]
    assert [row["value"] for row in sinks["store"]] == [100, 1000]
    assert [row["mean"] for row in sinks["means"] + sinks["printer"]] == [550, 550]
    assert [row["ts"][11:19] for row in sinks["full"]] == ["06:00:02"]
    assert "'lots' is not a number" in result["dead_letters"][0]["reason"]
    assert not hook.requests and sorted(tmp_path.iterdir()) == [sample, config]


@pytest.mark.parametrize(
    ("source", "name", "content", "values"),
    [
        ("bus", "s.csv", "ts,value\n2026-03-10,1\nnever,2\n", [1]),
        ("bus", "s.json", '[{"ts": "2026-03-10", "value": 2}, 7]', [2]),
        ("bus", "s.jsonl", '{"ts": "2026-03-10", "value": 3}\n\n{', [3]),
        ("nn", "reply.json", '{"beans": [{"name": "a:b=c", "Used": 4}]}', [1, 4]),
    ],
)
def test_a_sample_stands_for_any_source(tmp_path, source, name, content, values):
    nodes = {
        "bus": {"type": "kafka_source", "servers": "127.0.0.1:1", "topic": "t", "schema": "m"},
        "nn": {"type": "jmx", "url": "http://127.0.0.1:1/jmx"},
        "out": {"type": "kafka_sink", "servers": "127.0.0.1:1", "topic": "u"},
    }
    pipeline = {"flow": "bus | nn -> out", "schema": {"m": {"ts": "timestamp", "value": "double"}}, "nodes": nodes}
    (tmp_path / name).write_text(content)
    project = Project({"pipelines": {"p": pipeline}, "store": {"url": "duckdb:///:memory:"}})
    result = project.try_pipeline("p", tmp_path / name, source=source)
    assert (result.sinks["out"]["value"].to_list(), result.dead_letters.height) == (values, source == "bus")
    with pytest.raises(InputError, match="no source 'buss'; did you mean 'bus'"):
        project.try_pipeline("p", tmp_path / name, source="buss")


def test_check_names_the_node_and_graph_draws(tmp_path):
    config = configured(tmp_path, copying("good") + copying("bad").replace('schema = "m"', 'schema = "n"'))
    checked = command(config, "check", "--format", "json")
    [fault] = json.loads(checked.stdout)["problems"]
    assert (checked.exit_code, fault["pipeline"], fault["node"], fault["key"]) == (1, "bad", "log", "schema")
    assert command(config, "check", "good").exit_code == 0
    assert "n0 --> n1" in command(config, "graph", "good", "--format", "mermaid").stdout
    assert (
        "kafka_source" in command(config, "modules").stdout and "required" in command(config, "modules", "sql").stdout
    )


def test_a_run_alone_evaluates_and_sends_and_the_next_repeats_nothing(tmp_path, store_url, capsys):
    with HttpReceiver() as hook:
        config = configured(tmp_path, f'channels.hook.webhook = "{hook.url}"\nstore.url = "{store_url}"\n{WINDOWS}')
        append(tmp_path / "heap.jsonl", 100, 1000, ts=(datetime.now(UTC) - timedelta(seconds=61)).isoformat())
        first, second = (run_pipelines(load_settings(config), until_idle=True)[0] for _ in range(2))
    assert (first.error, first.rows_read, second.rows_read) == (None, 3, 0)
    assert [b"heap.full" in request.body for request in hook.requests] == [True]
    assert Project(config).sql("SELECT mean, (SELECT count(*) FROM heap) FROM means").rows() == [(550, 2)]
    assert [json.loads(line)["mean"] for line in capsys.readouterr().out.splitlines()] == [550]


def test_the_service_restarts_only_what_changed_and_one_failure_stops_no_other(tmp_path):
    config = configured(tmp_path, copying("a") + copying("b") + copying("c", "events"))
    for name in "ab":
        append(tmp_path / f"{name}.jsonl", 1, "x")
    with serving(tmp_path, lambda: NOW) as service:
        eventually(lambda: states(service) == {"a": ("running", 2), "b": ("running", 2), "c": ("failing", 0)})
        assert "pipelines.c is failing" in service.health().problems[0]
        place = running_service(service.settings)
        with httpx.Client(base_url=place["url"], headers={"Authorization": f"Bearer {place['token']}"}) as client:
            listed = client.get("/api/v1/pipelines").json()
            assert [(each["state"], each["dead_letters"]) for each in listed] == [*[("running", 1)] * 2, ("failing", 0)]
            assert 'tsbaseline_pipeline_rows_read_total{pipeline="a"} 2.0' in client.get("/metrics").text
            assert all(each["settings"]["type"] == "object" for each in client.get("/api/v1/pipelines/modules").json())
        assert [each["state"] for each in Project(config).pipelines()] == ["running", "running", "failing"]
        assert [fault["node"] for fault in Project(config).check_pipelines()] == ["store"]
        configured(tmp_path, copying("a") + copying("b", "moved"))
        assert service.reload() is None
        eventually(lambda: states(service) == {"a": ("running", 2), "b": ("running", 0)})
        append(tmp_path / "b.jsonl", 2)
        eventually(lambda: states(service)["b"] == ("running", 1))
        assert rows_of(service, "SELECT value FROM moved") == [(2,)] and service.health().ok


def test_a_reader_that_fails_starts_again_while_its_sibling_goes_on(tmp_path, monkeypatch):
    text = copying("a").replace('"log -> store"', '["log -> store", "other -> printer"]')
    text += 'nodes.other = { type = "file", path = "b.jsonl", schema = "m" }\nnodes.printer = { type = "console" }'
    mended, printed = threading.Event(), []

    def send(_, rows):
        if not mended.is_set():
            raise OSError("the pipe is shut")
        printed.extend(rows["value"])

    monkeypatch.setattr(Console, "send", send)
    append(tmp_path / "b.jsonl", 7)
    with Service(configured(tmp_path, text), clock=lambda: NOW) as service:
        eventually(lambda: service.health().problems == ["pipelines.a is failing: other: the pipe is shut"])
        append(tmp_path / "a.jsonl", 1)
        eventually(lambda: states(service) == {"a": ("failing", 1)})
        mended.set()
        eventually(lambda: states(service) == {"a": ("running", 2)})
    assert printed == [7]


def test_a_run_beside_the_service_goes_through_it_and_leaves_it_its_files(tmp_path):
    configured(tmp_path, copying("a"))
    beside = load_settings(configured(tmp_path, copying("a") + copying("b"), "beside.toml"))
    for name in "ab":
        append(tmp_path / f"{name}.jsonl", 1, 2, "x")
    with serving(tmp_path, lambda: NOW) as service:
        eventually(lambda: states(service) == {"a": ("running", 3)})
        figures = run_pipelines(beside, until_idle=True)
        assert [(each.rows_read, each.dead_letters, each.error) for each in figures] == [(0, 0, None), (3, 1, None)]
        assert rows_of(service, "SELECT count(*) FROM (FROM a UNION ALL FROM b)") == [(4,)]


def test_settings_with_pipelines_reach_the_service_whole(tmp_path):
    config = configured(tmp_path, f'channels.hook.webhook = "http://127.0.0.1:1"\n{WINDOWS}')
    with serving(tmp_path, lambda: NOW):
        assert (Project(config).check().problems, Project(config).run().notes) == ([], [])


def test_a_run_writes_to_a_server_that_another_process_evaluates(tmp_path, tdengine_url):
    settings = load_settings(configured(tmp_path, f'store.url = "{tdengine_url}"\n{copying("a")}'))
    append(tmp_path / "a.jsonl", 1, 2)
    stopping = threading.Event()
    with Service(settings, pipelines=()) as service:
        run = threading.Thread(target=run_pipelines, args=[settings], kwargs={"stopping": stopping})
        run.start()
        try:
            eventually(lambda: rows_of(service, "FROM stream_schemas"))
            eventually(lambda: "a" in {each["name"] for each in Project(settings)._stored_tables()})
            eventually(lambda: len(rows_of(service, "FROM a")) == 2)
        finally:
            stopping.set()
            run.join()


def test_a_run_that_is_no_worker_writes_to_a_store_of_workers(tmp_path, tdengine_url):
    Project({"store": {"url": tdengine_url}, "worker": {"name": "one", "baselines": ["*"]}}).run()
    settings = load_settings(configured(tmp_path, f'store.url = "{tdengine_url}"\n{copying("a")}'))
    append(tmp_path / "a.jsonl", 1, 2)
    assert run_pipelines(settings, until_idle=True)[0].error is None
    assert Project(settings).sql("FROM a").height == 2
