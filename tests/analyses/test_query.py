"""What is done to a query's results, and that its fast way of running gives what LATERAL gives."""

import random

import pytest

from tsbaseline.analyses import changes, query
from tsbaseline.schedule.instants import DAY, HOUR, MINUTE

HOURLY = '{ kind = "periodic", every = "1h" }'
EACH_ROW = '{ kind = "data" }'
PRECEDING = '{ kind = "data", preceding = 2 }'
TOTAL = "SELECT sum(v) AS n FROM window_rows"
ROLLING = "SELECT ts, sum(v) OVER (ORDER BY ts, id ROWS 2 PRECEDING) AS n FROM window_rows"


def analysis(sql=TOTAL, trigger=HOURLY, keys="", name="a"):
    return f"[analyses.{name}]\nsource = 'metrics'\ntrigger = {trigger}\nsql = '''{sql}'''\n{keys}\n"


@pytest.mark.parametrize(
    ("trigger", "sql", "is_flat"),
    [
        (HOURLY, "SELECT host, count(*), avg(v) * 1.5, epoch(_wend - _wstart) AS s, _wend FROM window_rows", True),
        (HOURLY, "SELECT sum(v) FILTER (v > 2) AS n, 'it''s' AS t FROM window_rows HAVING count(*) > 1 -- a", True),
        (HOURLY, "SELECT v % 2 AS odd, geomean(v + 1) > 3 AS g FROM window_rows WHERE v > 1 GROUP BY 1", True),
        (HOURLY, "SELECT v, rank() OVER (ORDER BY v DESC) FROM window_rows QUALIFY count(*) OVER () > 1", True),
        (HOURLY, "SELECT 1 AS one, _wstart FROM window_rows", True),
        (HOURLY, "WITH t AS (SELECT max(v) AS m FROM window_rows) SELECT *, m + 1 AS more FROM t WHERE m > 4", True),
        (EACH_ROW, "SELECT * EXCLUDE (id), ts = _wend AS same, unnest([1, 2]) AS u FROM window_rows", True),
        (EACH_ROW, "SELECT count(*) AS n, max(v) AS m FROM window_rows", True),
        (PRECEDING, ROLLING, True),
        # These give a row even where the condition leaves none.
        (HOURLY, "SELECT count(*) AS n FROM window_rows WHERE v > 7", False),
        (HOURLY, "SELECT count(*) AS n FROM (FROM window_rows WHERE v > 7)", False),
        (HOURLY, "SELECT v, count(*) AS n FROM window_rows GROUP BY ROLLUP (v)", False),
        (HOURLY, "SELECT v FROM window_rows ORDER BY v LIMIT 1", False),
        (HOURLY, "SELECT v - (SELECT min(v) FROM window_rows) AS n FROM window_rows", False),
        (HOURLY, "SELECT r::VARCHAR AS whole FROM (SELECT v FROM window_rows) r", False),
        pytest.param(HOURLY, f"SELECT sum(v){' + 1' * 200} AS n FROM window_rows", False, id="too deep to rewrite"),
        (HOURLY, "SELECT max(COLUMNS(*)) FROM (SELECT v, id FROM window_rows)", False),
    ],
)
def test_both_ways_give_the_same_results(bench, monkeypatch, trigger, sql, is_flat):
    flattening, taken = query.over_implied_windows, set()

    def only_for_a(trigger, *others):
        if trigger.source.definition.name != "a":
            return None
        joined = flattening(trigger, *others)
        taken.add(joined is not None)
        return joined

    monkeypatch.setattr(query, "over_implied_windows", only_for_a)
    bench.configure("".join(analysis(sql, trigger, "partition_by = 'host'", name) for name in "ab"))
    chance = random.Random(sql)
    for numbers in (range(30), range(30, 40)):
        hosts, values = ["x", "y", None], [None, *range(9)]
        bench.metrics(
            *((chance.randrange(12) * 20 * MINUTE, n, chance.choice(hosts), chance.choice(values)) for n in numbers)
        )
        bench.advance(DAY)
    flat, lateral = (bench.store.frame(f"FROM {name} ORDER BY ALL") for name in "ab")
    assert len(flat)
    assert flat.equals(lateral)
    assert taken == {is_flat}


def test_a_catch_up_in_slices_finds_the_rows_before_each(bench, monkeypatch):
    chance = random.Random(1)
    hosts = ["x"] * 8 + ["rare", None]
    bench.metrics(*((chance.randrange(40) * HOUR, n, chance.choice(hosts), n) for n in range(50)))
    bench.configure(analysis(ROLLING, PRECEDING, "partition_by = 'host'", "whole"))
    bench.advance(2 * DAY)
    monkeypatch.setattr(changes, "BATCH_ROWS", 3)
    bench.configure(analysis(ROLLING, PRECEDING, "partition_by = 'host'"))
    assert bench.advance(2 * DAY) == 50
    assert bench.store.last_seq("a") > 5
    assert bench.store.frame("FROM a ORDER BY ALL").equals(bench.store.frame("FROM whole ORDER BY ALL"))


@pytest.mark.parametrize(
    ("trigger", "sql", "keys", "time"),
    [
        (HOURLY, TOTAL, "timestamp = 'start'", "2026-03-28T12:00Z"),
        (HOURLY, TOTAL, "timestamp = 'end'\ntimestamp_offset = '-1s'", "2026-03-28T12:59:59Z"),
        (HOURLY, TOTAL, "timestamp_offset = '1d'\ntimezone = 'Europe/Berlin'", "2026-03-29T12:00Z"),
        (EACH_ROW, TOTAL, "timestamp_offset = '5m'", "2026-03-28T12:35Z"),
        (PRECEDING, ROLLING, "timestamp_offset = '5m'", "2026-03-28T12:35Z"),
    ],
)
def test_a_result_at_another_time_is_still_replaced(bench, trigger, sql, keys, time):
    bench.configure(analysis(sql, trigger, keys))
    for value in (1, 2):
        bench.metrics(("2026-03-28T12:30Z", 1, "x", value))
        bench.advance("2026-03-28T13:00Z")
        assert bench.rows("a", "ts n") == [(bench.at(time), value)]


def test_the_filter_follows_corrections(bench):
    bench.configure(analysis(keys="partition_by = 'host'\nfilter = \"n > 5 AND host <> 'y'\""))
    for value, expected in [(6, [(6,)]), (5, []), (7, [(7,)])]:
        bench.metrics((0, 1, "x", value), (0, 2, "y", 9))
        bench.advance(HOUR)
        assert bench.rows("a", "n") == expected


@pytest.mark.parametrize(
    ("toml", "problem"),
    [
        (analysis(keys="filter = 'n > 1 AND v > 2'"), "filter, line 1, column 11: there is no column 'v'"),
        (analysis("SELECT 1 AS provisional", keys="early = '1m'"), "rename yours"),
    ],
)
def test_mistakes_are_named(bench, toml, problem):
    bench.configure(toml)
    (found,) = bench.check()
    assert problem in found


@pytest.mark.parametrize("recalculate", ["true", "false"])
def test_a_provisional_result_makes_way_for_the_final_one(bench, recalculate):
    bench.configure(analysis(keys=f"early = '10m'\nwait = '1m'\nrecalculate = {recalculate}"))
    bench.metrics((0, 1, "x", 1), (30 * MINUTE, 2, "x", 2))
    for minutes, expected in [(11, (1, True)), (60, (3, True)), (61, (3, False))]:
        bench.advance(minutes * MINUTE)
        assert bench.rows("a", "n provisional") == [expected]
