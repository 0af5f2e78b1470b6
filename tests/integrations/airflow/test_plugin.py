"""The plug-in by itself. Its two base classes stand in for Airflow's; tests/real has the real ones."""

import runpy
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.integrations.airflow.mock import MockAirflow
from tsbaseline.integrations import airflow

ROWS = [{"task": "shop.extract", "priority": 5, "slack_s": 60.0, "weight": 5000}, {"task": "a.b", "weight": 2**31}]


@pytest.fixture
def plugin(site, monkeypatch):
    for name, base in (("plugins_manager", "AirflowPlugin"), ("task.priority_strategy", "PriorityWeightStrategy")):
        monkeypatch.setitem(sys.modules, f"airflow.{name}", SimpleNamespace(**{base: object}))
    monkeypatch.setenv("TSBASELINE_URL", site.url)
    monkeypatch.setenv("TSBASELINE_TOKEN", "read-token")
    site.meddle = lambda path, query: (200, ROWS)
    names = runpy.run_path(str(Path(airflow.__file__).with_name("tsbaseline_priority.py")), run_name="plugin")
    # One reading, and no thread that outlives the test.
    names["Weights"]._follow = lambda self, tried: (self.refresh(), tried.set())
    names["Weights"].of.__globals__["FIRST_WAIT_S"] = 30
    return SimpleNamespace(**names)


def instance(dag_id, task_id):
    relatives = {True: [], False: [SimpleNamespace(priority_weight=10)]}
    task = SimpleNamespace(priority_weight=1, get_flat_relatives=lambda upstream: relatives[upstream])
    return SimpleNamespace(dag_id=dag_id, task_id=task_id, task=task)


def test_weights_are_added_to_airflows_own_and_cached(plugin, site):
    rules = plugin.TsbaselinePlugin.priority_weight_strategies
    assert [rule().get_weight(instance("shop", "extract")) for rule in rules] == [5001, 5011, 5001]
    assert plugin.Downstream().get_weight(instance("shop", "other")) == 11
    assert plugin.Downstream().get_weight(instance("a", "b")) == 2**31 - 1
    assert site.requests == [("/api/v1/task-priority", {}, "Bearer read-token")]


def test_the_last_weights_outlast_an_outage(plugin, site, caplog):
    weights = plugin.Weights()
    weights.of("shop.extract")
    with MockAirflow(3) as other:
        for answer in [(503, {}), (200, b"<html>"), (200, [{}]), (302, {}, ("Location", other.url))]:
            site.meddle = lambda path, query, answer=answer: answer
            weights.refresh()
        assert other.requests == [("/", {}, None)]
    assert weights.of("shop.extract") == 5000
    assert len(caplog.records) == 1


def test_a_service_that_hangs_is_not_waited_for(plugin, site):
    released = threading.Event()
    site.meddle = lambda path, query: (released.wait(30), (200, ROWS))[1]
    plugin.Weights.of.__globals__["FIRST_WAIT_S"] = 0.01
    assert plugin.Absolute().get_weight(instance("shop", "extract")) == 1
    released.set()


def test_only_built_in_rules_are_swapped(plugin):
    own, of_airflow_2 = object(), type("_UpstreamPriorityWeightStrategy", (), {})()
    tasks = [SimpleNamespace(weight_rule=rule) for rule in ("downstream", "absolute", of_airflow_2, own)]
    for task in tasks:
        plugin.prioritise(task)
    assert [task.weight_rule for task in tasks] == ["plugin.Downstream", "plugin.Absolute", "plugin.Upstream", own]
