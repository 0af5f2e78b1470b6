"""The real dbt on DuckDB. TSBASELINE_TEST_DBT names an environment with dbt-duckdb and openlineage-dbt."""

import os
import time
from contextlib import ExitStack

import pytest

from tests.integrations.test_dbt import edges
from tests.real.dbt_project import Dbt
from tests.server.conftest import serve_in
from tsbaseline import Project
from tsbaseline.errors import InputError
from tsbaseline.schedule.instants import to_datetime

ENVIRONMENT = os.environ.get("TSBASELINE_TEST_DBT")
pytestmark = pytest.mark.skipif(not ENVIRONMENT, reason="TSBASELINE_TEST_DBT names no environment with dbt")

SEED, TEST = "seed.shop.raw_orders", "test.shop.orders_are_sound"
ORDERS, PAYMENTS, REVENUE, CUSTOMERS = (f"model.shop.{name}" for name in ("orders", "payments", "revenue", "customers"))
READS = {(ORDERS, SEED), (TEST, ORDERS), (CUSTOMERS, ORDERS), (REVENUE, ORDERS), (REVENUE, PAYMENTS)}
PAID, COMMAND = "model.shop.paid", "dbt-run-shop"
GATES = {(CUSTOMERS, TEST), (REVENUE, TEST)}
RUNS = "SELECT task, business_time, run_id, attempt, status, kind FROM task_runs"


def bridged(pairs):
    through = {(task, above) for task, paid in pairs for also, above in pairs if paid == also == PAID}
    return {pair for pair in pairs if PAID not in pair and COMMAND not in pair} | through


@pytest.fixture
def dbt(tmp_path):
    return Dbt(ENVIRONMENT, tmp_path / "shop")


def test_a_failed_build_its_retry_and_what_is_no_run(dbt, tmp_path):
    file = tmp_path / "tsbaseline.toml"
    project = Project.init(file)
    dbt("build", code=1, BAD_ORDERS="true")
    assert project.import_dbt(dbt.target).invocations[0].statuses == {"success": 3, "cancelled": 2, "failed": 1}
    dbt("retry")
    assert [project.import_dbt(dbt.target).invocations[0].changed for _ in range(2)] == [3, 0]
    second = project.sql("SELECT task FROM task_runs WHERE attempt = 2 AND status = 'success'")
    assert set(second["task"]) == {TEST, REVENUE, CUSTOMERS}
    assert edges(project) == READS | GATES
    assert [each.tasks for each in project.propose().baselines] == [[CUSTOMERS, REVENUE]]

    file.write_text('[baselines.board]\ndatasets = ["exposure.shop.board"]\nschedule = "on_run"\nwithin = "2d"')
    project = Project(file)
    project.run()
    assert project.sql("SELECT max(finished_at) FROM baseline_status").item() == (
        project.sql(f"SELECT max(ended_at) FROM task_runs WHERE task = '{REVENUE}'").item()
    )

    dbt("run", "--select", "revenue", "--full-refresh")
    [refresh] = project.import_dbt(dbt.target).invocations
    assert (refresh.kind, refresh.statuses, edges(project)) == ("manual", {"success": 1}, READS | GATES)
    for command, reason in ((("run", "--empty"), "--empty"), (("docs", "generate"), "docs generate")):
        dbt(*command)
        with pytest.raises(InputError, match=reason):
            project.import_dbt(dbt.target)


@pytest.mark.parametrize("options", [["--consume-structured-logs"], []], ids=["live", "afterwards"])
def test_events_agree_with_the_import(dbt, tmp_path, options):
    with ExitStack() as stack:
        served = serve_in(stack, tmp_path, at=to_datetime(time.time_ns() // 1000))
        dbt("build", *options, program="dbt-ol", OPENLINEAGE_URL=served.url, OPENLINEAGE_API_KEY=served.token)
    heard = Project(served.file)
    with Project({"store": {"url": "duckdb:///:memory:"}}) as imported:
        imported.import_dbt(dbt.target)
        runs, graph = set(imported.sql(RUNS).rows()), edges(imported)
    # Events also tell of the command, and live ones of compiling the ephemeral model.
    same_runs = f"{RUNS} WHERE task NOT IN ('{COMMAND}', '{PAID}')"
    assert set(heard.sql(same_runs).rows()) == {run for run in runs if options or run[0] != SEED}
    # Sent afterwards, they leave out the seed, and do not say what the ephemeral model reads.
    assert bridged(edges(heard)) == (READS if options else READS - {(ORDERS, SEED), (REVENUE, PAYMENTS)})
    heard.import_dbt(dbt.target)
    assert (set(heard.sql(same_runs).rows()), bridged(edges(heard))) == (runs, graph)
