import tomllib

import pytest

from tsbaseline.analyses import advance_analyses
from tsbaseline.config.loading import settings_from
from tsbaseline.errors import ConfigError
from tsbaseline.resources import CONFIG_FOLDER
from tsbaseline.schedule.instants import DAY, HOUR, MINUTE

HOURLY = '{ kind = "periodic", every = "1h" }'
EACH_ROW = '{ kind = "data" }'
TOTAL = "SELECT sum(v) AS n FROM window_rows"


def analysis(name="a", sql=TOTAL, trigger=HOURLY, source="metrics", keys=""):
    return f"[analyses.{name}]\nsource = '{source}'\ntrigger = {trigger}\nsql = '''{sql}'''\n{keys}\n"


def test_a_window_closes_by_the_clock_after_its_wait(bench):
    bench.configure(analysis(keys='wait = "5m"'))
    bench.metrics((0, 1, "a", 1), (HOUR - 1, 2, "a", 2), (HOUR, 3, "a", 4), (-1, 4, "a", 8))
    bench.advance(HOUR + 5 * MINUTE - 1)
    assert bench.rows("a", "n") == [(8,)]
    assert bench.advance(HOUR + 5 * MINUTE) == 1
    assert bench.rows("a", "ts window_start window_end n") == [(0, -HOUR, 0, 8), (HOUR, 0, HOUR, 3)]


@pytest.mark.parametrize(
    ("schedule", "start", "end", "fires"),
    [
        ('every = "1d", offset = "9h"', "2026-10-24T22:00Z", "2026-10-25T23:00Z", "2026-10-26T08:00Z"),
        ('every = "1w"', "2026-10-18T22:00Z", "2026-10-25T23:00Z", "2026-10-25T23:00Z"),
        ('every = "1mo", offset = "2d"', "2026-09-30T22:00Z", "2026-10-31T23:00Z", "2026-11-02T23:00Z"),
        ('every = "1y"', "2025-12-31T23:00Z", "2026-12-31T23:00Z", "2026-12-31T23:00Z"),
        ('cron = "30 2 * * *"', "2026-10-25T00:30Z", "2026-10-26T01:30Z", "2026-10-26T01:30Z"),
        ('cron = "0 9 * * 1-5", offset = "5m"', "2026-10-23T07:00Z", "2026-10-26T08:00Z", "2026-10-26T08:05Z"),
    ],
)
def test_periods_follow_the_local_calendar(bench, schedule, start, end, fires):
    sql = "SELECT hour(min(ts)) AS local_hour FROM window_rows"
    bench.configure(
        analysis(sql=sql, trigger=f'{{ kind = "periodic", {schedule} }}', keys='timezone = "Europe/Berlin"')
    )
    bench.metrics(("2026-10-25T12:00Z", 1, "a", 1))
    assert bench.advance(bench.at(fires) - 1) == 0
    bench.advance(fires)
    assert bench.rows("a", "window_start window_end local_hour") == [(bench.at(start), bench.at(end), 13)]
    assert bench.store.value("SELECT current_setting('TimeZone')") == "UTC"


def test_data_fires_for_rows_with_a_value_in_its_columns(bench):
    bench.configure(
        analysis(sql="SELECT *, _wend = ts AS same FROM window_rows", trigger='{ kind = "data", columns = "v" }')
    )
    bench.metrics((1, 1, "a", 5), (1, 2, "a", 5), (2, 3, "a", None), (3, 4, "a", 6, 9))
    bench.advance(8)
    assert bench.rows("a", "ts id same") == [(1, 1, True), (1, 2, True)]
    assert bench.advance(9) == 1


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("PIVOT (SELECT host, v FROM window_rows) ON host IN ('a' AS n) USING sum(v)", [3, 4]),
        ("SELECT sum(v) + epoch(_wstart) AS n FROM (FROM window_rows USING SAMPLE 100 ROWS)", [3, 3604]),
        ("SELECT v AS n FROM window_rows ORDER BY v LIMIT (SELECT count(*) - 1 FROM window_rows)", [1]),
        ("WITH metrics AS (FROM window_rows) SELECT count(*) AS n FROM metrics", [1, 2]),
        ("SELECT sum(COLUMNS('^v$')) AS n FROM window_rows;", [3, 4]),
        ("SELECT sum(r['v']) AS n FROM window_rows r", [3, 4]),
        ("SELECT count(*) AS n FROM Metrics", [3, 3]),
    ],
)
def test_any_select_runs(bench, sql, expected):
    bench.configure(analysis(sql=sql))
    bench.metrics((0, 1, "a", 1), (1, 2, "a", 2), (HOUR, 3, "a", 4), (3 * HOUR, 4, "a", 8))
    bench.advance(2 * HOUR)
    assert [n for (n,) in bench.rows("a", "n")] == expected


def test_other_runs_are_seen_as_they_stood(bench):
    bench.configure(analysis(sql="SELECT status, ended_at IS NULL AS open FROM task_runs", trigger=EACH_ROW))
    run = {"task": "t", "business_time": 0, "status": "failed", "started_at": 10, "ended_at": 20}
    bench.write("task_runs", [run])
    bench.metrics((9, 1), (10, 2), (20, 3))
    bench.advance(DAY)
    assert bench.rows("a", "ts status open") == [(10, "running", True), (20, "failed", False)]


def test_a_view_is_seen_as_it_stood(bench):
    bench.configure(analysis(sql="SELECT status FROM baseline_current", trigger=EACH_ROW))
    said = [(1, "safe"), (5, "warning")]
    bench.write("baseline_status", [{"ts": ts, "baseline": "b", "business_time": 0, "status": s} for ts, s in said])
    bench.metrics((4, 1), (5, 2))
    bench.advance(DAY)
    assert bench.rows("a", "ts status") == [(4, "safe"), (5, "warning")]


def test_without_recalculation_results_stay_until_a_rewind(bench):
    keys = "recalculate = false"
    bench.configure(analysis(keys=keys) + analysis("b", "SELECT v FROM window_rows", EACH_ROW, keys=keys))
    bench.metrics((0, 1, "a", 1))
    bench.advance(HOUR)
    bench.metrics((0, 1, "a", 2))
    bench.advance(HOUR)
    bench.metrics((5, 2, "a", 4), (HOUR, 3, "a", 8))
    bench.advance(2 * HOUR)
    assert (bench.rows("a", "n"), bench.rows("b", "v")) == ([(1,), (8,)], [(1,), (4,), (8,)])
    bench.rewind(0)
    bench.advance(2 * HOUR)
    assert (bench.rows("a", "n"), bench.rows("b", "v")) == ([(6,), (8,)], [(2,), (4,), (8,)])


def test_analyses_feed_each_other_and_follow_a_changed_definition(bench):
    daily = analysis("daily", "SELECT max(n) AS most FROM window_rows", '{ kind = "periodic", every = "1d" }', "sums")
    bench.metrics((0, 1, "a", 1), (1, 2, "a", 2), (DAY, 3, "a", 4))
    for sql, most in [
        (TOTAL, [(3,), (4,)]),
        ("SELECT sum(v) * 2 AS n FROM window_rows", [(6,), (8,)]),
        ("SELECT sum(v) AS n, 1 AS other FROM window_rows HAVING count(*) > 1", [(3,)]),
    ]:
        bench.configure(daily + analysis(sql=sql, keys='into = "sums"'))
        assert bench.check() == []
        bench.advance(2 * DAY)
        assert bench.rows("daily", "most") == most


def test_a_failing_analysis_stops_no_other_and_is_retried(bench):
    bench.configure(analysis("bad", "SELECT host::INTEGER AS n FROM window_rows") + analysis())
    bench.metrics((0, 1, "x", 1))
    outcome = bench.attempt(HOUR)
    assert (list(outcome.failures), outcome.rows_written) == (["bad"], 1)
    assert "'x'" in outcome.failures["bad"]
    assert list(bench.attempt(HOUR).failures) == ["bad"]
    bench.metrics((0, 1, "7", 1))
    bench.advance(HOUR)
    assert bench.rows("bad", "n") == [(7,)]


def test_idle_analyses_run_no_sql(bench):
    bench.configure(analysis() + analysis("waiting", source="not_yet"), built_ins=True)
    bench.metrics((0, 1, "a", 1), (900 * DAY, 2, "a", 1))
    bench.advance(HOUR)
    bench.restart()
    bench.store.close()
    assert bench.advance(730 * DAY) == 0


def test_progress_is_reported(bench):
    bench.configure(analysis())
    bench.metrics((0, 1, "a", 1), (1, 2, "a", 1))
    calls = []
    advance_analyses(bench.store, bench.settings, HOUR, lambda *call: calls.append(call))
    assert calls == [("a", 2, 2)]


@pytest.mark.parametrize(
    ("toml", "problem"),
    [
        (
            analysis(sql="SELECT 'é',\n  vv FROM window_rows"),
            "sql, line 2, column 3: there is no column 'vv'; did you mean 'v'?",
        ),
        (analysis(sql="SELECT 'é' FROM FROM"), "sql, line 1, column 17: syntax error"),
        (analysis(sql="FROM metric"), "line 1, column 6: there is no table 'metric'; did you mean 'metrics'?"),
        (analysis(sql="SELECT v, count(*) FROM window_rows", keys="partition_by = 'host'"), "GROUP BY"),
        (analysis(keys="where = 'v > 1 AND hots = 2'"), "where, line 1, column 11"),
        (analysis(keys="where = 'true) OR (true'"), "where, line 1, column 5: syntax error"),
        (analysis(keys="where = 'v IN (FROM metrics)'"), "cannot read tables"),
        (analysis(keys="partition_by = 'hots'"), "did you mean 'host'?"),
        (analysis(keys="time = 'v'"), "holds BIGINT, not times"),
        (analysis(sql="SELECT max(ts) AS ts FROM window_rows"), "rename yours"),
        (analysis(sql="SELECT v FROM window_rows", trigger='{ kind = "data", preceding = 1 }'), "select ts as it is"),
        (analysis(sql="SELECT now() AS n"), "use _wend"),
        (analysis(sql="PIVOT window_rows ON host"), "must list its columns"),
        (analysis(sql="DELETE FROM metrics"), "only one SELECT"),
        (analysis(sql="SELECT 1; SELECT 2"), "only one SELECT"),
        (analysis(sql="WITH gone AS (DELETE FROM metrics RETURNING v) FROM gone"), "can only read"),
        (analysis(sql="FROM read_text('tsbaseline.toml')"), "only table functions"),
        (analysis(sql="FROM 'tsbaseline.toml'"), "there is no table"),
        (analysis(sql="SELECT v FROM main.metrics"), "without its schema"),
        (analysis(keys="into = 'METRICS'"), "is an input table"),
        (analysis(keys="into = 'later'") + "[tables.later]", "is an input table"),
        (analysis(keys="into = 'baseline_status'"), "belongs to baselines"),
        (analysis("b", keys="into = 'a'") + analysis(), "belongs to analysis b"),
        (analysis(source="a"), "cycle: a -> a"),
        (analysis(source="baseline_current"), "use its table, baseline_status"),
        ("[analyses.a]\nsource = 'metrics'", "trigger: this key is required"),
    ],
)
def test_check_and_advance_name_the_same_mistake(bench, toml, problem):
    bench.configure(toml)
    bench.metrics((0, 1, "a", 1))
    (found,) = bench.check()
    assert problem in found
    assert found.startswith(f"analysis a: {bench.folder / 'tsbaseline.toml'}: ")
    assert found.endswith(bench.attempt(HOUR).failures["a"])
    assert bench.rows("metrics", "v") == [(1,)]


def test_check_binds_files_and_outputs_to_come_on_a_read_only_store(bench):
    (bench.folder / "b.sql").write_text("-- totals\nSELECT max(total) FROM window_rows")
    second = f"[analyses.b]\nsource = 'a'\ntrigger = {HOURLY}\nsql_file = 'b.sql'\n"
    bench.configure(second + analysis() + analysis("c", source="not_yet"), built_ins=True)
    bench.restart(read_only=True)
    (found,) = bench.check()
    assert found.startswith(f"analysis b: {bench.folder / 'b.sql'}, line 2, column 12: ")


@pytest.mark.parametrize(
    ("trigger", "problem"),
    [
        ('{ kind = "periodic" }', "either every or cron"),
        ('{ kind = "periodic", every = "1d12h" }', "mixes"),
        ('{ kind = "data", preceeding = 2 }', "did you mean 'preceding'"),
    ],
)
def test_a_wrong_trigger_is_refused_on_loading(trigger, problem):
    with pytest.raises(ConfigError, match=problem):
        settings_from(tomllib.loads(analysis(trigger=trigger)))


@pytest.mark.parametrize(
    ("file", "table", "columns", "last"),
    [
        ("periodic", "daily_runs", "runs failures", (1, 1)),
        ("periodic", "runs_per_shift", "window_start runs", (DAY + 6 * HOUR, 0)),
        ("data", "queue_waits", "wait_s", (60,)),
        ("data", "failure_rate", "ts rate", (DAY + HOUR, 0.5)),
    ],
)
def test_the_examples_run(bench, file, table, columns, last):
    bench.configure((CONFIG_FOLDER / f"{file}.toml").read_text())
    for day, status in enumerate(["success", "failed"]):
        times = {"business_time": 0, "queued_at": 0, "started_at": MINUTE, "ended_at": HOUR}
        run = {name: day * DAY + time for name, time in times.items()}
        bench.write("task_runs", [run | {"task": "t", "status": status, "kind": "scheduled", "attempt": 1}])
    bench.advance(2 * DAY + 2 * HOUR)
    assert last in bench.rows(table, columns)


def test_an_interrupted_attempt_leaves_no_result_beyond_a_shorter_retry(bench, monkeypatch):
    bench.configure(
        """[analyses.daily]
        source = "metrics"
        trigger = { kind = "periodic", every = "1d" }
        sql = "SELECT sum(v) AS total FROM window_rows"
        """
    )
    bench.metrics(("2026-01-01T05:00", 1, "a", 1), ("2026-01-03T05:00", 2, "a", 2))
    bench.advance("2026-01-02")
    with monkeypatch.context() as broken:
        broken.setattr("tsbaseline.analyses.step._due_at", lambda *_: int("interrupted"))
        assert "daily" in bench.attempt("2026-01-05").failures
    bench.store.remove("metrics", where="id = 2")
    bench.advance("2026-01-03")
    bench.advance("2026-01-05")
    assert bench.rows("daily", "total") == [(1,)]
