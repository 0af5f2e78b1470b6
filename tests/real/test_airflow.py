"""Live events, the REST API and exported tables of one real Airflow 3 must tell the same story."""

import csv
import os
import sqlite3
import time
from contextlib import closing
from datetime import timedelta

import pytest

from tests.real.airflow_site import PASSWORD, USER, airflow_site
from tsbaseline import Project
from tsbaseline.server.listening import listen
from tsbaseline.service import Service

ENVIRONMENT = os.environ.get("TSBASELINE_TEST_AIRFLOW")
pytestmark = pytest.mark.skipif(
    not ENVIRONMENT, reason="TSBASELINE_TEST_AIRFLOW names no environment with Airflow 3 and its OpenLineage provider"
)

RUNS = "SELECT task, shard, attempt, status, business_time, run_id, kind FROM task_runs ORDER BY ALL"
EDGES = "SELECT DISTINCT task, upstream FROM dependencies WHERE upstream NOTNULL ORDER BY ALL"
TIMES = "SELECT task, shard, attempt, started_at, ended_at FROM task_runs ORDER BY ALL"
TOKEN = "token-of-this-test"
# Only so that there are weights before Airflow starts.
CONFIG = '[baselines.orders]\ntasks = ["shop.extract", "report.render"]\ncommit = "23:59"\npriority = 5\n'


def in_memory():
    return Project({"store": {"url": "duckdb:///:memory:"}})


def wait_for(condition, what):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(1)


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What each way of reading gave. Airflow has stopped by the time that this returns."""
    folder, seen = tmp_path_factory.mktemp("airflow"), {}
    (folder / "tsbaseline.toml").write_text(f'{CONFIG}[server]\ntoken = "{TOKEN}"\n')

    def keep(name, project):
        seen[name] = {query: project.sql(query).rows() for query in (RUNS, EDGES, TIMES)}

    with (
        pytest.MonkeyPatch.context() as patch,
        Service(folder / "tsbaseline.toml") as service,
        listen(service, "127.0.0.1", 0) as place,
        in_memory() as imported,
    ):
        patch.setenv("TSBASELINE_AIRFLOW_USERNAME", USER)
        patch.setenv("TSBASELINE_AIRFLOW_PASSWORD", PASSWORD)
        live = service.project
        service.settle()
        seen["weights"] = dict(live.sql("SELECT task, weight FROM task_priority").rows())
        with airflow_site(ENVIRONMENT, folder / "home", place.url, TOKEN) as url:
            failed = "FROM task_runs WHERE (task, status) IN (('shop', 'failed'), ('report', 'failed'))"
            done = "FROM task_runs WHERE task IN ('shop', 'report') AND status = 'success'"
            wait_for(lambda: live.sql(done).height == 2 or live.sql(failed).height, f"both DAGs in {folder}")
            assert live.sql(failed).is_empty(), f"a DAG failed; the logs are in {folder / 'home'}"
            keep("live", live)
            imported.import_airflow(url)
            keep("imported", imported)
            seen["again"] = imported.import_airflow(url)
            live.import_airflow(url)
            keep("both", live)
    with closing(sqlite3.connect(folder / "home" / "airflow.db")) as database, in_memory() as exported:
        seen["applied"] = database.execute(
            "SELECT dag_id || '.' || task_id, priority_weight FROM task_instance"
        ).fetchall()
        for table in ("task_instance", "dag_run"):
            rows = database.execute(f"SELECT * FROM {table}")
            with (folder / f"{table}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([[column[0] for column in rows.description], *rows])
            exported.ingest(folder / f"{table}.csv")
        keep("exported", exported)
    return seen


def test_the_import_has_every_try_shard_and_edge(seen):
    assert [run[:4] for run in seen["imported"][RUNS]] == [
        ("report", None, 1, "success"),
        ("report.end", None, 1, "success"),
        ("report.render", "0", 1, "success"),
        ("report.render", "1", 1, "failed"),
        ("report.render", "1", 2, "success"),
        ("shop", None, 1, "success"),
        ("shop.choose", None, 1, "success"),
        ("shop.extract", None, 1, "failed"),
        ("shop.extract", None, 2, "success"),
        ("shop.full", None, 1, "skipped"),
        ("shop.publish", None, 1, "success"),
        ("shop.quick", None, 1, "success"),
        ("shop.wait", None, 1, "success"),
    ]
    assert seen["imported"][EDGES] == [
        ("report.end", "report.render"),
        ("report.render", "shop.publish"),
        ("shop.choose", "shop.extract"),
        ("shop.choose", "shop.wait"),
        ("shop.full", "shop.choose"),
        ("shop.publish", "shop.full"),
        ("shop.publish", "shop.quick"),
        ("shop.quick", "shop.choose"),
    ]
    assert (seen["again"].changed, seen["again"].edges_changed) == (0, 0)


@pytest.mark.parametrize("way", ["live", "both"])
@pytest.mark.parametrize("query", [RUNS, EDGES], ids=["runs", "edges"])
def test_live_events_give_the_same(seen, way, query):
    assert seen[way][query] == seen["imported"][query]


def test_exported_tables_give_the_same_runs(seen):
    assert seen["exported"][RUNS] == seen["imported"][RUNS]


@pytest.mark.parametrize("way", ["live", "imported", "both"])
def test_the_sensor_runs_from_its_first_poke(seen, way):
    started, ended = next(run[3:] for run in seen[way][TIMES] if run[0] == "shop.wait")
    # Its pokes are 15 seconds apart, and Airflow's own start is that of the last.
    assert ended - started > timedelta(seconds=14)


def test_weights_reach_task_instances(seen):
    applied, served = dict(seen["applied"]), seen["weights"]
    assert applied["shop.quick"] == 2
    for task in ("shop.extract", "report.render"):
        # Slack moves with the clock, within the million that each step of priority is worth.
        assert applied[task] // 1_000_000 == served[task] // 1_000_000 == 5
