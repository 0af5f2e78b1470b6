"""Cut-offs in `check`, `status` and `cutoffs`, and under workers and retention."""

import subprocess
import sys

import pytest

from tsbaseline import ConfigError, InputError, Project

BANK = {"task": "bank", "time": "10:00", "warning": "30m"}
FLOW = {"flow": ["receive", "deliver"], "max_duration": "2h"}
FILE = """# Ours.
[cutoffs.bank_eu]  # the big one
task   = 'eu'
time   = "10:00"   # sharp

# The American file.
[cutoffs.bank_us]
task = "us"
enabled = true  # for now
time = "16:00"

[cutoffs.other]
task = "other"
time = "09:00"
"""


def project_with(url="duckdb:///:memory:", **sections):
    return Project({"store": {"url": url}, **sections})


def run_of(task, ended, run_id="a"):
    return {"task": task, "business_time": ended[:10], "run_id": run_id, "status": "success", "ended_at": ended}


def seen(project, at):
    overview = project.overview(at)
    return [(row["which"], row["status"]) for row in overview.cutoffs], overview.needs_attention


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "tsbaseline.toml"
    path.write_text(FILE)
    return path


def test_status_follows_a_planned_cutoff_and_distrusts_a_stale_store(store_url):
    project = project_with(store_url, cutoffs={"bank": BANK, "draft": BANK | {"enabled": False}})
    assert seen(project, "2026-03-01") == ([(None, "unknown"), (None, "off")], True)
    project = project_with(store_url, cutoffs={"bank": BANK})
    project.ingest([run_of("bank", "2026-03-01T09:00"), run_of("bank", "2026-03-02T11:00")])
    project.run("2026-03-02T12:00")
    assert seen(project, "2026-03-01T12:00") == ([("last", "met"), ("next", "pending")], False)
    assert seen(project, "2026-03-02T09:45") == ([("last", "met"), ("next", "warning")], True)
    assert seen(project, "2026-03-02T10:30") == ([("last", "missed"), ("next", "pending")], True)
    assert seen(project, "2026-03-03T09:29") == ([("last", "late"), ("next", "pending")], False)
    stale = project.overview("2026-03-03T09:31")
    assert stale.needs_attention and stale.unevaluated_cutoffs == ["bank"]
    assert stale.notes[0].startswith("Evaluated only until 2026-03-02 12:00")


def test_status_shows_flows_under_way_and_a_last_due_time_long_ago():
    project = project_with(cutoffs={"flow": FLOW, "yearly": {"task": "tax", "cron": "0 9 1 6 *"}})
    begun = [run_of("receive", f"2026-03-01T0{hour}:00", f"r{hour}") for hour in (1, 2, 5)]
    project.ingest([*begun, run_of("deliver", "2026-03-01T02:00", "r1"), run_of("tax", "2025-06-01T08:00")])
    project.run("2026-03-01T06:00")
    yearly = [("last", "met"), ("next", "pending")]
    assert seen(project, "2026-03-01") == ([*yearly, (None, "idle")], False)
    flows = [("last", "met"), ("under_way", "missed"), ("under_way", "pending")]
    assert seen(project, "2026-03-01T06:00") == (flows + yearly, True)


def test_the_commands_show_cutoffs_and_status_stays_light(demo_cli):
    at = ["--at", "2026-03-10T10:02Z"]
    command = [sys.executable, "-X", "importtime", "-m", "tsbaseline", "status", *at]
    done = subprocess.run(command, cwd=demo_cli.folder, env=demo_cli.environment, capture_output=True, text=True)
    assert "clean_orders last met 2026-03-10T08:35+00:00" in " ".join(done.stdout.split())
    assert not {line.split()[-1] for line in done.stderr.splitlines()} & {"polars", "numpy"}
    rows = demo_cli.json("status", *at)
    assert [row["baseline"] is None for row in rows] == ["cutoff" in row for row in rows] == [False] * 13 + [True] * 6
    (listed,) = demo_cli.json("cutoffs", "clean*", "--notifications", "off")
    assert (listed["enabled"], listed["notifications"], listed["warning"]) == (True, False, "10m")


def test_check_finds_conflicts_and_misspelt_tasks_and_explains_day_rules():
    odd = "0 9 1 * 1"
    project = project_with(
        cutoffs={
            "whole": FLOW,
            "node": {"task": "deliver", "cron": odd},
            "bank": BANK | {"task": "bank_fiel", "calendar": "workdays", "timezone": "Europe/Berlin"},
        },
        baselines={"b": {"tasks": ["bank_file"], "schedule": odd, "within": "1h"}},
        tasks={"t": {"schedule": odd}},
        analyses={"a": {"source": "task_runs", "sql": "SELECT 1 AS one", "trigger": {"kind": "periodic", "cron": odd}}},
        reports={"r": {"cron": odd}},
    )
    project.ingest([run_of("bank_file", "2026-03-01T09:00")])
    result = project.check(at="2026-03-27T08:00")
    conflict, misspelt = result.problems
    assert "not both" in conflict and "did you mean 'bank_file'" in misspelt
    keys = [
        "baselines.b.schedule",
        "tasks.t.schedule",
        "cutoffs.node.cron",
        "analyses.a.trigger.cron",
        "reports.r.cron",
    ]
    assert [note.split(": ")[1] for note in result.notes if odd in note] == keys
    dues = result.cutoff_deadlines.filter(cutoff="bank")["due_at"]
    assert [f"{due:%d %H}" for due in dues] == ["27 09", "30 08", "31 08"]


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_switching_changes_nothing_else_in_the_file(file, start, newline):
    file.write_text(start + FILE, encoding="utf-8", newline=newline)
    file.chmod(0o640)
    link = file.with_name("link.toml")
    link.symlink_to(file)
    project = Project(link)
    assert project.switch_cutoffs("*", "!other", monitoring=False) == ["bank_eu", "bank_us"]
    wanted = FILE.replace("# sharp\n", "# sharp\nenabled = false\n").replace("true", "false")
    assert file.read_bytes().decode() == start + wanted.replace("\n", newline)
    assert file.stat().st_mode & 0o777 == 0o640 and link.is_symlink() and len(list(file.parent.iterdir())) == 2
    assert [each.enabled for each in project.cutoffs().values()] == [False, False, True]
    assert project.switch_cutoffs("bank_*", monitoring=False, notifications=True) == []


@pytest.mark.parametrize(
    "text",
    [
        '[cutoffs]\na = { task = "a", time = "10:00" }  # note\n',
        '[cutoffs]\na.task = "a"\na.time = "10:00"  # note\n',
        'cutoffs.a.task = "a"\ncutoffs.a.time = "10:00"  # note\n',
        '[cutoffs.a]\ntask = "a"\ntime = "10:00"  # note',
        '[cutoffs.a]\ntask = "a"\ntime = "10:00"\n# note\n[tasks.a]\n[cutoffs.b]\ntask = "b"\ntime = "10:00"\n',
    ],
)
def test_every_way_of_writing_a_table_can_be_switched(file, text):
    file.write_text(text)
    Project(file).switch_cutoffs("*", monitoring=False, notifications=False)
    assert {(each.enabled, each.notifications) for each in Project(file).cutoffs().values()} == {(False, False)}
    assert "# note" in file.read_text()


def test_a_refused_switch_leaves_the_file_alone(file, monkeypatch):
    text = FILE + '[cutoffs.draft]\nflow = ["eu", "us"]\ntime = "12:00"\nenabled = false\n'
    file.write_text(text)
    for patterns in ([], ["bank_eu", "bnak*"], ["*", "!bnak"], ["!other"]):
        with pytest.raises(InputError):
            Project(file).switch_cutoffs(*patterns, monitoring=False)
    with pytest.raises(ConfigError, match="not both"):
        Project(file).switch_cutoffs("draft", monitoring=True)
    monkeypatch.setenv("TSBASELINE_CUTOFFS__OTHER__ENABLED", "true")
    with pytest.raises(ConfigError, match="environment"):
        Project(file).switch_cutoffs("*", monitoring=False)
    assert file.read_text() == text


@pytest.mark.parametrize(("kind", "noun"), [("cutoffs", "cut-offs"), ("reports", "reports")])
def test_one_worker_at_a_time_has_them(tmp_path, kind, noun):
    defined = {"cutoffs": BANK, "reports": {"every": "1d", "output": str(tmp_path)}}[kind]

    def run(name, wanted):
        worker = {"name": name, kind: wanted}
        project = project_with(f"duckdb:///{tmp_path}/s.duckdb", worker=worker, **{kind: {"one": defined}})
        return any(f"owns the {noun}" in note for note in project.run("2026-03-01").notes)

    assert not run("a", True)
    with pytest.raises(ConfigError, match=f"share the {noun} with worker a"):
        run("b", True)
    assert run("a", False)
    assert not run("b", True)


@pytest.mark.parametrize(
    ("cutoff", "table", "enough"),
    [
        (BANK, "events", "2d"),
        (BANK, "task_runs", "4d"),
        (BANK | {"calendar": "workdays"}, "cutoff_status", "4d"),
        ({"task": "bank", "cron": "0 9 1 * *"}, "cutoff_arrivals", "62d"),
        ({"task": "bank", "cron": "* 9-17 * * *"}, "events", "902m"),
        ({"task": "bank", "cron": "@hourly"}, "events", "120m"),
        (FLOW, "cutoff_status", "120m"),
    ],
)
def test_a_retention_must_outlast_a_cutoff(cutoff, table, enough):
    from tsbaseline.project.expiry import retention_problems

    def problems(retention):
        project = project_with(cutoffs={"c": cutoff}, tables={table: {"retention": retention}})
        with project, project.reading() as store:
            return retention_problems(store, project.settings, 1_772_323_200_000_000)

    assert problems("1h")[0].endswith(f"too short for cut-off c; it takes at least {enough}")
    assert problems(enough) == []


def test_cutoffs_are_not_judged_again_without_their_runs():
    project = project_with(cutoffs={"bank": BANK}, tables={"task_runs": {"retention": "4d"}})
    project.ingest([run_of("bank", "2026-03-01T09:00")])
    project.run("2026-03-09")
    with pytest.raises(InputError, match="cut-offs cannot be computed again"):
        project.run("2026-03-09", start="2026-03-01")
