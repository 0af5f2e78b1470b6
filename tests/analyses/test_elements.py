"""Declared elements and those of a table's tag columns, as users would configure them."""

from pathlib import Path

import pytest

from tsbaseline.errors import ConfigError
from tsbaseline.schedule.instants import HOUR, MINUTE
from tsbaseline.store import Table
from tsbaseline.store.tables import TIME

EXAMPLES = Path(__file__).parents[2] / "config"
DECLARED = """
[elements]
north = { template = "region", tags = { price = 2 } }
a = { template = "farm", parent = "north" }
b = { template = "farm", parent = "north", tags = { price = 3 } }
t1 = { template = "turbine", parent = "a", tags = { model = "x", rated = 0.5 } }
t2 = { template = "turbine", parent = "a", tags = { model = "it's", rated = 2 } }
t3 = { template = "turbine", parent = "b", tags = { model = "x", rated = 4 } }
mast = { template = "sensor", parent = "a" }
"""
READINGS = [("t1", 1), ("t1", 2), ("t2", 4), ("t3", 8), ("mast", 16), ("a", 32), ("stranger", 64)]
LEVELS = '[tables.power]\nelements = ["farm", "turbine"]\n'


def analysis(keys, value="sum(v)"):
    return f"""[analyses.out]\nsource = "power"\ntrigger = {{ kind = "sliding", every = "1h" }}
        sql = "SELECT {value} AS n FROM window_rows"\n{keys}\n"""


def load(bench, columns, rows):
    bench.store.define(Table("power", {"ts": TIME, **dict.fromkeys(columns, "VARCHAR"), "v": "BIGINT"}))
    bench.write(
        "power", [dict(zip(["ts", *columns, "v"], [at * MINUTE, *row], strict=True)) for at, row in enumerate(rows, 1)]
    )


def load_tagged(bench):
    rows = [("a", "t1", "x", 1), ("a", "t1", "x", 2), ("a", "t2", "y", 4), ("b", "t1", "x", 8)]
    load(bench, ["farm", "turbine", "model"], rows)


@pytest.mark.parametrize(
    ("column", "keys", "value", "partition", "expected"),
    [
        ("turbine", 'children = { template = "turbine" }', "sum(v)", "parent", {"a": 7, "b": 8}),
        (
            "element",
            'children = { template = "turbine", where = "model = \'x\'" }',
            "sum(v)",
            "parent",
            {"a": 3, "b": 8},
        ),
        ("element", 'template = "farm"\nchildren = {}', "sum(v)", "farm", {"a": 23, "b": 8}),
        ("turbine", 'partition_by = "farm"\nchildren = { template = "sensor" }', "sum(v)", "farm", {"a": 16}),
        (
            "element",
            'template = "region"\nchildren = { template = "turbine" }',
            "sum(v * price)",
            "region",
            {"north": 38},
        ),
        ("turbine", 'template = "turbine"', "sum(v) / rated", "turbine", {"t1": 6, "t2": 2, "t3": 2}),
        ("element", 'template = "turbine"', "sum(v) / rated", "turbine", {"t1": 6, "t2": 2, "t3": 2}),
        ("element", 'template = "farm"', "sum(v)", "farm", {"a": 32}),
        ("turbine", 'partition_by = "model"\nwhere = "rated > 1"', "sum(v)", "model", {"it's": 4, "x": 8}),
        ("element", 'children = { template = "turbine", snapshot = true }', "sum(v)", "parent", {"a": 6, "b": 8}),
        ("element", 'template = "farm"\nchildren = { snapshot = true }', "sum(v)", "farm", {"a": 22, "b": 8}),
    ],
)
def test_declared_elements(bench, column, keys, value, partition, expected):
    load(bench, [column], READINGS)
    bench.configure(DECLARED + analysis(keys, value))
    bench.advance(HOUR)
    assert dict(bench.rows("out", f"{partition} n")) == expected


@pytest.mark.parametrize(
    ("tables", "keys", "expected"),
    [
        ("", 'partition_by = ["farm"]\nchildren = { where = "model = \'x\'" }', [("a", 3), ("b", 8)]),
        ("", 'template = "farm"\nchildren = { template = "turbine", snapshot = true }', [("a", 6), ("b", 8)]),
        ("", 'partition_by = ["farm"]\nchildren = { snapshot = true, by = "turbine" }', [("a", 6), ("b", 8)]),
        (LEVELS, "children = { snapshot = true }", [("a", 6), ("b", 8)]),
        (LEVELS, 'template = "turbine"', [("a", 3), ("a", 4), ("b", 8)]),
    ],
)
def test_elements_from_tag_columns(bench, tables, keys, expected):
    load_tagged(bench)
    bench.configure(tables + analysis(keys))
    bench.advance(HOUR)
    assert bench.rows("out", "farm n") == expected


def test_late_rows_and_moved_elements_change_the_results(bench):
    load(bench, ["turbine"], READINGS)
    keys = analysis('children = { template = "turbine" }')
    bench.configure(DECLARED + keys)
    bench.advance(HOUR)
    bench.write("power", [{"ts": 0, "turbine": "t3", "v": 100}])
    bench.advance(HOUR)
    assert bench.rows("out", "parent n") == [("a", 7), ("b", 108)]
    bench.configure(DECLARED.replace('"turbine", parent = "b"', '"turbine", parent = "a"') + keys)
    bench.advance(HOUR)
    assert bench.rows("out", "parent n") == [("a", 115)]


@pytest.mark.parametrize(
    ("elements", "problem"),
    [
        ('t1 = { parent = "farm_b" }\nfarm_a = {}', "t1 has the unknown parent 'farm_b'.*farm_a"),
        ('a = { parent = "b" }\nb = { parent = "a" }', "cycle: a -> b -> a"),
        ('a = { tags = { size = 1 } }\nb = { tags = { size = "big" } }', "a number for a but text for b"),
        ('a = { tags = { parent = "b" } }', "reserved"),
    ],
)
def test_a_broken_hierarchy_is_refused(bench, elements, problem):
    with pytest.raises(ConfigError, match=problem):
        bench.configure(f"[elements]\n{elements}")


@pytest.mark.parametrize(
    ("before", "keys", "problem"),
    [
        (DECLARED, 'children = { template = "turbin" }', "no template or column 'turbin'"),
        (DECLARED, 'template = "turbine"', "no column of power is known to name its elements"),
        ("", "children = {}", "say whose children"),
        ("", 'partition_by = "site"\nchildren = { snapshot = true }', "say which column names a child"),
        (LEVELS, "children = {}", "tables.power.elements: there is no column 'farm'"),
    ],
)
def test_mistakes_are_named(bench, before, keys, problem):
    load(bench, ["site", "unit", "state"], [("a", "t1", "on", 1)])
    bench.configure(before + analysis(keys))
    assert problem in bench.check()[0]


def run_example(bench, name):
    runs = [("load_orders", "success"), ("publish_revenue", "success"), ("publish_revenue", "failed")]
    start = bench.at("2026-03-02T08:00")
    times = [{"business_time": start, "started_at": start, "ended_at": start + 15 * MINUTE * n} for n in (1, 2, 3)]
    bench.write(
        "task_runs",
        [{"task": task, "status": status, "attempt": n, **times[n]} for n, (task, status) in enumerate(runs)],
    )
    bench.configure((EXAMPLES / name).read_text())
    bench.advance("2026-03-03T00:00")


def test_the_example_of_tasks_in_projects(bench):
    run_example(bench, "elements.toml")
    assert bench.rows("budget_used", "job share") == [("load_orders", 1), ("publish_revenue", 1.25)]
    assert bench.rows("critical_runs", "project runs failures") == [("finance", 2, 1)]
    assert bench.rows("broken_tasks", "project tasks broken") == [("finance", 2, 1)] * 16


def test_the_example_of_a_rolling_failure_rate(bench):
    run_example(bench, "sliding.toml")
    assert (
        bench.rows("failure_rate", "task failure_rate") == [("load_orders", 0)] * 16 + [("publish_revenue", 0.5)] * 16
    )
    assert bench.rows("weekly_runs", "runs provisional") == [(3, True)]
    assert bench.rows("repeated_failures", "task failures") == [("publish_revenue", 1)]
