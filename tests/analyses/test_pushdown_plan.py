"""What `engine = "tdengine"` would ask of the server and what it refuses, without a server."""

import pytest

from tsbaseline.analyses import step
from tsbaseline.analyses.definitions import define
from tsbaseline.analyses.pushdown.plan import Plan
from tsbaseline.errors import ConfigError
from tsbaseline.store import Table
from tsbaseline.store.tables import TIME
from tsbaseline.store.tdengine.dialect import quoted

SENSORS = Table("sensors", {"ts": TIME, "seen": TIME, "host": "VARCHAR", "v": "DOUBLE", "n": "INTEGER"})
HOURLY = '{kind = "sliding", every = "1h"}'


@pytest.fixture
def store_url():
    return "duckdb:///:memory:"


def configure(bench, select="count(*) AS c", trigger=HOURLY, more="", rest=""):
    bench.store.define(SENSORS)
    bench.configure(
        f"""[analyses.a]
        source = "sensors"
        engine = "tdengine"
        trigger = {trigger}
        sql = "SELECT {select} FROM window_rows {rest}"
        {more}"""
    )


def plan(bench, **keys):
    configure(bench, **keys)
    definition = define("a", bench.settings.analyses["a"], bench.settings)
    return Plan.of(step.bind(bench.store, definition, bench.store.tables).trigger.source, quoted)


@pytest.mark.parametrize(
    ("where", "sent"),
    [
        ("3 < n", "`n` > 3"),
        ("NOT (n = 1 OR host IS NULL)", "(`n` <> 1 AND `host` IS NOT NULL)"),
        ("n NOT IN (1, NULL)", "(`n` <> 1 AND 1 = 0)"),
        ("host = 'it''s \\ --'", "`host` = 'it\\'s \\\\ --'"),
        ("host LIKE 'a.%'", "`host` MATCH '^a\\\\..*$'"),
        ("v >= -0.5", "SIGN(CAST(`v` AS DOUBLE) - (-0.5)) >= 0"),
    ],
)
def test_conditions_are_translated(bench, where, sent):
    assert plan(bench, more=f"where = '''{where} '''").conditions == (sent,)


def test_aggregates_share_partials_and_expressions_stay_local(bench):
    aggregates = plan(bench, select="round(avg(v), 1) AS a, sum(v) / count(*) AS b, max(n) AS c").aggregates
    assert sorted(sql for sql, _ in aggregates.partials.values()) == ["COUNT(*)", "COUNT(`v`)", "MAX(`n`)", "SUM(`v`)"]
    assert [kind for _, kind in aggregates.merged.values()] == ["DOUBLE", "DOUBLE", "BIGINT", "INTEGER"]


def test_null_states_are_left_out_before_the_server_cuts(bench):
    found = plan(bench, trigger='{kind = "state", column = "n"}')
    assert (found.clause, found.conditions) == ("STATE_WINDOW(`n`)", ("`n` IS NOT NULL",))


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"select": "median(v) AS m"}, r"median\(v\) needs the rows"),
        ({"select": "count(*) AS c, median(v + 1) AS m"}, "needs the rows"),
        ({"select": "count(*) AS v, median(v) AS m"}, "an aggregate that TDengine lacks"),
        ({"select": "count(DISTINCT v) AS m"}, "TDengine has no count"),
        ({"select": "v"}, "one SELECT of aggregates"),
        ({"select": "max(host) AS m"}, "only of numbers"),
        ({"select": "sum(n + 1) AS m"}, "as a DOUBLE"),
        ({"select": "sum(v / n) AS m"}, "divide by zero"),
        ({"rest": "GROUP BY host"}, "one SELECT of aggregates"),
        ({"more": "where = \"host LIKE 'a_'\""}, "ignores case"),
        ({"more": "where = \"lower(host) = 'a'\""}, "cannot work out lower"),
        ({"more": "empty = true"}, "only the windows that have rows"),
        ({"more": 'time = "seen"'}, "own time, ts"),
        ({"more": 'partition_by = ["v"]'}, "DOUBLE column v"),
        ({"trigger": '{kind = "count", rows = 2, every = 3}'}, "no larger than"),
        ({"trigger": '{kind = "event", start = "v", end = "n", hold = "1m"}'}, "no hold"),
        ({"trigger": '{kind = "session", gap = "1m"}', "more": 'early = "1m"'}, "only sliding and periodic"),
    ],
)
def test_refusals_give_the_reason(bench, keys, reason):
    with pytest.raises(ConfigError, match=f"engine: .*{reason}"):
        plan(bench, **keys)


def test_on_duckdb_it_runs_locally(bench):
    configure(bench, select="median(v) AS m")
    bench.write("sensors", [{"ts": 1, "v": 1.0}, {"ts": 2, "v": 4.0}])
    assert bench.check() == []
    bench.advance("1970-01-02")
    assert bench.rows("a", "m") == [(2.5,)]
