import re
import subprocess
import sys

import pytest

from tests.cli.conftest import DEMO_AT
from tsbaseline import Project, __version__

BASELINE = '[baselines.daily]\ntasks = ["load"]\ncommit = "09:00"\nmargin = "30m"\n'
RUNS = "task,business_time,status,started_at,ended_at\nload,2026-03-01,success,2026-03-01 01:00,2026-03-01 02:00\n"
COLOUR = re.compile(r"\x1b\[\d+m")


def test_version(cli):
    assert cli("--version").stdout == f"tsbaseline {__version__}\n"


def test_init_never_overwrites(cli):
    cli("init")
    assert "is valid" in cli("check").stdout
    cli.write("tsbaseline.toml", "# mine")
    assert "already exists" in cli("init", code=2).stderr
    assert [(file.name, file.read_text()) for file in cli.folder.iterdir()] == [("tsbaseline.toml", "# mine")]


def test_config_goes_before_or_after_the_command_and_its_paths_are_relative_to_it(cli):
    cli("-c", "sub/own.toml", "init")
    cli("ingest", "-", "-c", "sub/own.toml", input=RUNS)
    assert cli.json("-c", "sub/own.toml", "sql", "SELECT task FROM task_runs") == [{"task": "load"}]
    assert [file.parent.name for file in cli.folder.rglob("*.duckdb")] == ["sub"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["status", "-c", "absent.toml"], "absent.toml"),
        (["status", "--at", "noon"], "cannot read the time 'noon'"),
        (["explain", "dayly"], "did you mean 'daily'?"),
        (["ingest", "-", "--map", "Job"], "THEIRS=OURS"),
    ],
)
def test_a_mistake_is_one_line_and_exit_code_two(cli, arguments, message):
    cli.write("tsbaseline.toml", BASELINE)
    [line] = cli(*arguments, code=2).stderr.splitlines()
    assert message in line


def test_ingest_passes_its_options_on(cli):
    cli.write("odd.txt", "Step|business_time|status|ended_at\nload|01/02/2026|YES|02/02/2026 10:00\nload|never|YES|\n")
    options = ["--map", "Step=task", "--map", "status:YES=success", "--date-order", "dmy", "--timezone", "Asia/Tokyo"]
    done = cli("ingest", "odd.txt", *options, "--separator", "|", "--skip-bad", "--rejects", "bad.csv")
    assert "1 row rejected; see bad.csv" in done.stderr
    assert cli.json("sql", "SELECT task, status, ended_at FROM task_runs") == [
        {"task": "load", "status": "success", "ended_at": "2026-02-02T01:00:00+00:00"}
    ]


def test_status_check_passes_only_while_all_is_known_to_be_well(cli):
    cli.write("tsbaseline.toml", BASELINE)
    assert "unknown" in cli("status", "--check", code=1).stdout
    cli("ingest", "-", input=RUNS)
    cli("run", "--until", "2026-03-01T03:00")
    assert cli("status", "--check", "--at", "2026-03-01T03:00").stderr == ""
    assert "only until 2026-03-01 03:00 UTC" in cli("status", "--check", "--at", "2026-03-01T20:00").stderr
    assert "passed unevaluated" in cli("status", "--check", "--at", "2026-03-02T08:31", code=1).stderr


def test_a_failing_analysis_fails_check_and_run_but_stops_nothing_else(cli):
    analysis = '[analyses.bad]\nsource = "task_runs"\ntrigger = { kind = "data" }\nsql = "SELECT nope FROM window_rows"'
    cli.write("tsbaseline.toml", BASELINE + analysis)
    cli("ingest", "-", input=RUNS)
    checked = cli.json("check", code=1)
    assert "nope" in checked["problems"][0]
    assert [row["commit_at"][11:16] for row in checked["deadlines"]] == ["09:00"] * 3
    assert "analysis bad" in cli("run", "--until", "2026-03-01T03:00", code=1).stderr
    assert [row["status"] for row in cli.json("status", "--at", "2026-03-01T03:00")] == ["safe"]


def test_status_and_explain_agree_in_json(demo_cli):
    worst = demo_cli.json("status", "--at", DEMO_AT, "--check", code=1)[0]
    explained = demo_cli.json("explain", "revenue", "--at", DEMO_AT)
    for key in ("baseline", "business_time", "status", "blocking_task", "commit_at"):
        assert worst[key] == explained[key]
    assert explained["critical_path"][-1]["task"] == "publish_revenue"


def test_explain_takes_an_earlier_instance(demo_cli):
    assert demo_cli("explain", "revenue", "--for", "2026-03-01T07:00").stdout.startswith("BREACHED")


@pytest.mark.parametrize("arguments", [["status"], ["explain", "revenue"]])
def test_a_terminal_gets_colour_within_its_width_and_a_pipe_plain_text(demo_cli, arguments):
    shown = demo_cli.on_terminal(*arguments, "--at", DEMO_AT)
    assert "\x1b[33m" in shown
    assert max(map(len, COLOUR.sub("", shown).splitlines())) <= 80
    piped = demo_cli(*arguments, "--at", DEMO_AT).stdout
    assert "match_payments" in piped and piped.isascii() and "\x1b" not in piped


def test_task_names_stay_text(cli):
    name = "[red]x\x1b]0;title\x07\x9b2J\u202e"
    cli.write("tsbaseline.toml", BASELINE.replace("load", r"[red]x\u001b]0;title\u0007\u009b2J\u202e"))
    project = Project(cli.folder / "tsbaseline.toml")
    project.ingest([{"task": name, "business_time": "2026-03-01", "started_at": "2026-03-01 01:00"}])
    project.run("2026-03-01T02:00")
    at = ["--at", "2026-03-01T02:00"]
    queries = [["sql", "SELECT task FROM task_runs", "--format", format] for format in ("table", "csv", "json")]
    for arguments in (["status", *at], ["explain", "daily", *at], ["check"], *queries):
        shown = COLOUR.sub("", cli.on_terminal(*arguments, columns=200))
        assert r"[red]x\u001b]0;title" in shown.lower()
        assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize("arguments", [["status"], ["sql", "FROM baseline_current"]])
def test_quick_commands_import_nothing_heavy(demo_cli, arguments):
    demo_cli.command = [sys.executable, "-X", "importtime", "-m", "tsbaseline"]
    imported = set(re.findall(r"\| +(\w+)", demo_cli(*arguments).stderr))
    assert "duckdb" in imported
    assert not imported & {"polars", "numpy", "pyarrow", "rich"}


def test_a_closed_pipe_is_quiet(cli):
    with cli.start("sql", "FROM range(100000)", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_slow_reader_does_not_keep_writers_out(demo_cli):
    with demo_cli.start("sql", "FROM range(100000)", stdout=subprocess.PIPE) as pager:
        pager.stdout.readline()
        Project(demo_cli.folder / "tsbaseline.toml", lock_wait_s=0).run(DEMO_AT)
        assert len(pager.stdout.readlines()) == 100000
