import json
import random
from datetime import date
from itertools import count

import pytest

from tests.integrations.dbt_targets import EXPOSURE, FAILED, GOOD, ORDERS, PARENTS, REVENUE, SEED, TEST, write_target
from tsbaseline import Project
from tsbaseline.errors import InputError
from tsbaseline.integrations.dbt import terms
from tsbaseline.integrations.dbt.graph import NodeGraph
from tsbaseline.integrations.dbt.reading import read_target
from tsbaseline.tracking.graphs import Graphs

BASELINE = {"revenue": {"tasks": [REVENUE], "commit": "06:00"}}


@pytest.fixture
def project(store_url):
    url = "duckdb:///:memory:" if store_url.startswith("duckdb") else store_url
    with Project({"timezone": "Europe/Berlin", "store": {"url": url}, "baselines": BASELINE}) as project:
        yield project


@pytest.fixture
def target(tmp_path):
    numbers = count()
    return lambda *args, **options: write_target(tmp_path / str(next(numbers)), *args, **options)


def edges(project):
    with project.reading() as store:
        graph = Graphs(store, []).at(1 << 60)
    return set(zip(graph.names.gather(graph.edge_task), graph.names.gather(graph.edge_upstream), strict=True))


def runs(project, columns, task=REVENUE):
    return project.sql(f"SELECT {columns} FROM task_runs WHERE task = '{task}' ORDER BY ended_at").rows()


def edit(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def test_a_build_gives_runs_a_bridged_graph_and_datasets_once(project, target):
    folder = target()
    assert project.import_dbt(folder).invocations[0].changed == 4
    assert runs(project, "business_date, kind, minute(started_at), minute(ended_at)") == [
        (date(2026, 3, 1), "scheduled", 30, 40)
    ]
    assert edges(project) == {(ORDERS, SEED), (TEST, ORDERS), (REVENUE, ORDERS), (REVENUE, TEST)}
    assert set(project.sql(f"SELECT dataset, field, access FROM datasets WHERE task = '{REVENUE}'").rows()) == {
        ("db.main.revenue", None, "writes"),
        ("db.main.revenue", "amount", "writes"),
        ("db.main.payments", None, "reads"),
        (EXPOSURE, None, "writes"),
    }
    again = project.import_dbt(folder)
    assert (again.invocations[0].changed, again.notes) == (0, [])


def test_tests_gate_only_a_scheduled_build(project, target):
    project.import_dbt(target())
    project.import_dbt(target({REVENUE: "success"}, "2026-03-01T12:00", which="run"), kind="manual")
    assert (REVENUE, TEST) in edges(project)
    project.import_dbt(target({ORDERS: "success", REVENUE: "success"}, "2026-03-02T02:00", which="run"))
    assert (REVENUE, TEST) not in edges(project)


def test_a_selection_waits_only_for_nodes_that_some_job_runs(project, target):
    project.import_dbt(target({SEED: "success"}, "2026-02-20T01:00", which="seed"))
    project.import_dbt(target({REVENUE: "success"}, "2026-03-01T01:00", which="run"))
    assert edges(project) == set()
    project.import_dbt(target({ORDERS: "success"}, "2026-03-01T02:00", which="run"))
    assert edges(project) == {(REVENUE, ORDERS)}


def test_a_skip_is_no_finish_until_a_retry_after_midnight(project, target):
    failed = target(FAILED, "2026-03-01T22:00")
    retry = target({TEST: "pass", REVENUE: "success"}, "2026-03-02T01:00", invocation_command="dbt retry")
    project.import_dbt(failed)
    project.run("2026-03-02T00:30")
    outcome = "SELECT finished_at FROM baseline_status WHERE day(business_time) = 1 ORDER BY ts DESC LIMIT 1"
    assert project.sql(outcome).item() is None
    assert [each.changed for each in project.import_dbt(retry, failed, retry).invocations] == [0, 2, 0]
    assert runs(project, "day(business_date), run_id, attempt, status") == [
        (1, "id 2026-03-01T22:00", 1, "cancelled"),
        (1, "id 2026-03-01T22:00", 2, "success"),
    ]
    project.run("2026-03-02T03:00")
    assert project.sql(outcome).item().minute == 20


def test_a_retry_alone_says_so_and_a_model_named_retry_is_none(project, target):
    assert "was not imported" in project.import_dbt(target(invocation_command="dbt --debug retry")).notes[0]
    assert not read_target(target(invocation_command="dbt build --select retry")).is_retry


def test_a_full_refresh_does_not_train(project, target):
    project.import_dbt(target(), target(start="2026-03-02T02:00", minutes=45, full_refresh=True))
    assert runs(project, "kind") == [("scheduled",), ("manual",)]
    project.run("2026-03-03T00:30")
    assert f"{project.status('2026-03-03T00:30')['estimated_finish'][0]:%d %H:%M}" == "03 03:40"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ("2026-03-02 00:00", True)),
        ({"business_time": "2026-02-28"}, ("2026-02-28 00:00", True)),
        ({"business_time": "2026-03-01T20:00Z"}, ("2026-03-01 21:00", False)),
        ({"schedule": "15 * * * *"}, ("2026-03-02 00:15", False)),
    ],
)
def test_business_times(project, target, options, expected):
    project.import_dbt(target(start="2026-03-01T23:30"), **options)
    assert runs(project, "strftime(business_time, '%Y-%m-%d %H:%M'), business_date IS NOT NULL") == [expected]


def test_results_left_over_from_yesterday_cannot_pass_for_today(project, target):
    folder = target()
    project.import_dbt(folder, business_time="2026-02-28")
    with pytest.raises(InputError, match="stored already for the business time 2026-02-28"):
        project.import_dbt(folder, business_time="2026-03-01")
    project.import_dbt(folder)
    assert runs(project, "day(business_date)") == [(28,)]


def test_a_second_run_in_a_day_points_to_the_schedule(project, target):
    assert "--schedule" in project.import_dbt(target(), target(start="2026-03-01T05:00")).notes[0]


def test_a_cycle_in_one_folder_loads_none(project, target):
    with pytest.raises(InputError, match="has a cycle"):
        project.import_dbt(target(), target(start="2026-03-02T02:00", parents=PARENTS | {SEED: [REVENUE]}))
    assert runs(project, "status") == []


def test_statuses(target):
    read = read_target(target({SEED: "no-op", ORDERS: "partial success", TEST: "warn", REVENUE: "paused"}))
    assert read.runs["status"].to_list() == ["skipped", "failed", "success", "cancelled"]
    assert "'paused' is not known" in read.notes[0]


def test_a_manifest_of_another_invocation_must_have_what_ran(target):
    folder = target()
    edit(folder / "manifest.json", lambda manifest: manifest["metadata"].update(invocation_id="later"))
    assert "another invocation" in read_target(folder).notes[0]
    edit(folder / "manifest.json", lambda manifest: manifest["nodes"].pop(ORDERS))
    with pytest.raises(InputError, match=f"another invocation and lacks 1 .* '{ORDERS}'"):
        read_target(folder)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda r: r["args"].update(which="compile"), "from `dbt compile`"),
        (lambda r: r["args"].update(empty=True), "--empty"),
        (lambda r: r["args"].update(sample={"start": "2026-01-01"}), "--sample"),
        (lambda r: r.pop("args"), "args.which is missing"),
        (lambda r: r["results"][1].pop("status"), "results.1.status: Field required"),
        (lambda r: r["results"].append(r["results"][0]), "more than one result"),
        (lambda r: r["results"][0]["timing"][1].update(completed_at="2020-01-01T00:00Z"), "before its start"),
        (lambda r: r["metadata"].update(generated_at="0001-01-01T00:00+05:00"), "outside the years"),
    ],
)
def test_refusals_give_the_reason(target, change, reason):
    edit((folder := target(GOOD)) / "run_results.json", change)
    with pytest.raises(InputError, match=reason):
        read_target(folder)


@pytest.mark.parametrize(
    ("content", "reason"), [(b'{"meta', "Invalid JSON"), (b"[" * 9999, "JSON"), (b"\xff", "UTF-8")]
)
def test_broken_files(target, content, reason):
    ((folder := target()) / "manifest.json").write_bytes(content)
    with pytest.raises(InputError, match=f"manifest.json.*{reason}"):
        read_target(folder)


def test_public_artifacts(project, public_data):
    folder = public_data / "dbt"
    result = project.import_dbt(folder / "1.8.9-run", folder / "0.21-errors", folder / "1.7.0-build")
    assert [each.statuses for each in result.invocations] == [
        {"success": 2, "failed": 1, "cancelled": 1},
        {"success": 58},
        {"success": 1},
    ]
    with pytest.raises(InputError, match="from `dbt docs generate`"):
        project.import_dbt(folder / "1.12.0-docs-generate")


def above(parents, node):
    return {each for parent in parents[node] for each in (parent, *above(parents, parent))}


@pytest.mark.parametrize("seed", range(30))
def test_each_model_waits_for_exactly_the_tests_whose_parents_all_lie_above_it(seed):
    draw, models = random.Random(seed), [f"model.p.{number}" for number in range(10)]
    parents = {name: draw.sample(models[:place], min(place, draw.randrange(3))) for place, name in enumerate(models)}
    parents |= {f"test.p.{number}": draw.sample(models, draw.choice((1, 2))) for number in range(8)}
    built = {name for name in parents if draw.random() < 0.8}
    graph = NodeGraph("", parents)
    gates, nearest = graph.gates(built), graph.nearest(built)
    waits = {name: nearest[name] | gates.get(name, set()) for name in built}
    for model in built & set(models):
        upstream = above(parents, model)
        tests = {test for test in filter(terms.is_test, built) if upstream >= set(parents[test])}
        assert above(waits, model) == upstream & built | tests


def test_a_unit_test_runs_before_its_model():
    unit = "unit_test.shop.orders.adds_up"
    graph, built = NodeGraph("", {SEED: [], ORDERS: [SEED], unit: [ORDERS]}), {SEED, ORDERS, unit}
    assert (graph.nearest(built)[unit], graph.gates(built)) == ({SEED}, {ORDERS: {unit}})


@pytest.mark.parametrize(
    ("job_type", "name", "unique_id", "task"),
    [
        ("MODEL", "db.main.shop.orders.build.run", ORDERS, ORDERS),
        ("MODEL", "db.main.shop.orders.build.run", None, ORDERS),
        ("MODEL", "main.shop.orders", None, ORDERS),
        ("MODEL", "db.main.shop.orders.v2", None, f"{ORDERS}.v2"),
        ("MODEL", ORDERS, None, ORDERS),
        ("SNAPSHOT", "db.main.shop.prices.snapshot", None, "snapshot.shop.prices"),
        ("TEST", TEST, None, TEST),
        ("TEST", "db.main.shop.orders.build.test", ORDERS, None),
        ("SQL", f"{ORDERS}.sql.1", ORDERS, None),
    ],
)
def test_lineage_names(job_type, name, unique_id, task):
    facets = {"jobType": {"jobType": job_type}, "dbt_node": unique_id and {"unique_id": unique_id}}
    assert terms.lineage_task({"name": name, "facets": facets}) == task
