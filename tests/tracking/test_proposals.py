import tomllib
from datetime import datetime, timedelta

import pytest

from tests.integrations.dbt_targets import REVENUE, write_target
from tsbaseline import Project
from tsbaseline.cli import main
from tsbaseline.config.loading import settings_from


@pytest.fixture
def project(store_url):
    with Project({"store": {"url": "duckdb:///:memory:" if store_url.startswith("duckdb") else store_url}}) as project:
        yield project


def daily(task, minutes, days=range(20), step=timedelta(days=1)):
    """With `minutes` None, it is skipped."""
    times = [datetime(2026, 3, 1) + day * step for day in days]
    if minutes is None:
        return [{"task": task, "business_time": time, "status": "skipped"} for time in times]
    return [{"task": task, "business_time": time, "ended_at": time + timedelta(minutes=minutes)} for time in times]


def link(project, *pairs):
    project.ingest([{"upstream": upstream, "task": task} for upstream, task in pairs], into="dependencies")


def proposed(project, **options):
    text = project.propose(**options).toml
    return {name: (list(each.tasks), each.commit or str(each.within)) for name, each in parsed(text).items()}


def parsed(text):
    return settings_from(tomllib.loads(text)).baselines


def test_a_pipelines_final_tasks_share_a_baseline_for_each_schedule(project):
    odd, hour = 'mail "all"\x1b', timedelta(hours=1)
    project.ingest(daily("load", 60) + daily("report", 120) + daily(odd, 180, range(10, 20)) + daily("alone", 70))
    project.ingest(daily("etl.a", 80) + daily("etl.b", 90) + daily("etl.tick", 5, range(400, 460), hour))
    link(project, ("load", "report"), ("load", odd))
    project.ingest(
        [{"task": "report", "upstream": up, "offset": by} for up, by in (("load", None), ("report", "-1d"))],
        into="dependencies",
    )
    assert proposed(project) == {
        "alone": (["alone"], "01:15"),
        "etl": (["etl.a", "etl.b"], "01:35"),
        "etl_2": (["etl.tick"], "6m"),
        "pipeline_1": ([odd, "report"], "03:05"),
    }


def test_a_skipped_task_ends_with_its_upstreams(project):
    project.ingest(daily("load", 120) + daily("check", None) + daily("end", None) + daily("idle", None))
    link(project, ("load", "check"), ("check", "end"))
    assert proposed(project) == {"end": (["end"], "02:05")}
    assert project.propose().notes == ["Final tasks left out, with no finish time to go by: 1."]
    assert project.suggest("end").baselines[0].runs == 20


def test_a_day_on_which_one_final_task_is_absent_counts_as_late(project):
    project.ingest(daily("etl.a", 60) + daily("etl.b", 60, [*range(5), *range(6, 20)]))
    [baseline] = project.propose().baselines
    assert (baseline.runs, baseline.unfinished) == (20, 1)


def test_a_retired_task_neither_is_proposed_nor_hides_its_upstream(project):
    project.ingest(daily("load", 60) + daily("old", 90, range(5)))
    link(project, ("load", "old"))
    assert list(proposed(project)) == ["load"]


def test_many_final_tasks_stay_readable(project):
    rows = [daily(f"wide.t{number:03}", number, range(2)) for number in range(1, 201)]
    project.ingest([row for each in rows + [daily(f"job{n}", 9, range(2)) for n in range(40)] for row in each])
    few, every = proposed(project), proposed(project, in_full=True)
    assert (len(few), few["wide"][0]) == (30, [f"wide.t{number}" for number in range(176, 201)])
    assert project.propose().notes[0].endswith(f": {175 + 11}.")
    assert (len(every), len(every["wide"][0])) == (41, 200)


def test_init_writes_proposals_into_a_new_file_and_prints_them_for_an_old_one(tmp_path, monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr("sys.argv", ["tsbaseline", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    file = tmp_path / "tsbaseline.toml"
    assert "4 runs (4 success)" in command("import", "dbt", str(write_target(tmp_path / "target")))[1]
    assert "1 baseline proposed" in command("init")[1]
    assert parsed(file.read_text())["shop"].tasks == (REVENUE,)
    code, shown, said = command("init")
    assert (code, shown, "watches already: 1" in said) == (2, "", True)
    file.write_text("# mine")
    code, shown, said = command("init")
    assert (code, list(parsed(shown)), file.read_text()) == (0, ["shop"], "# mine")
    assert list(Project.init("other.toml").settings.baselines) == ["shop"]


def test_the_engine_bears_out_what_is_proposed_for_a_real_pipeline(public_data, tmp_path):
    with Project({"store": {"url": f"duckdb:///{tmp_path}/tsbaseline.duckdb"}}) as project:
        project.ingest(public_data / "emma" / "runs.csv")
        project.ingest(public_data / "emma" / "dependencies.csv", into="dependencies")
        promised = {each.name: each.met for each in project.propose().baselines}
    project = Project.init(tmp_path / "tsbaseline.toml")
    project.run("2024-10-02T12:00")
    met = (
        "SELECT baseline, count(DISTINCT business_time) FROM baseline_status WHERE finished_at <= commit_at GROUP BY 1"
    )
    assert dict(project.sql(met).rows()) == promised != {}
