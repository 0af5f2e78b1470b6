"""`engine = "tdengine"` on a real server: the local engine's results, without the rows."""

import random

import pytest

from tsbaseline.schedule.instants import DAY, HOUR, MINUTE, SECOND
from tsbaseline.store import Table
from tsbaseline.store.tables import TIME

# Two days before the clocks go forward in Berlin.
T0 = 1_774_569_600 * SECOND
SENSORS = Table(
    "sensors",
    {"ts": TIME, "id": "BIGINT", "host": "VARCHAR", "v": "DOUBLE", "n": "BIGINT", "s": "BIGINT", "recorded_at": TIME},
    key=("id",),
)
QUERY = """SELECT count(*) AS c, count(v), sum(n) AS total, avg(v) AS mean, max(v) - min(v) AS spread, stddev(v) AS sd,
    var_pop(n) AS var, sum(v * 2) FILTER (NOT (n > 3 OR s = 1)) AS few, max(ts) AS latest,
    epoch(_wend - _wstart) AS length FROM window_rows"""
TRIGGERS = {
    "tumbling": '{kind = "sliding", every = "3h", offset = "20m"}',
    "overlapping": '{kind = "sliding", every = "4h", interval = "10h"}',
    "daily": '{kind = "periodic", every = "1d", offset = "2h"}',
    "session": '{kind = "session", gap = "90m"}',
    "state": '{kind = "state", column = "s", true_for = "1m"}',
    "event": '{kind = "event", start = "n > 5", end = "n < 3 OR v IS NULL"}',
    "count": '{kind = "count", rows = 4, every = 3, columns = ["v"]}',
}


@pytest.fixture
def store_url(tdengine_url):
    return tdengine_url


def analysis(name, engine, source, trigger, sql=QUERY, more='partition_by = ["host"]'):
    return f"""[analyses.{name}]
        source = "{source}"
        engine = "{engine}"
        timezone = "Europe/Berlin"
        trigger = {trigger}
        sql = '''{sql}'''
        {more}
        """


def twins(source, trigger, **keys):
    return "".join(analysis(f"by_{engine}", engine, source, trigger, **keys) for engine in ("local", "tdengine"))


def assert_equal(bench, least=1):
    local, pushed = (bench.store.tables[name] for name in ("by_local", "by_tdengine"))
    assert list(pushed.columns.items()) == list(local.columns.items())
    expected, found = (
        bench.store.frame(f"SELECT * EXCLUDE (_seq) FROM {bench.store.scan(table.name)} ORDER BY ALL").rows()
        for table in (local, pushed)
    )
    assert len(found) == len(expected) >= least
    for got, wanted in zip(found, expected, strict=True):
        assert got == tuple(pytest.approx(v, rel=1e-9, abs=1e-9) if isinstance(v, float) else v for v in wanted)


def readings(chance, ids, *, step=MINUTE):
    times = chance.sample(range(4 * DAY // step), len(ids)) if step == MINUTE else chance.choices(range(96), k=len(ids))
    return [
        {
            "ts": T0 + time * step + (number if step == MINUTE else 0),
            "id": number,
            "host": chance.choice(["a", "A", "it's \\", None]),
            "v": chance.choice([None, *[chance.randrange(-40, 40) / 4] * 5]),
            "n": chance.randrange(10),
            "s": chance.choice([None, 1, 1, 1, 2, 2]),
            "recorded_at": chance.choice([*[None] * 9, T0 + time * step + DAY]),
        }
        for number, time in zip(ids, times, strict=True)
    ]


@pytest.mark.parametrize("kind", TRIGGERS)
def test_results_are_the_local_engines_through_late_rows_and_restarts(bench, kind):
    chance = random.Random(kind)
    # Rows share times, except among states, which the server would merge.
    step = MINUTE if kind == "state" else HOUR
    rows = readings(chance, range(330), step=step)
    bench.store.define(SENSORS)
    bench.configure(twins("sensors", TRIGGERS[kind]))
    bench.write("sensors", rows[:300])
    bench.advance(T0 + 2 * DAY)
    assert_equal(bench, 4)
    bench.advance(T0 + 3 * DAY + 5 * MINUTE)
    assert_equal(bench)
    bench.restart()
    late = [row for row in rows[300:] if row["ts"] > T0 + DAY]
    bench.write("sensors", late + [row | {"n": 7, "host": "a"} for row in rows[:20] if row["ts"] > T0 + DAY])
    bench.store.remove("sensors", where=f"id BETWEEN 30 AND 50 AND epoch_us(ts) > {T0 + DAY}")
    bench.advance(T0 + 6 * DAY)
    assert_equal(bench)
    bench.rewind(T0 + 2 * DAY)
    bench.advance(T0 + 3 * DAY)
    assert_equal(bench)


def create_meters(bench, rows):
    link = bench.store.server.link
    db = link.address.database + "_plant"
    link.execute(f"CREATE DATABASE {db} PRECISION 'ms' VGROUPS 1 BUFFER 3")
    link.execute(f"CREATE STABLE {db}.meters (ts TIMESTAMP, v FLOAT, n INT, s TINYINT) TAGS (`host` NCHAR(9))")
    insert_meters(bench, rows)
    bench.store.attach("meters", f"{db}.meters", DAY)
    return db


def insert_meters(bench, rows):
    link = bench.store.server.link
    db = link.address.database + "_plant"
    values = (
        f"{db}.m{row['id'] % 4} USING {db}.meters TAGS ('h{row['id'] % 2}') "
        f"VALUES ({row['ts'] // 1000}, {row['v']}, {row['n']}, {row['s']})".replace("None", "NULL")
        for row in rows
    )
    link.execute(f"INSERT INTO {' '.join(values)}")


@pytest.fixture
def plant(bench):
    yield bench
    link = bench.store.server.link
    link.execute(f"DROP DATABASE IF EXISTS {link.address.database}_plant")


@pytest.mark.parametrize("kind", TRIGGERS)
def test_a_users_own_supertable_is_aggregated_where_it_is(plant, kind):
    rows = readings(random.Random(kind), range(260))
    late = [row for row in rows[200:] if row["ts"] > T0 + DAY]
    db = create_meters(plant, rows[:200])
    sql = QUERY.replace("v * 2", "v::DOUBLE * 2")
    plant.configure(twins("meters", TRIGGERS[kind], sql=sql))
    plant.advance(T0 + 2 * DAY)
    assert_equal(plant, 2)
    insert_meters(plant, late)
    plant.store.server.link.execute(
        f"DELETE FROM {db}.meters WHERE ts > {(T0 + 30 * HOUR) // 1000} AND ts < {(T0 + 40 * HOUR) // 1000}"
    )
    plant.advance(T0 + 5 * DAY)
    assert_equal(plant)


@pytest.mark.parametrize("kind", TRIGGERS)
def test_no_rows_are_fetched(bench, kind, monkeypatch):
    def rows(ids):
        return [
            {
                "ts": T0 + i * MINUTE + i // 500 * HOUR * 2,
                "id": i,
                "host": "a",
                "v": i,
                "n": i // 20 % 10,
                "s": i // 200,
            }
            for i in ids
        ]

    bench.store.define(SENSORS)
    bench.write("sensors", rows(range(0, 4000, 2)))
    trigger = TRIGGERS[kind].replace("rows = 4, every = 3", "rows = 200")
    bench.configure(analysis("pushed", "tdengine", "sensors", trigger, "SELECT count(*) AS c FROM window_rows"))
    for until, late in ((T0 + 2 * DAY, range(1, 4000, 2)), (T0 + 5 * DAY, ())):
        bench.restart()
        link, fetched = bench.store.server.link, []

        def counting(verb, sql, convert, exchange=link.exchange, fetched=fetched):
            def count(block):
                if "`sensors`" in sql and sql.startswith("SELECT"):
                    fetched.append(len(block[0]))
                return convert(block)

            return exchange(verb, sql, count)

        monkeypatch.setattr(link, "exchange", counting)
        assert bench.advance(until) > 0
        assert 0 < sum(fetched) < 120
        bench.write("sensors", rows(late))


def test_conditions_mean_what_they_do_locally(bench):
    conditions = [
        "host LIKE 'a%'", "host NOT LIKE '%.%'", "host LIKE '%''s \\'", "host NOT IN ('a', 'A')", "host = ''",
        "NOT (s = 1 AND v > 0)", "s NOT IN (1, NULL)", "v > 0", "v = 0", "0.5 <= v", "n NOT BETWEEN 2.5 AND 6",
        "n > v", "n = '3'", "n", "NOT s IS NULL", "abs(v) / 4 > 1", "n < 2 OR n > 7 OR n = 5", "n >= 3 AND n <> 4",
    ]  # fmt: skip
    rows = readings(random.Random(1), range(200))
    rows += [rows[0] | {"id": 900 + i, "v": 1e-20, "host": host} for i, host in enumerate(["", "a.b", "a\nb", "aé"])]
    bench.store.define(SENSORS)
    bench.write("sensors", rows)
    sql = ", ".join(f"count(*) FILTER ({test}) AS c{number}" for number, test in enumerate(conditions))
    more = 'where = "n < 2 OR n > 3 OR s = 1"\nfilter = "c0 > 0"\ntimestamp = "start"\nearly = "1h"'
    bench.configure(twins("sensors", TRIGGERS["daily"], sql=f"SELECT {sql} FROM window_rows HAVING c7 > 0", more=more))
    for until in (T0 + 60 * HOUR, T0 + 9 * DAY):
        bench.advance(until)
        assert_equal(bench, 2)


@pytest.mark.parametrize("kind", ["tumbling", "overlapping", "count"])
def test_large_values_keep_their_sums_and_variances(bench, kind):
    rows = readings(random.Random(2), range(400))
    bench.store.define(SENSORS)
    level = {"a": 1e6, "A": -3e5}
    bench.write("sensors", [r | {"v": level.get(r["host"], 1e6) + r["n"], "n": 2**63 - 1 - r["n"]} for r in rows])
    bench.configure(twins("sensors", TRIGGERS[kind], sql="SELECT sum(n) AS n, stddev(v) AS sd FROM window_rows"))
    bench.advance(T0 + 9 * DAY)
    assert_equal(bench, 50)


@pytest.mark.parametrize("kind", ["event", "count"])
def test_many_rows_of_equal_time_keep_their_order(bench, kind):
    bench.store.define(SENSORS)
    bench.store.write(
        "sensors",
        f"""SELECT make_timestamptz({T0} + (hash(i) % 500)::BIGINT) AS ts, i AS id, (i % 3)::VARCHAR AS host,
            1.0 AS v, if(hash(i, 1) % 9 = 0, hash(i, 2) % 10, 4) AS n FROM range(20000) _(i)""",
    )
    trigger = TRIGGERS[kind].replace("rows = 4, every = 3", "rows = 50")
    bench.configure(twins("sensors", trigger, sql="SELECT count(*) AS c, sum(id) AS ids FROM window_rows"))
    bench.advance(T0 + DAY)
    assert_equal(bench, 100)


def test_what_the_server_would_get_wrong_stops_only_that_analysis(bench):
    bench.store.define(SENSORS)
    bench.write("sensors", [{"ts": T0, "id": i, "s": i, "n": 1, "v": float("nan")} for i in range(3)])
    bench.configure(
        analysis("nan", "tdengine", "sensors", TRIGGERS["tumbling"], "SELECT sum(v) AS x FROM window_rows")
        + analysis("ties", "tdengine", "sensors", TRIGGERS["state"], "SELECT sum(n) AS x FROM window_rows")
        + analysis("median", "tdengine", "sensors", TRIGGERS["tumbling"], "SELECT median(n) AS x FROM window_rows")
        + analysis("fine", "tdengine", "sensors", TRIGGERS["tumbling"], "SELECT sum(n) AS x FROM window_rows")
    )
    (problem,) = bench.check()
    failures = bench.attempt(T0 + DAY).failures
    assert failures.keys() == {"nan", "ties", "median"}
    assert problem == f"analysis median: {failures['median']}"
    assert "v holds a value that TDengine cannot" in failures["nan"]
    assert "several states begin at" in failures["ties"]
    assert bench.rows("fine", "x") == [(3,)]


def test_a_dropped_supertable_stops_only_its_analysis(plant):
    db = create_meters(plant, readings(random.Random(3), range(5)))
    plant.configure(analysis("a", "tdengine", "meters", TRIGGERS["session"], "SELECT sum(n) AS x FROM window_rows"))
    plant.store.server.link.execute(f"DROP STABLE {db}.meters")
    assert "does not exist" in plant.attempt(T0 + DAY).failures["a"]


def test_events_are_raised_from_pushed_down_results(bench):
    bench.store.define(SENSORS)
    bench.write("sensors", readings(random.Random(4), range(100)))
    more = 'partition_by = ["host"]\nevent = { when = "x > 12" }'
    bench.configure(twins("sensors", TRIGGERS["tumbling"], sql="SELECT sum(n) AS x FROM window_rows", more=more))
    bench.advance(T0 + 5 * DAY)
    events = bench.rows("events", "source ts")
    local, pushed = ([time for source, time in events if source == name] for name in ("by_local", "by_tdengine"))
    assert pushed == local != []
