"""SQL from outside: the same answers as inside, and nothing else."""

import json
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from tsbaseline.config.loading import settings_from
from tsbaseline.errors import QueryError
from tsbaseline.project.queries import json_pieces, user_query
from tsbaseline.server.sandbox.pool import Sandbox
from tsbaseline.store import Table
from tsbaseline.store.tables import TIME

ARROW = "application/vnd.apache.arrow.stream"
LIMITS = {"sql_memory_mb": 256, "sql_max_rows": 1000, "sql_max_result_mb": 1}


@pytest.fixture(scope="module")
def sandbox():
    with closing(Sandbox()) as sandbox:
        yield sandbox


def run(sandbox, store, query, format="json", **limits):
    return b"".join(sandbox.run(store, settings_from({"server": LIMITS | limits}), query, format))


def fill(store, rows):
    store.define(Table('a/"b', {"ts": TIME, "wide": "HUGEINT", "list": "DOUBLE[]"}))
    store.add('a/"b', "SELECT now() AS ts, 1::HUGEINT << 100 AS wide, [1.5, NULL] AS list")
    store.define(Table("m", {"ts": TIME, "host": "VARCHAR", "v": "BIGINT"}))
    store.add("m", f"SELECT to_timestamp(range) AS ts, 'h' || range % 3 AS host, range AS v FROM range({rows})")


def test_answers_are_those_of_the_store_itself(sandbox, store):
    fill(store, 100_000)
    early, late = "ts < '1970-01-01 01:00:00Z'", "ts >= '1970-01-02 00:00:00Z'"
    for query in [
        "SELECT count(*) FROM m; -- all",
        f"SELECT host, sum(v) FROM M WHERE {late} AND host != 'h1' GROUP BY ALL ORDER BY ALL",
        f"SELECT (SELECT sum(v) FROM m WHERE {early}), (SELECT max(host) FROM m WHERE {late})",
        f"SELECT count(*) FROM m WHERE {early} OR v = 99999",
        "SELECT sum(a.v) FROM m a JOIN (FROM m LIMIT 5) b USING (ts)",
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT v + 1 FROM r JOIN m ON v = n WHERE n < 4) FROM r ORDER BY n",
        "PIVOT (FROM m WHERE v < 9) ON host USING sum(v) GROUP BY host ORDER BY host",
        "FROM m ORDER BY ts DESC LIMIT 2",
        "SELECT count(*) FROM query('FROM ' || chr(109))",
        'FROM "a/""b"',
        "FROM baseline_current",
        "DESCRIBE m",
    ]:
        with user_query(store, query) as rows:
            expected = "".join(json_pieces(rows))
        assert run(sandbox, store, query).decode() == expected, query
    assert {"m", "events"} < {row["name"] for row in json.loads(run(sandbox, store, "SHOW TABLES"))}


def test_a_query_cannot_write_read_files_or_change_settings(sandbox, store, tmp_path):
    fill(store, 5)
    file = tmp_path / "private.csv"
    file.write_text("a\n1\n")
    for query in [
        "DELETE FROM m",
        "WITH gone AS (DELETE FROM m RETURNING *) FROM gone",
        "SELECT 1); DROP VIEW m; FROM (SELECT 1",
        "SET threads = 4",
        f"COPY m TO '{file}'",
        f"FROM '{file}'",
        f"FROM read_text('{file}')",
        "FROM checkpoint()",
        "FROM query('FROM enable_logging()')",
        f"FROM query($$FROM enable_profiling(save_location := '{file}')$$)",
        "FROM tsb_meta.marks",
    ]:
        with pytest.raises(QueryError):
            run(sandbox, store, query)
    assert run(sandbox, store, "SELECT count(*) AS n, 'checkpoint()' AS t FROM m", "csv") == b"n,t\n5,checkpoint()\n"
    assert (file.read_text(), store.value("SELECT current_setting('enable_logging')")) == ("a\n1\n", False)


def test_each_limit_is_refused_by_its_name(sandbox, store):
    fill(store, 100_000)
    for format in ("json", "csv", "arrow"):
        assert run(sandbox, store, "FROM m LIMIT 1000", format)
        for query, key in [
            ("FROM m LIMIT 1001", "sql_max_rows"),
            ("FROM m", "sql_max_rows"),
            ("SELECT repeat('x', 2000000)", "sql_max_result_mb"),
        ]:
            with pytest.raises(QueryError, match=key):
                run(sandbox, store, query, format)
    with pytest.raises(QueryError, match="sql_timeout"):
        run(sandbox, store, "SELECT sum(hash(a.v + b.v)) FROM m a, m b", sql_timeout="200ms")
    assert store.value(f"SELECT count(*) FROM {store.scan('m')}") == 100_000


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="only Linux limits a process's memory")
def test_memory_that_duckdb_does_not_count_is_limited_too(sandbox, store):
    for query in ("SELECT length(repeat('x', 500000000))", "SELECT len(range(60000000))"):
        with pytest.raises(QueryError, match="sql_memory_mb"):
            run(sandbox, store, query)


def test_accept_chooses_the_format(serve):
    client = serve('timezone = "Europe/Berlin"').client

    def post(accept, query="SELECT TIMESTAMPTZ '2026-03-01 09:00' AS t, '=1+1' AS text"):
        return client.post("/api/v1/sql", json={"query": query}, headers={"Accept": accept})

    assert post("text/html, */*;q=0.8").json() == [{"t": "2026-03-01T09:00:00+01:00", "text": "=1+1"}]
    assert post("application/json;q=0.5, text/csv").text == "t,text\n2026-03-01T09:00:00+01:00,'=1+1\n"
    assert pl.read_ipc_stream(post(ARROW).content)["text"].to_list() == ["=1+1"]
    assert pl.read_ipc_stream(post(ARROW, "SELECT task FROM task_runs").content).shape == (0, 1)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert client.post("/api/v1/sql", content='{"query": "SELECT 1 AS a"}', headers=form).json() == [{"a": 1}]
    assert client.post("/api/v1/sql", content=r"""{"query": "SELECT '\ud800'"}""").status_code == 400
    assert post("text/html").status_code == 406
    late_fault = post("text/csv", "SELECT if(range = 99999, error('late'), 1) FROM range(100000)")
    assert (late_fault.status_code, "late" in late_fault.json()["error"]) == (400, True)
    assert 'Did you mean "events"' in post("*/*", "FROM evnts").json()["error"]
