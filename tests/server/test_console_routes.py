"""Analyses' output, previews, cells and past reports."""

import json
from pathlib import Path

import pytest

CELLS = {"Accept": "application/vnd.tsbaseline.cells+json"}
HOURLY = """
source = "readings"
partition_by = ["host"]
trigger = { kind = "periodic", every = "1h" }
sql = "SELECT max(cpu) AS peak, count(*) AS n FROM window_rows"
event = { when = "peak > 90", message = "hot" }
"""
CONFIG = f"""
[reports.daily]
[analyses.each]
source = "readings"
partition_by = ["host"]
trigger = {{ kind = "data" }}
sql = "SELECT cpu FROM window_rows"
[analyses.hourly]
{HOURLY}"""


@pytest.fixture(scope="module")
def api(serve_for_module):
    api = serve_for_module(CONFIG, at="2026-03-02T06:00")
    times = [f"2026-03-{1 + minute // 1440:02}T{minute // 60 % 24:02}:{minute % 60:02}:00Z" for minute in range(1790)]
    rows = [{"ts": ts, "host": "a", "cpu": 99.5 if at == 1500 else at % 7 + 0.5} for at, ts in enumerate(times)]
    rows += [{"ts": ts, "host": None, "cpu": 1.5} for ts in times[-3:]]
    api.client.post("/api/v1/tables/readings", json=rows).raise_for_status()
    api.at("2026-03-02T06:01")
    return api


def output(api, **query):
    return api.client.get("/api/v1/analysis-output", params=query).json()


def preview(api, **body):
    return api.client.post("/api/v1/analyses/preview", json={"name": "new"} | body)


def test_a_large_output_is_thinned_without_losing_its_spike(api):
    found = output(api, analysis="each")
    large, small = found["series"]
    assert (found["rows"], found["partitions"]) == (1793, ['["a"]', "[null]"])
    assert (large["thinned"], max(large["values"]), min(large["values"])) == (True, 99.5, 0.5)
    assert 500 <= len(large["values"]) <= 1000
    assert large["times_ms"] == sorted(large["times_ms"])
    assert (small["thinned"], small["values"]) == (False, [1.5] * 3)
    assert output(api, analysis="each", partition="[null]")["series"] == [small]
    assert output(api, analysis="each", search="A")["series"] == [large]
    assert output(api, analysis="each", since="2026-03-02T05:48")["rows"] == 4
    assert output(api, analysis="task_stats")["rows"] == 0
    assert "did you mean" in output(api, analysis="each", column="cpus")["error"].lower()


def test_a_preview_gives_what_the_saved_analysis_gave_and_stores_nothing(api):
    def marks():
        with api.service.reading() as store:
            return store.marks("seq:")

    before, since = marks(), "2026-03-01T20:30"
    for name in ("new", "hourly"):
        found = preview(api, name=name, toml=f"[analyses.{name}]\n{HOURLY}", since=since).json()
        assert found["output"] == output(api, analysis="hourly", since=since)
        assert (found["output"]["rows"], found["event_count"], found["events"]["rows"][0][-1]) == (11, 1, "hot")
    assert marks() == before
    assert preview(api, name="task_stats", values={}).json()["rows_read"] == 0
    whole = {"source": "readings", "trigger": {"kind": "periodic", "every": "1d"}}
    found = preview(api, values=whole | {"sql": "SELECT count(*) AS n FROM hourly"}).json()
    assert found["output"]["series"][0]["values"] == [24]


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("max(cpu)", "max(cpus)", "cpus"),
        ('"readings"', '"nothing"', "there is no table 'nothing'"),
        ('"1h"', '"often"', "every"),
        ("source =", "source", "not valid TOML"),
        ("source =", 'into = "readings"\nsource =', "is an input table"),
        ("FROM window_rows", "FROM read_csv('x')", "reads stored tables"),
        ('sql = "SELECT max(cpu) AS peak, count(*) AS n FROM window_rows"', 'sql_file = "other.sql"', "saved with"),
    ],
)
def test_a_faulty_definition_is_explained(api, old, new, error):
    answer = preview(api, toml=HOURLY.replace(old, new))
    assert answer.status_code == 400
    assert error in answer.json()["error"]


def test_cells_keep_order_and_digits_and_say_when_there_are_more(api):
    def cells(query):
        return api.client.post("/api/v1/sql", json={"query": query}, headers=CELLS).json()

    found = cells(
        """SELECT 9007199254740993 AS "2", NULL AS "1", [1] AS l, TIMESTAMPTZ '2026-01-01 01:00:00+01' AS t"""
    )
    assert [(each["name"], each["is_number"]) for each in found["columns"]][::2] == [("2", True), ("l", False)]
    assert found["rows"] == [["9007199254740993", None, "[1]", "2026-01-01T00:00:00.000000Z"]]
    found = cells("FROM range(2000000) ORDER BY 1 DESC")
    assert (len(found["rows"]), found["rows"][0], found["more"]) == (10_000, ["1999999"], True)


def test_only_recorded_reports_are_served(api):
    [made] = api.client.get("/api/v1/reports").json()["items"]
    assert (made["report"], made["formats"]) == ("daily", ["html", "md", "csv"])

    def file(**query):
        given = {"report": "daily", "period_start": made["period_start"]}
        return api.client.get("/api/v1/report-file", params=given | query)

    with api.service.reading() as store:
        path = Path(json.loads(store.value(f"SELECT files FROM {store.scan('reports')}"))[0])
    assert file().content == path.read_bytes()
    assert [file(report="../daily").status_code, file(period_start="2020-01-01").status_code] == [404, 404]
    assert file(format="toml").status_code == 400
    path.unlink()
    path.symlink_to(api.file)
    assert "no longer" in file().json()["error"]


@pytest.mark.parametrize(
    ("limit", "value", "error"),
    [
        ("sql_max_rows = 100", "1", "shorter period"),
        ("sql_memory_mb = 150", "max(length(repeat('x', 1000000000 + cpu::INT)))", "sql_memory_mb"),
        ('sql_timeout = "1s"', "(SELECT sum(hash(i)) FROM range(1000000000000) t(i))", "sql_timeout"),
    ],
)
def test_a_preview_keeps_to_the_limits_of_sql(api, limit, value, error):
    api.reconfigure(f"[server]\n{limit}\n{CONFIG}")
    assert error in preview(api, toml=HOURLY.replace("count(*)", value)).json()["error"]
    api.reconfigure(CONFIG)
