"""Copies, retention and workers. Each is held against a store that simply went on."""

import json
import subprocess
import sys
from datetime import datetime

import pytest

from tsbaseline import ConfigError, InputError, Project, StoreError
from tsbaseline.schedule.instants import to_instant
from tsbaseline.store import copying, open_store

MEMORY = "duckdb:///:memory:"
BASELINES = {name: {"tasks": [name], "commit": "09:00", "notify": ["oncall"]} for name in ("a", "b")}
HOT = {
    "source": "heat",
    "trigger": {"kind": "sliding", "every": "1d"},
    "sql": "SELECT count(*) AS n, max(v) AS top FROM window_rows",
    "event": {"when": "top > 5", "notify": ["oncall"]},
}
NO_STOCK = {name: {"enabled": False} for name in ("task_stats", "task_averages")}
SAID = ["baseline_status", "baseline_instances", "events", "hot", "analysis_status", "config_history"]


def project(url, progress=None, **more):
    config = {"store": {"url": url}, "baselines": BASELINES, "analyses": NO_STOCK | {"hot": HOT}}
    return Project(config | more, progress=progress, lock_wait_s=0)


def runs(*days, end="02:00"):
    return [
        {
            "task": task,
            "business_time": day,
            "status": "success",
            "started_at": f"{day} 01:00",
            "ended_at": f"{day} {end}",
        }
        for day in (f"2026-03-{day:02}" for day in days)
        for task in "ab"
    ]


def heat(*days, v=1, hours=(3, 15)):
    return [{"ts": f"2026-03-{day:02} {hour:02}:00", "v": v} for day in days for hour in hours]


def begun(project):
    project.ingest(runs(1, 2))
    project.ingest(heat(1) + heat(2, v=9), into="heat")
    project.run("2026-03-03T05:00")
    return project


def said(project, tables=SAID):
    return {table: project.sql(f"FROM {table} ORDER BY ALL").rows() for table in tables}


def alerts(project):
    return project.sql("SELECT source, kind, ts FROM events WHERE alert ORDER BY ALL").rows()


def worker(name, baselines=(), analyses=()):
    return {"name": name, "baselines": baselines, "analyses": analyses}


class Stop(Exception):
    pass


def stop_at(table):
    def progress(label, done, total):
        if label == f"Copying {table}":
            raise Stop

    return progress


def contents(project):
    with project.reading() as store:
        scans = {(name, old): store.scan(name, removed=old) for name in store.tables for old in (False, True)}
        marks = json.dumps(store.marks(""), sort_keys=True)
        return marks, {key: store.frame(f"FROM {rows} ORDER BY ALL").rows() for key, rows in scans.items()}


def test_a_copy_there_and_back_goes_on_where_the_original_stood(store_url, tmp_path):
    original = begun(project(MEMORY))
    original.ingest(runs(2, end="03:00"))
    original.ingest([{"task": "a", "upstream": "z"}], into="dependencies")
    result = original.copy(store_url)
    assert (result.rows["task_runs"], result.removed_rows["task_runs"], result.rows["dependencies"]) == (4, 2, 1)
    back = f"duckdb:///{tmp_path / 'back.duckdb'}"
    project(store_url).copy(back)
    assert contents(project(back)) == contents(original)
    assert original.copy(back).notes == ["The target already is a copy of this store."]
    for each in (original, project(store_url)):
        each.run("2026-03-03T12:00")
    assert said(project(store_url), SAID[:4]) == said(original, SAID[:4])
    assert alerts(original)


def test_an_interrupted_copy_is_no_store_and_resumes(store_url, tmp_path, monkeypatch):
    monkeypatch.setattr("tsbaseline.store.copying._VALUES_AT_ONCE", 9)
    source = f"duckdb:///{tmp_path / 'source.duckdb'}"
    project(source).ingest(heat(1, 2, 3) + heat(2, 2), into="heat")
    project(source).ingest(runs(1))
    with pytest.raises(Stop):
        project(source, stop_at("task_runs")).copy(store_url)
    with pytest.raises(StoreError, match="unfinished copy"):
        project(store_url).run()
    with pytest.raises(InputError, match="part of a copy"):
        begun(project(MEMORY)).copy(store_url)
    assert project(source).copy(store_url).notes == ["An interrupted copy was resumed."]
    assert contents(project(store_url)) == contents(project(source))


def test_a_source_that_changed_is_copied_anew_and_other_data_is_refused(store_url, tmp_path):
    source = f"duckdb:///{tmp_path / 'source.duckdb'}"
    project(source).ingest(heat(2), into="heat")
    project(source).ingest(runs(1))
    with pytest.raises(Stop):
        project(source, stop_at("task_runs")).copy(store_url)
    project(source).ingest(heat(1), into="heat")
    assert "begun again" in project(source).copy(store_url).notes[0]
    assert contents(project(store_url)) == contents(project(source))
    project(source).ingest(runs(2))
    with pytest.raises(InputError, match="holds other data"):
        project(source).copy(store_url)


def test_a_slice_that_was_stored_but_not_noted_is_not_doubled(store_url, monkeypatch):
    source, copy_slice = project(MEMORY), copying.copy_slice
    source.ingest(heat(1, 1, 2), into="heat")

    def then_stop(*arguments):
        copy_slice(*arguments)
        raise Stop

    with monkeypatch.context() as patch:
        patch.setattr(copying, "copy_slice", then_stop)
        with pytest.raises(Stop):
            source.copy(store_url)
    assert source.copy(store_url).rows["heat"] == source.sql("FROM heat").height


def test_a_write_during_the_copy_and_a_lost_slice_are_noticed(tmp_path, monkeypatch):
    source = project(MEMORY, lambda label, *_: label == "Copying" and source.ingest(runs(2)))
    source.ingest(runs(1))
    with pytest.raises(StoreError, match="changed during the copy"):
        source.copy(f"duckdb:///{tmp_path / 'one.duckdb'}")
    monkeypatch.setattr(copying, "copy_slice", lambda *_: None)
    with pytest.raises(StoreError, match="task_runs has 4 rows, but 0"):
        source.copy(f"duckdb:///{tmp_path / 'two.duckdb'}")


def test_a_mistaken_target_is_refused_without_its_password():
    source = project(MEMORY)
    source.ingest(runs(1))
    for url in ("taosws://root:se/cret@127.0.0.1:6041/db", "other://root:cret@127.0.0.1/db"):
        with pytest.raises(InputError, match="the target") as refusal:
            source.copy(url)
        assert "cret" not in str(refusal.value)


def test_results_outlive_their_rows(store_url):
    kept = project(store_url, baselines={}, tables={"heat": {"retention": "2d"}})
    kept.ingest(heat(1, 2, 3, 4, 5), into="heat")
    kept.run("2026-03-06T12:00")
    results = said(kept, ["hot"])
    assert len(results["hot"]) == 5
    assert kept.sql("SELECT count(*) FROM heat").item() == 3
    # One is past the retention, and the other in a window that has lost a row.
    kept.ingest(heat(1, 4, v=9, hours=[20]), into="heat")
    assert "past its retention" in kept.run("2026-03-06T12:10").notes[0]
    assert said(kept, ["hot"]) == results
    kept.run("2026-03-06T12:20", start="2026-03-01")
    assert said(kept, ["hot"]) == results
    kept.ingest(heat(5, hours=[20]), into="heat")
    kept.run("2026-03-06T12:30")
    assert kept.sql("SELECT n FROM hot ORDER BY ts")["n"].to_list() == [2, 2, 2, 2, 3]


def test_computing_again_keeps_the_results_of_every_trigger():
    triggers = {
        "each": {"kind": "data"},
        "daily": {"kind": "periodic", "cron": "@daily"},
        "overlapping": {"kind": "sliding", "every": "12h", "interval": "1d"},
        "visits": {"kind": "session", "gap": "13h"},
        "states": {"kind": "state", "column": "v"},
    }
    sql = "SELECT count(*) AS n FROM window_rows"
    analyses = {name: {"source": "heat", "trigger": trigger, "sql": sql} for name, trigger in triggers.items()}
    kept = project(MEMORY, baselines={}, analyses=NO_STOCK | analyses, tables={"heat": {"retention": "4d"}})
    kept.ingest(heat(1) + heat(3, v=2) + heat(5, v=3) + heat(6, v=4), into="heat")
    assert kept.run("2026-03-07T12:00").failures == {}
    before = said(kept, triggers)
    assert kept.sql("FROM heat").height == 5
    assert kept.run("2026-03-07T12:10", start="2026-02-01").failures == {}
    assert said(kept, triggers) == before


def test_expired_events_and_statuses_are_not_said_again(store_url):
    tables = {name: {"retention": "5d"} for name in ("events", "baseline_status")}
    kept = begun(project(store_url, tables=tables))
    kept.ingest(runs(*range(4, 15)))
    kept.ingest(heat(3, v=9) + heat(4) + heat(5, v=9) + heat(6), into="heat")
    kept.run("2026-03-06T12:00")
    assert {source for source, _, _ in alerts(kept)} == {"a", "b", "hot"}
    kept.run("2026-03-14T12:00")
    assert alerts(kept) == []
    before = said(kept, ["baseline_status"])
    kept.ingest(runs(3, end="11:00"))
    reworded = NO_STOCK | {"hot": HOT | {"event": HOT["event"] | {"message": "Hot"}}}
    # Without a retention, whatever came back would stay to be seen.
    project(store_url, analyses=reworded).run("2026-03-14T12:01")
    assert (alerts(kept), said(kept, ["baseline_status"])) == ([], before)
    with pytest.raises(InputError, match="past their retention"):
        kept.run("2026-03-14T12:02", start="2026-03-02")


def test_a_rehearsal_expires_nothing_and_results_can_expire(monkeypatch):
    monkeypatch.setattr(
        "tsbaseline.project.verbs._now", lambda: to_instant(datetime.fromisoformat("2026-03-05T12:00Z"))
    )
    kept = project(MEMORY, baselines={}, tables={"heat": {"retention": "9d"}, "hot": {"retention": "2d"}})
    kept.ingest(heat(1, 2, 3, 4), into="heat")
    kept.run("2026-06-01")
    kept.run()
    assert kept.sql("SELECT (SELECT count(*) FROM heat), (SELECT list(day(ts) ORDER BY ts) FROM hot)").row(0) == (
        8,
        [4, 5],
    )


@pytest.mark.parametrize(
    ("table", "retention", "reason"),
    [("dependencies", "9y", "an edge"), ("events", "2d", "baseline b; it takes at least 3d"), ("heat", "12h", "hot")],
)
def test_a_retention_that_would_break_something_is_refused(table, retention, reason):
    with pytest.raises(ConfigError, match=reason):
        project(MEMORY, tables={table: {"retention": retention}}).run("2026-03-01")


def test_counted_rows_cannot_expire():
    pairs = {"pairs": HOT | {"trigger": {"kind": "count", "rows": 2}}}
    (problem,) = project(MEMORY, analyses=pairs, tables={"heat": {"retention": "1y"}}).check().problems
    assert "analysis pairs counts from its very first row" in problem


def test_moving_between_engines_loses_and_repeats_nothing(store_url):
    alone = begun(project(MEMORY))
    begun(project(store_url))
    steps = {
        "2026-03-03T08:00": [worker("x", ["a"], ["task_*"]), worker("y", ["b"], ["hot"])],
        "2026-03-03T12:00": [worker("y", ["b"], ["hot"])],
        "2026-03-04T12:00": [worker("x"), worker("y", ["*"], ["*"])],
        "2026-03-05T12:00": [worker("y"), None],
    }
    for until, workers in steps.items():
        alone.run(until)
        for each in workers:
            project(store_url, worker=each).run(until)
    assert said(project(store_url)) == said(alone)
    assert len(alerts(alone)) >= 6


def test_a_worker_keeps_to_its_own(store_url):
    begun(project(store_url))
    x = project(store_url, worker=worker("x", ["*", "!b"]), baselines={"a": BASELINES["a"]}, analyses={})
    y = project(store_url, worker=worker("y", ["b"], ["*"]))
    y.run("2026-03-03T12:00")
    theirs = "FROM baseline_status WHERE baseline = 'b' ORDER BY ALL"
    before = said(y, SAID[3:5]), y.sql(theirs).rows()
    x.run("2026-03-04T12:00", start="2026-03-02")
    assert (said(y, SAID[3:5]), y.sql(theirs).rows()) == before
    assert y.sql("FROM config_history WHERE change = 'removed'").is_empty()
    assert y.overview("2026-03-04T12:00").unevaluated == ["b"]
    with pytest.raises(ConfigError, match="the baselines a with worker x; the analyses hot with worker y"):
        project(store_url, worker=worker("z", ["a"], ["h*"])).run("2026-03-04")
    with pytest.raises(ConfigError, match="run by workers"):
        project(store_url).run("2026-03-04")


# Each stops inside its step until it is told to go on.
PAUSED_RUN = """
import json, sys, tsbaseline
def pause(label, done, total):
    if label == "baselines" and not done:
        print(flush=True), sys.stdin.read()
tsbaseline.Project(json.loads(sys.argv[1]), progress=pause).run("2026-03-04T12:00")
"""


def test_two_workers_run_at_once_and_a_third_of_the_same_name_is_refused(tdengine_url):
    alone = begun(project(MEMORY))
    alone.copy(tdengine_url)
    alone.run("2026-03-04T12:00")
    workers = [worker("x", ["a"], ["task_*"]), worker("y", ["b"], ["hot"])]
    shared = {"store": {"url": tdengine_url}, "baselines": BASELINES, "analyses": NO_STOCK | {"hot": HOT}}
    commands = [[sys.executable, "-c", PAUSED_RUN, json.dumps(shared | {"worker": each})] for each in workers]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(commands[0], **pipes) as x, subprocess.Popen(commands[1], **pipes) as y:
        try:
            assert x.stdout.readline()
            assert y.stdout.readline()
            with pytest.raises(StoreError, match="running worker x"):
                project(tdengine_url, worker=workers[0]).run("2026-03-04")
        finally:
            x.stdin.close()
            y.stdin.close()
    assert (x.returncode, y.returncode) == (0, 0)
    assert said(project(tdengine_url), SAID[:4]) == said(alone, SAID[:4])


def test_a_native_query_from_python_and_the_command_line(tdengine_url, tmp_path):
    project(tdengine_url).ingest(heat(1, 2), into="heat")
    query = "SELECT COUNT(*) AS n FROM heat INTERVAL(24h)"
    assert project(tdengine_url).sql(query, native=True)["n"].to_list() == [2, 2]
    (tmp_path / "tsbaseline.toml").write_text(f'store.url = "{tdengine_url}"')
    command = [sys.executable, "-m", "tsbaseline", "sql", "--native", "--format", "csv", query]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == ["n", "2", "2"]


@pytest.mark.parametrize(
    ("config", "user"),
    [
        ({"reports": {"monthly": {"every": "1mo"}}}, "report monthly"),
        (
            {"baselines": {"b": {"tasks": ["t"], "commit": "09:00", "calendar": "workdays", "commit_day": "next"}}},
            "baseline b",
        ),
    ],
)
def test_a_retention_must_outlast_a_reports_period_and_a_weekend(config, user):
    project = Project({"store": {"url": "duckdb:///:memory:"}, "tables": {"events": {"retention": "4d"}}} | config)
    [problem] = project.check(at="2026-03-10").problems
    assert user in problem


def test_a_folder_that_duckdb_cannot_use_is_refused_before_anything_is_made(tmp_path):
    with pytest.raises(StoreError, match="whose path has a '\\?'; use another folder"):
        open_store("duckdb:///data/store.duckdb", folder=tmp_path / "why?")
    assert list(tmp_path.iterdir()) == []
