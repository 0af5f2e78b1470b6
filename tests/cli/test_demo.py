import pytest

from tsbaseline import InputError, Project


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
        ("bank_statement",)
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
