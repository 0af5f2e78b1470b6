def test_a_report_is_made_for_a_day_in_its_own_zone(demo_cli):
    with (demo_cli.folder / "tsbaseline.toml").open("a") as file:
        file.write('\n[reports.daily]\ntimezone = "America/New_York"\n')
    files = [demo_cli.folder / "reports/daily" / f"2026-03-05.{kind}" for kind in ("html", "md", "csv")]
    assert demo_cli("report", "daily", "--for", "2026-03-05").stdout.splitlines() == list(map(str, files))
    assert all(file.stat().st_size for file in files)


def test_a_failing_report_is_named_by_run_and_status(cli):
    cli.write("tsbaseline.toml", '[reports.daily]\nsections = [{ title = "Mine", sql = "SELECT nope" }]\n')
    assert cli("run", code=1).stderr.startswith("error: report daily: ")
    assert "Report daily is failing" in cli("status").stderr
