import signal
import subprocess
import sys

import pytest

from tsbaseline import Project
from tsbaseline.schedule.instants import HOUR

ENDLESS = "SELECT sum(hash(i + v)) AS n FROM window_rows, range(1000000000000) t(i)"


def analysis(name="a", sql="SELECT sum(v) AS n FROM window_rows", keys="", source="metrics"):
    trigger = '{ kind = "periodic", every = "1h" }'
    return f"[analyses.{name}]\nsource = '{source}'\ntrigger = {trigger}\nsql = '''{sql}'''\n{keys}\n"


def states(bench, name="a"):
    return [row[2] for row in bench.rows("analysis_status", "analysis revision state") if row[0] == name]


def test_status_and_history_get_a_row_for_each_change(bench):
    cast = "SELECT host::INTEGER AS n FROM window_rows"
    labels = "name = \"It's A\"\ncategories = ['x', 'y']\n"
    bench.configure(analysis(sql=cast, keys=labels) + analysis("b", source="not_yet"))
    bench.metrics((0, 1, "x", 1), (3 * HOUR, 2, "8", 1))
    bench.attempt(HOUR)
    bench.attempt(2 * HOUR)
    bench.metrics((0, 1, "7", 1))
    bench.advance(2 * HOUR)
    for toml in (analysis(sql=cast, keys=labels + "enabled = false"), analysis(sql=cast, keys=labels), ""):
        bench.configure(toml)
        bench.advance(5 * HOUR)
    assert (states(bench), states(bench, "b")) == (
        ["failed", "ok", "disabled", "ok", "removed"],
        ["waiting", "removed"],
    )
    assert bench.rows("a", "n") == [(7,), (8,)]
    with bench.store.query("SELECT state, name, categories FROM analysis_current WHERE analysis = 'a'") as result:
        assert result.fetchall() == [("removed", "It's A", '["x", "y"]')]
    assert [row[2:] for row in bench.rows("config_history", "name revision change changed") if row[0] == "a"] == [
        ("created", None),
        ("changed", "enabled: null -> false"),
        ("changed", "enabled: false -> null"),
        ("removed", None),
    ]


@pytest.mark.parametrize("timeout", ["1ms", "100ms"])
def test_a_timeout_stops_no_other_and_is_retried(bench, timeout):
    bench.configure(analysis(sql=ENDLESS, keys=f"timeout = '{timeout}'") + analysis("b"))
    bench.metrics((0, 1, "x", 1))
    for _ in range(2):
        assert f"more than {timeout}" in bench.attempt(HOUR).failures["a"]
    assert bench.rows("b", "n") == [(1,)]
    assert bench.store.value("SELECT current_setting('max_execution_time')") == 0
    bench.configure(analysis())
    bench.advance(HOUR)
    assert (states(bench), bench.rows("a", "n")) == (["timed_out", "ok"], [(1,)])


def test_a_failure_inside_a_transaction_leaves_the_store_usable(bench, monkeypatch):
    apply = bench.store.backend.apply

    def failing(table, *arguments, **options):
        added = apply(table, *arguments, **options)
        return bench.store.value("SELECT error('no room')") if table.name == "a" else added

    bench.configure(analysis() + analysis("b"))
    bench.metrics((0, 1, "x", 1))
    with monkeypatch.context() as patch:
        patch.setattr(bench.store.backend, "apply", failing)
        assert list(bench.attempt(HOUR).failures) == ["a"]
    bench.advance(HOUR)
    assert bench.rows("a", "n") == bench.rows("b", "n") == [(1,)]


def test_idle_analyses_are_not_parsed(bench, monkeypatch):
    bench.configure(analysis(keys="filter = 'n > 0'\nevent = { when = 'n > 0' }") + analysis("b", source="not_yet"))
    bench.metrics((0, 1, "x", 1))
    bench.advance(HOUR)
    bench.restart()
    bench.store.close()
    monkeypatch.delattr("tsbaseline.analyses.definitions.parse_query")
    assert bench.advance(9 * HOUR) == 0


def project_in(folder, toml):
    (folder / "tsbaseline.toml").write_text(toml)
    project = Project(folder / "tsbaseline.toml")
    project.ingest([{"ts": "2026-03-01T00:10", "v": 1}], into="metrics")
    return project


def test_status_mentions_a_failing_analysis(tmp_path):
    project = project_in(tmp_path, analysis(sql="SELECT error('boom') AS n FROM window_rows"))
    project.run("2026-03-02")
    assert any("Analysis a is failing" in note and "boom" in note for note in project.overview().notes)
    assert project.overview("2026-03-01").failing == {}


def test_what_the_first_step_itself_says_is_history_too(tmp_path):
    watchdog = """[analyses.watchdog]
        source = 'analysis_status'
        partition_by = 'analysis'
        trigger = { kind = 'data' }
        sql = 'SELECT state FROM window_rows'
        event = { when = "state = 'failed'", message = '{analysis}' }\n"""
    project_in(tmp_path, watchdog + analysis(sql="nonsense")).run("2026-03-02")
    project = project_in(tmp_path, watchdog + analysis(sql="nonsense") + analysis("b", "nonsense"))
    project.run("2026-03-03")
    assert project.sql("SELECT message, alert FROM events ORDER BY ts").rows() == [("a", False), ("b", True)]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_run_in_a_long_statement(tmp_path):
    project = project_in(tmp_path, analysis(sql=ENDLESS))
    announcing = """
import signal, threading
from tsbaseline.analyses.query import Query
from tsbaseline.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
results = Query.results
def announced(query, *arguments):
    threading.Timer(0.3, print, ["running"]).start()
    return results(query, *arguments)
Query.results = announced
main()"""
    with subprocess.Popen([sys.executable, "-uc", announcing, "run"], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 130
        finally:
            process.kill()
    assert project.sql("SELECT count(*) FROM metrics").item() == 1
