"""External tables and native queries, on a real server."""

import random
import tomllib
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest

from tsbaseline.analyses import advance_analyses, check_analyses
from tsbaseline.config.loading import settings_from
from tsbaseline.errors import ConfigError, InputError, QueryError
from tsbaseline.ingest import ingest
from tsbaseline.project import Project
from tsbaseline.project.access import attach_external
from tsbaseline.project.queries import user_query
from tsbaseline.schedule.instants import HOUR, MINUTE
from tsbaseline.store import Range, Table, open_store
from tsbaseline.store.tables import TIME
from tsbaseline.store.tdengine.address import Address
from tsbaseline.store.tdengine.link import Link
from tsbaseline.store.tdengine.native import _one_read, native_query

NOON = datetime(2026, 7, 1, 12, tzinfo=UTC)
T0 = int(NOON.timestamp()) * 1_000_000
NO_BUILT_INS = "[analyses.task_stats]\nenabled = false\n[analyses.task_averages]\nenabled = false\n"


class Plant:
    """Another program with a database of its own, beside a store."""

    def __init__(self, url, folder):
        self.url, self.folder, self.link = url, folder, Link(Address.parse(url), 30)
        self.db, self.run = self.link.address.database + "_plant", self.link.execute
        self.store, self.fetched = None, []

    def create(self, unit="ms"):
        self.run(f"CREATE DATABASE {self.db} PRECISION '{unit}' VGROUPS 1 BUFFER 3")
        self.run(f"CREATE STABLE {self.db}.meters (ts TIMESTAMP, v INT, note VARCHAR(9)) TAGS (`host` VARCHAR(9))")

    def insert(self, *rows):
        values = (
            f"{self.db}.{h} USING {self.db}.meters TAGS ('{h}') VALUES ({t // 1000}, {v}, '')" for t, h, v in rows
        )
        self.run(f"INSERT INTO {' '.join(values)}")

    def open(self, toml="", *, read_only=False):
        declared = f'[tables.m]\nexternal = "{self.db}.meters"\nlook_back = "30m"\n'
        self.settings = settings_from(tomllib.loads(NO_BUILT_INS + declared + toml))
        self.store = open_store(self.url, folder=self.folder, read_only=read_only)
        attach_external(self.store, self.settings)
        link = self.store.server.link
        exchange = link.exchange

        def counting(verb, sql, convert):
            def count(block):
                self.fetched.append((sql, len(block[0])))
                return convert(block)

            return exchange(verb, sql, count)

        link.exchange = counting
        return self.store

    def taken_from(self, table):
        """The statements that gave rows of a table since the last call, and how many rows."""
        own = [(sql, rows) for sql, rows in self.fetched if f"`{table}` WHERE" in sql]
        self.fetched.clear()
        return " ".join(sql for sql, _ in own), sum(rows for _, rows in own)

    def advance(self, until):
        outcome = advance_analyses(self.store, self.settings, until)
        assert outcome.failures == {}
        return outcome.rows_written


@pytest.fixture
def plant(tdengine_url, tmp_path):
    plant = Plant(tdengine_url, tmp_path)
    yield plant
    if plant.store:
        plant.store.close()
    plant.run(f"DROP DATABASE IF EXISTS {plant.db}")
    plant.link.close()


def ask(store, sql):
    with user_query(store, sql) as rows:
        return pl.DataFrame(rows.arrow_reader().read_all()).rows()


def results(store, name):
    return store.frame(f"SELECT * EXCLUDE (_seq) FROM {store.scan(name)} ORDER BY ALL").rows()


@pytest.mark.parametrize(("unit", "per_ms"), [("ms", 1), ("us", 1000), ("ns", 1_000_000)])
def test_every_type_and_precision_arrives_exactly(plant, monkeypatch, unit, per_ms):
    monkeypatch.setenv("TZ", "America/New_York")
    plant.create(unit)
    columns = {
        "b BOOL": ("true", True),
        "t TINYINT UNSIGNED": ("255", 255),
        "u BIGINT UNSIGNED": (str(2**64 - 1), 2**64 - 1),
        "f FLOAT": ("1.5", 1.5),
        "d DOUBLE": ("0.1", 0.1),
        "`Value` NCHAR(4)": ("'温度'", "温度"),
        "raw VARBINARY(4)": ("'\\x00ff'", b"\0\xff"),
        "price DECIMAL(10,2)": ("1.25", Decimal("1.25")),
        "big DECIMAL(30,4)": ("-7", Decimal(-7)),
        "seen TIMESTAMP": (str(T0 // 1000 * per_ms), NOON),
    }
    at, values = T0 // 1000 * per_ms, [value for _, value in columns.values()]
    plant.run(f"CREATE STABLE {plant.db}.`All` (`when` TIMESTAMP, {', '.join(columns)}) TAGS (info JSON)")
    plant.run(
        f"""INSERT INTO {plant.db}.one USING {plant.db}.`All` TAGS ('{{"k":1}}')
        VALUES ({at - 1}{", NULL" * len(columns)}) ({at}, {", ".join(text for text, _ in columns.values())})"""
    )
    # Reading needs no database of the store's own.
    store = plant.open(f'[tables.a]\nexternal = "{plant.db}.`All`"', read_only=True)
    before = T0 - (1000 if unit == "ms" else 1)
    assert ask(store, f"FROM a WHERE \"when\" >= '{NOON}'") == [(NOON, *values, '{"k":1}', "one")]
    assert ask(store, 'SELECT epoch_us("when"), price, seen, raw FROM a WHERE b IS NULL') == [
        (before, None, None, None)
    ]
    for start, end, count in [(before, T0, 1), (before + 1, T0, 0), (before + 1, T0 + 1, 1), (-(2**61), 2**61, 2)]:
        store.look_again()
        assert store.value(f"SELECT count(*) FROM {store.scan('a', Range('when', start, end))}") == count
    assert [store.earliest("a", "when", start) for start in (0, before + 1, T0 + 1)] == [before, T0, None]
    assert store.earliest("a", "seen", 0) == T0

    native = native_query(store, f"SELECT * FROM {plant.db}.`All` ORDER BY `when`")
    assert native["when"].dt.epoch("ns").to_list() == [(at - 1) * 10**6 // per_ms, T0 * 1000]
    assert native.row(1)[1:] == (*values, '{"k":1}')
    assert native.row(0)[1:-1] == (None,) * len(values)
    assert native_query(store, f"SELECT `when`, d FROM {plant.db}.`All` WHERE d > 1").schema == {
        "when": pl.Datetime("us", "UTC"),
        "d": pl.Float64,
    }


TOTAL = "SELECT count(*) AS n, sum(v) AS total FROM window_rows"
LAGGED = "SELECT ts, v, lag(v) OVER (ORDER BY ts) AS before FROM window_rows"
TRIGGERS = {
    "tumbling": ('kind = "sliding", every = "5m"', TOTAL),
    "overlapping": ('kind = "sliding", interval = "40m", every = "10m"', TOTAL),
    "timed": ('kind = "periodic", every = "10m"', TOTAL),
    "each_row": ('kind = "data"', "SELECT v FROM window_rows"),
    "lagged": ('kind = "data", preceding = 1', LAGGED),
    "states": ('kind = "state", column = "v"', TOTAL),
    "episodes": ('kind = "event", start = "v > 1", end = "v = 0"', TOTAL),
    "sessions": ('kind = "session", gap = "4m"', TOTAL),
    "counted": ('kind = "count", rows = 3', TOTAL),
    "odd": ('kind = "anomaly", column = "v", algorithm = "ksigma", params = {min_rows = 3, k = 1}', TOTAL),
    "by_value": ('kind = "data", preceding = 1, order_by = "v"', "SELECT ts, v, v * 2 AS twice FROM window_rows"),
    "with_empty": ('kind = "sliding", every = "5m"', TOTAL, "empty = true"),
    "early": ('kind = "session", gap = "4m"', TOTAL, 'early = "1m"'),
    "ranged": ('kind = "data"', TOTAL, 'window = {start = "-10m", end = "0s"}'),
}


@pytest.mark.parametrize("name", TRIGGERS)
def test_late_changed_and_deleted_rows_give_the_results_of_a_fresh_run(plant, tmp_path, name):
    trigger, sql, *options = TRIGGERS[name]
    plant.create()
    store = plant.open(
        f'[analyses.{name}]\nsource = "m"\npartition_by = "host"\ntrigger = {{{trigger}}}\nsql = "{sql}"\n'
        + "".join(options)
    )
    local = settings_from({"analyses": {name: plant.settings.analyses[name].model_dump(exclude_unset=True)}})
    chance, rows = random.Random(name), {}
    for now in range(60, 140, 20):
        recent = range(0 if now == 60 else now - 49, now + 5)
        new = {
            (minute, chance.choice("abc")): chance.choice([0, 1, 2, 2, 2, 90]) for minute in chance.sample(recent, 30)
        }
        plant.insert(*((T0 + minute * MINUTE, host, v) for (minute, host), v in new.items()))
        rows |= new
        # One host loses all of its recent rows, and another a few.
        for host, start, end in [(chance.choice("abc"), recent[0], recent[-1]), ("a", now - 40, now - 30)]:
            first, last = ((T0 + minute * MINUTE) // 1000 for minute in (start, end))
            plant.run(f"DELETE FROM {plant.db}.{host} WHERE ts >= {first} AND ts <= {last}")
            rows = {(minute, h): v for (minute, h), v in rows.items() if not (h == host and start <= minute <= end)}
        plant.advance(T0 + now * MINUTE)

        fresh = open_store("duckdb:///:memory:", folder=tmp_path)
        fresh.define(Table("m", {"ts": TIME, "host": "VARCHAR", "v": "BIGINT"}))
        listed = ", ".join(f"(make_timestamptz({T0 + minute * MINUTE}), '{h}', {v})" for (minute, h), v in rows.items())
        fresh.write("m", f"FROM (VALUES {listed}) _(ts, host, v)")
        assert advance_analyses(fresh, local, T0 + now * MINUTE).failures == {}
        assert results(store, name) == results(fresh, name)
        fresh.close()
    written = store.last_seq(name)
    assert written
    assert plant.advance(T0 + now * MINUTE) == 0
    assert store.last_seq(name) == written


def summed(name, source, sql=TOTAL):
    trigger = '{kind = "sliding", every = "10m"}'
    return f'[analyses.{name}]\nsource = "{source}"\ntrigger = {trigger}\nsql = "{sql}"\n'


def test_a_step_fetches_only_its_columns_of_the_look_back(plant):
    plant.create()
    plant.insert(*((T0 + minute * MINUTE, "a", 1) for minute in range(1000)))
    store = plant.open(summed("sums", "m"))
    plant.advance(T0 + 10 * HOUR)
    sql, rows = plant.taken_from("meters")
    assert 600 <= rows <= 601
    assert "note" not in sql
    plant.insert((T0 + 1, "a", 5), (T0 + 10 * HOUR - 29 * MINUTE, "a", 5))
    plant.advance(T0 + 10 * HOUR + 10 * MINUTE)
    assert 40 <= plant.taken_from("meters")[1] <= 41
    assert ask(store, "SELECT epoch_us(window_start), total FROM sums WHERE total <> 10") == [(T0 + 570 * MINUTE, 14)]
    assert ask(store, "SELECT count(v) FROM m JOIN sums USING (ts) WHERE m.ts < '2026-07-01 12:25Z'") == [(2,)]
    sql, rows = plant.taken_from("meters")
    assert (rows, "host" in sql) == (25, False)


def test_the_stores_own_tables_are_fetched_only_as_far_as_needed(plant):
    store = plant.open(summed("sums", "own"))
    store.define(Table("own", {"ts": TIME, "v": "BIGINT", "note": "VARCHAR"}))
    store.write("own", f"SELECT make_timestamptz({T0} + range * {MINUTE}) AS ts, 1 AS v, 'x' AS note FROM range(1000)")
    for until, most in [(T0 + HOUR, 61), (T0 + HOUR + 10 * MINUTE, 11)]:
        store.close()
        store = plant.open(summed("sums", "own"))
        plant.fetched.clear()
        plant.advance(until)
        sql, rows = plant.taken_from("own")
        assert most - 1 <= rows <= most + 2
        assert "note" not in sql
    assert ask(store, "SELECT count(*) FROM own WHERE ts >= '2026-07-02 04:30Z'") == [(10,)]
    assert plant.taken_from("own")[1] == 10
    assert ask(store, "PIVOT (SELECT note, v FROM own WHERE ts >= '2026-07-02 04:35Z') ON note USING sum(v)") == [(5,)]
    assert plant.taken_from("own")[1] == 5
    assert len(ask(store, "DESCRIBE own")) == 3
    with pytest.raises(QueryError, match=r"LINE 1: SELECT vv FROM own\n"):
        ask(store, "SELECT vv FROM own")
    assert plant.taken_from("own")[1] == 0


def test_a_query_sees_late_rows_of_another_external_table(plant):
    plant.create()
    store = plant.open(summed("seen", "own", "SELECT (SELECT sum(v) FROM m) AS total"))
    store.define(Table("own", {"ts": TIME}))
    store.write("own", f"SELECT make_timestamptz({T0}) AS ts")
    for v in (3, 4):
        plant.insert((T0 + MINUTE, "a", v))
        plant.advance(T0 + 20 * MINUTE)
        assert ask(store, "SELECT total FROM seen") == [(v,)]


def test_pointing_a_name_at_another_table_computes_afresh(plant):
    plant.create()
    plant.insert((T0, "a", 1), (T0, "b", 2))
    store = plant.open(summed("sums", "m"))
    for location, total in [("meters", 3), ("b", 2)]:
        store.attach("m", f"{plant.db}.{location}", HOUR)
        plant.advance(T0 + 9 * HOUR)
        assert ask(store, "SELECT total FROM sums") == [(total,)]


def test_a_table_in_the_stores_database_is_found_and_only_read(plant, tmp_path):
    own = plant.link.address.database
    plant.run(f"CREATE DATABASE {own} PRECISION 'us' VGROUPS 1")
    for name in ("plain", "unnamed"):
        plant.run(f"CREATE TABLE {own}.{name} (ts TIMESTAMP, v INT)")
        plant.run(f"INSERT INTO {own}.{name} VALUES ({T0}, 7)")
    config = tomllib.loads(summed("sums", "plain")) | {"store": {"url": plant.url}}
    project = Project(config)
    assert project.sql("SELECT v FROM unnamed").rows() == [(7,)]
    project.run(until="2026-09-01")
    assert project.sql("SELECT total, v FROM sums, plain").rows() == [(7, 7)]
    with pytest.raises(ConfigError, match="only reads it"):
        Project(config | {"tables": {"plain": {"retention": "1m"}}}).run(until="2026-09-02")

    store = plant.open(summed("plain", "m"))
    assert "table plain is an input table" in check_analyses(store, plant.settings)[0]
    for refused in (
        lambda: ingest(store, plant.settings, [{"ts": NOON, "v": 1}], into="Unnamed"),
        lambda: ingest(store, plant.settings, [{"ts": NOON, "v": 1}], into="m"),
        lambda: store.write("plain", "SELECT now() AS ts"),
        lambda: store.define(Table("plain", {"ts": TIME, "more": "BIGINT"})),
        lambda: store.remove("plain"),
        lambda: store.drop("plain"),
    ):
        with pytest.raises(InputError, match="written by another program"):
            refused()
    for name in ("plain", "unnamed"):
        assert native_query(store, f"SELECT * FROM {name}").rows() == [(NOON, 7)]


def test_a_missing_table_stops_only_what_reads_it(plant):
    store = plant.open(summed("sums", "m") + summed("beside", "events", "SELECT count(*) AS n FROM m"))
    message = f"tables.m.external: TDengine has no table {plant.db}.meters"
    assert advance_analyses(store, plant.settings, T0).failures == {"sums": message, "beside": message}
    assert ask(store, "SELECT count(*) FROM events") == [(0,)]
    with pytest.raises(QueryError, match=message):
        ask(store, "FROM m")


def test_a_native_query_finds_its_database_after_a_reconnect(plant):
    store = plant.open()
    link = store.server.link
    execute, drops = link.execute, [link.interrupt]

    def dropping(sql, **options):
        execute(sql, **options)
        while drops:
            drops.pop()()

    link.execute = dropping
    assert native_query(store, "SELECT count(*) AS n, 'a;' AS n FROM events; -- all").to_dicts() == [
        {"n": 0, "n_1": "a;"}
    ]
    with pytest.raises(QueryError, match="not exist"):
        native_query(store, "SELECT * FROM nowhere")


def test_a_duckdb_store_has_neither(tmp_path):
    config = {"store": {"url": "duckdb:///:memory:"}}
    with pytest.raises(ConfigError, match=r"tables\.m\.external: only a TDengine store"):
        Project(config | {"tables": {"m": {"external": "plant.meters"}}}).sql("SELECT 1")
    with Project(config) as project, project.reading() as store, pytest.raises(QueryError, match="goes to TDengine"):
        native_query(store, "SELECT 1")


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "DROP TABLE t",
        "/* SELECT */ DELETE FROM t",
        "-- SELECT\nDELETE FROM t",
        "INSERT INTO t SELECT * FROM u",
        "EXPLAIN ANALYZE INSERT INTO t SELECT * FROM u",
        "USE other",
        "SELECT 1; SELECT 2",
        "SELECT '\\\\'; DROP TABLE t",
        "SELECT 1\0 FROM t",
    ],
)
def test_a_native_statement_that_is_not_one_read_is_refused(sql):
    with pytest.raises(QueryError, match="only one read-only query"):
        _one_read(sql)


@pytest.mark.parametrize(
    "sql", ["show stables", "DESC t", "(SELECT 1) UNION (SELECT 2)", "EXPLAIN VERBOSE true SELECT 'a\\';', `b;` FROM t"]
)
def test_a_native_read_is_sent_as_it_is(sql):
    assert _one_read(f"-- why;\n{sql} ; /* done */") == sql
