import signal
import subprocess
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import pytest

from tsbaseline import InputError, Project
from tsbaseline.demo.feed import feed
from tsbaseline.demo.history import Story
from tsbaseline.demo.pipeline import TASKS
from tsbaseline.errors import StoreBusy
from tsbaseline.schedule.instants import HOUR, MINUTE, NEVER, SECOND, parse_instant, to_datetime

START = parse_instant("2026-03-10T10:00", ZoneInfo("UTC"))


@pytest.mark.parametrize("at", ["2026-03-01T00:00", "2026-03-29T02:59:59", "2026-07-04T03:04:59", "2026-12-31T23:41"])
def test_the_story_holds_at_any_time_of_day(tmp_path, at):
    project = Project.demo(tmp_path, at=at)
    statuses = dict(project.status(at)["baseline", "status"].rows())
    assert statuses == dict.fromkeys(project.settings.baselines, "safe") | {"revenue": "warning"}
    assert project.explain("revenue", at).blocking_task == "match_payments"
    failure = project.sql("SELECT DISTINCT state FROM events WHERE kind = 'failure' AND task = 'extract_stock'")
    assert failure.rows() == [("recovered",)]
    outcomes = project.sql("SELECT status, count(*) FROM cutoff_current WHERE cutoff = 'clean_orders' GROUP BY status")
    assert dict(outcomes.rows()) == {"met": 32, "late": 1, "pending": 1}
    assert project.sql("SELECT source FROM events WHERE kind = 'cutoff_missed' AND state = 'new'").rows() == [
        ("bank_file",)
    ]
    for table in ("checkout_speed", "reports", "deliveries WHERE status = 'sent'"):
        assert len(project.sql(f"FROM {table}"))
    assert project.check(at=at).ok


def test_it_runs_twice_and_touches_nothing_else(cli):
    cli.write("tsbaseline.toml", "not even TOML")
    cli.environment["TSBASELINE_STORE__URL"] = f"duckdb:///{cli.folder / 'mine.duckdb'}"
    cli("demo")
    cli.write("tsbaseline-demo/notes.txt", "mine")
    shown = cli("demo").stdout
    assert "WARNING" in shown and "Try next" in shown
    assert sorted(file.name for file in cli.folder.iterdir()) == ["tsbaseline-demo", "tsbaseline.toml"]
    assert (cli.folder / "tsbaseline-demo/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["tsbaseline.toml", "runs.csv", "demo.duckdb"])
def test_it_refuses_a_folder_with_somebodys_own_files(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="not from an earlier demo"):
        Project.demo(tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


def test_the_story_can_be_told_in_pieces_and_no_run_starts_before_its_upstreams_end():
    for start in range(START, START + 5 * MINUTE, 59 * SECOND):
        story, end = Story(start), start + 26 * HOUR
        cuts = [-NEVER, *range(start, end, 97 * MINUTE), end]
        told = {row[:3]: row for after, now in pairwise(cuts) for row in story.runs(after, now)}
        assert told == {row[:3]: row for row in story.runs(-NEVER, end)}
        ends = {row[:2]: row[6] for row in told.values()}
        upstreams = {task.name: task.upstreams for task in TASKS}
        assert all(ends[each, row[1]] <= row[5] for row in told.values() for each in upstreams[row[0]])


def test_the_failure_recovers_within_two_minutes(tmp_path):
    project, later = Project.demo(tmp_path, at=to_datetime(START)), START + 2 * MINUTE
    failure = "SELECT state, alert FROM events WHERE kind = 'failure' AND task = 'sign_tax_file'"
    assert project.sql(failure).rows() == [("new", True)]
    feed(project.writing, project.settings, START, START, later)
    project.run(to_datetime(later))
    assert project.sql(failure).rows() == [("recovered", True)]


def test_served_it_signs_in_keeps_to_its_own_store_and_ends_on_ctrl_c(cli):
    browser = cli.folder / "browser"
    cli.write(browser.name, '#!/bin/sh\necho "opened $1"\n')
    browser.chmod(0o700)
    cli.environment |= {"TSBASELINE_STORE__URL": f"duckdb:///{cli.folder / 'mine.duckdb'}", "BROWSER": str(browser)}
    with cli.start("demo", "--serve", stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line.strip() for line in demo.stdout if "token=" in line)
            opened = next(line.strip() for line in demo.stdout if line.startswith("opened "))
            assert link in Path(opened.removeprefix("opened file://")).read_text()
            url, token = link.split("/#/?token=")
            mine = httpx.get(
                f"{url}/api/v1/overview?owner=finance", headers={"Authorization": f"Bearer {token}"}, trust_env=False
            )
            assert [row["name"] for row in mine.json()["items"][:2]] == ["bank_file", "revenue"]
            with pytest.raises(StoreBusy, match="is being served"):
                Project.demo(cli.folder / "tsbaseline-demo")
        finally:
            demo.send_signal(signal.SIGINT)
        assert (demo.communicate()[1], demo.returncode) == ("", 0)
    assert not (cli.folder / "mine.duckdb").exists() and not list(cli.folder.glob("*/open-*"))
