"""What a user's query fetches from TDengine. The planner needs no server, only empty tables behind the views."""

import pytest

from tsbaseline.schedule.instants import DAY, NEVER
from tsbaseline.store import Table
from tsbaseline.store.sqltext import identifier
from tsbaseline.store.tables import BASELINE_STATUS, TIME
from tsbaseline.store.tdengine.mirror import bounds_of
from tsbaseline.store.tdengine.needs import needs_of
from tsbaseline.store.workspace import define_views, open_workspace

CPU = Table("cpu", {"_hidden": "BIGINT", "host": "VARCHAR", "ts": TIME, "v": "DOUBLE", "seen": TIME})
DISK = Table("disk", {"ts": TIME, "host": "VARCHAR", "free": "BIGINT"})
DAY_1, DAY_2 = "'1970-01-02'", "'1970-01-03'"


@pytest.fixture(scope="module")
def needs():
    db = open_workspace(None, timezone="UTC", read_only=False, memory_limit=None)
    db.execute("CREATE SCHEMA local")
    mirrors = {f"local.{table.name}_rows": table for table in (CPU, DISK, BASELINE_STATUS)}
    for name, table in mirrors.items():
        db.execute(f"CREATE TABLE {name} ({', '.join(f'{identifier(c)} {kind}' for c, kind in table.columns.items())})")
        define_views(db, table, name, replace=False)

    def of(sql):
        found = needs_of(db, sql, mirrors)
        return sorted(
            ((mirrors[name].name, " ".join(sorted(columns)), bounds_of(ranges)) for name, columns, ranges in found),
            key=repr,
        )

    yield of
    db.close()


@pytest.mark.parametrize(
    ("condition", "span"),
    [
        (f"ts >= {DAY_1} AND ts < {DAY_2}", (DAY, 2 * DAY)),
        (f"ts > {DAY_1}", (DAY + 1, NEVER)),
        (f"{DAY_1} >= ts", (-NEVER, DAY + 1)),
        (f"ts = {DAY_1}", (DAY, DAY + 1)),
        (f"ts BETWEEN {DAY_1} AND {DAY_2}", (DAY, 2 * DAY + 1)),
        (f"ts >= TIMESTAMPTZ {DAY_2} - INTERVAL 1 DAY AND v > 3", (DAY, NEVER)),
        (f"ts >= DATE {DAY_1}", (DAY, NEVER)),
        (f"ts IN ({DAY_1}, {DAY_2})", (DAY, 2 * DAY + 1)),
        (f"ts = {DAY_1} OR ts = {DAY_2}", (DAY, 2 * DAY + 1)),
        (f"ts = {DAY_1} OR ts IS NULL", None),
        (f"ts < {DAY_1} OR ts > {DAY_2}", None),
        (f"ts > {DAY_1} OR v > 3", None),
        (f"ts > {DAY_1} OR ts IS NULL", None),
        (f"ts <> {DAY_1}", None),
        (f"ts NOT IN ({DAY_1}, {DAY_2})", None),
        (f"ts NOT BETWEEN {DAY_1} AND {DAY_2}", None),
        (f"ts + to_days(v::INT) > {DAY_1}", None),
    ],
)
def test_a_condition_on_time_narrows_the_range_and_never_too_far(needs, condition, span):
    assert needs(f"SELECT v FROM cpu WHERE {condition}") == [("cpu", "ts v", {"ts": span} if span else {})]


def test_a_time_counted_from_now_narrows_the_range(needs):
    [(_, _, bounds)] = needs("SELECT v FROM cpu WHERE ts > now() - INTERVAL 1 HOUR")
    assert bounds["ts"][0] > 50 * 365 * DAY


def test_any_time_column_can_be_narrowed(needs):
    assert needs(f"SELECT host FROM cpu WHERE seen < {DAY_1}") == [("cpu", "host seen", {"seen": (-NEVER, DAY)})]


def test_counting_reads_one_column(needs):
    assert needs("SELECT count(*) FROM cpu") == [("cpu", "ts", {})]


def test_each_side_of_a_join_has_its_own_needs(needs):
    assert needs(f"SELECT free FROM cpu JOIN disk USING (host) WHERE cpu.ts >= {DAY_1}") == [
        ("cpu", "host ts", {"ts": (DAY, NEVER)}),
        ("disk", "free host", {}),
    ]


def test_a_table_read_twice_is_needed_twice(needs):
    assert needs(f"SELECT v - (SELECT max(v) FROM cpu WHERE ts < {DAY_1}) FROM cpu WHERE ts >= {DAY_2}") == [
        ("cpu", "ts v", {"ts": (-NEVER, DAY)}),
        ("cpu", "ts v", {"ts": (2 * DAY, NEVER)}),
    ]


def test_a_window_function_sees_rows_that_an_outer_condition_drops(needs):
    sql = f"FROM (SELECT ts, lag(v) OVER (ORDER BY ts) FROM cpu) WHERE ts > {DAY_1}"
    assert needs(sql) == [("cpu", "ts v", {})]


def test_the_latest_rows_are_found_with_their_columns(needs):
    assert {c for _, columns, _ in needs("SELECT v FROM cpu ORDER BY ts DESC LIMIT 3") for c in columns.split()} == {
        "ts",
        "v",
    }


def test_a_view_reads_its_table(needs):
    assert {name for name, _, _ in needs("FROM baseline_current")} == {"baseline_status"}


def test_a_pivot_reads_what_its_subquery_does(needs):
    sql = f"FROM (PIVOT (SELECT host, v, 'é)' FROM cpu WHERE ts >= {DAY_1}) ON host USING sum(v))"
    assert needs(sql) == [("cpu", "host ts v", {"ts": (DAY, NEVER)})]


@pytest.mark.parametrize(
    "sql", ["PIVOT disk ON host USING sum(free)", "WITH d AS (FROM disk) PIVOT (FROM d) ON host USING sum(free)"]
)
def test_any_other_pivot_reads_the_tables_that_it_names(needs, sql):
    assert needs(f"FROM ({sql})") == [("disk", "free host ts", {})]


def test_a_summary_reads_all(needs):
    assert needs("FROM (SUMMARIZE disk)") == [("disk", "free host ts", {})]


@pytest.mark.parametrize(
    "sql",
    [
        "DESCRIBE cpu",
        "FROM (DESCRIBE cpu)",
        "SHOW TABLES",
        "FROM cpu LIMIT 0",
        "SELECT 'cpu'",
        "SELEC v FROM cpu",
        "SELECT nothing, 'pivot' FROM cpu",
        "FROM cpu, nowhere",
    ],
)
def test_descriptions_and_mistakes_read_nothing(needs, sql):
    assert needs(sql) == []
