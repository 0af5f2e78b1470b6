import random
import tomllib
from datetime import date

import pytest

from tsbaseline.baselines.instances import instance_at
from tsbaseline.errors import InputError
from tsbaseline.tracking.inspection import definition_named
from tsbaseline.tracking.suggestions import suggest
from tsbaseline.tracking.what_if import what_if


def clock(minutes):
    return f"{minutes // 60:02}:{minutes % 60:02}"


def asked(pipeline, changes, at):
    pipeline.load()
    found = what_if(pipeline.store, pipeline.settings, changes, pipeline.instant(at))
    return {row["baseline"]: row for row in found.baselines.to_dicts()}


def suggested(pipeline, *tasks, on_time="99%"):
    pipeline.load()
    return suggest(pipeline.store, pipeline.settings, tasks, on_time, pipeline.instant("00:00"))


@pytest.mark.parametrize("estimator", ["scenarios", "last7"])
def test_a_delay_moves_exactly_the_baselines_below_it(chain, estimator):
    chain.configure(f"""estimator = "{estimator}"
        baselines.report = {{ tasks = ["publish"], commit = "04:30" }}
        baselines.early = {{ tasks = ["extract"], commit = "09:00" }}""")
    chain.run("extract", "01:00")
    for at, change, moved in [
        ("00:30", "extract=+30m", (1800, 1800)),
        ("01:20", "extract=-10m", (-600, -600)),
        ("01:20", "publish=-5h", (-3600, 0)),
        ("02:40", "extract=30m", (1800, 1800)),
    ]:
        rows = asked(chain, change, at)
        assert (rows["report"]["moved_s"], rows["early"]["moved_s"]) == pytest.approx(moved, abs=1), (at, change)
    row, before = asked(chain, ["extract=1h", "publish=1h"], "01:20")["report"], chain.explain("01:20")
    assert (row["slack_s_before"], row["miss_probability_before"]) == (before.slack_s, before.miss_probability)
    assert (row["status_before"], row["status_after"]) == ("safe", "breached")
    assert row["miss_probability_after"] is None if estimator == "last7" else row["miss_probability_after"] > 0.9
    assert not any(chain.everything().values())


def test_changes_that_mean_nothing_are_refused(chain):
    chain.run("extract", "01:00", "02:00")
    refused = {
        "extract=1h": "already finished",
        "pubish=1h": "mean 'publish'",
        "publish": "no change",
        "a=b": "duration",
    }
    for change, reason in refused.items():
        with pytest.raises(InputError, match=reason):
            asked(chain, change, "02:10")


def test_lateness_names_the_retry_and_the_wait(chain):
    chain.run("extract", "01:00", "01:10", "failed")
    chain.run("extract", "01:30", "02:40", attempt=2)
    chain.run("publish", "02:45", "03:45")
    parts = chain.explain("10:00").lateness.rows()
    extra = [(task, part, extra_s) for task, part, _, _, extra_s in parts if extra_s]
    assert extra == [("extract", "retries", 1800), ("extract", "run", 600), ("publish", "wait", 300)]


def test_the_parts_of_lateness_add_up(pipeline):
    rng, upstreams = random.Random(7), {"a": "", "b": "", "c": "ab", "d": "c", "e": "b"}
    pipeline.baseline(tasks=["d", "e"])
    pipeline.depends(*(f"{up} > {task}" for task, ups in upstreams.items() for up in ups))
    for day in range(-18, 0):
        ends = {}
        for task, ups in upstreams.items():
            ready = max((ends[up] for up in ups), default=30)
            start = max(ready, 200) if task == "e" else ready + rng.randrange(10)
            if task == "c" and rng.random() < 0.3:
                pipeline.run(task, status="skipped", day=day)
                ends[task] = ready
                continue
            if retried := rng.random() < 0.3:
                pipeline.run(task, clock(start), clock(start + 5), "failed", day=day)
                start += 20
            ends[task] = start + rng.randrange(10, 100)
            pipeline.run(task, clock(start), clock(ends[task]), day=day, attempt=1 + retried)
    kinds = set()
    for day in range(-12, 0):
        found = pipeline.explain("00:00", business_time=f"{day}d 00:00")
        assert found.lateness["extra_s"].sum() == (found.finished_at - found.usual_finish).total_seconds()
        assert found.lateness["actual_s"].min() >= 0
        kinds.update(found.lateness["part"])
    assert kinds == {"wait", "retries", "run", "other_tasks"}


def test_schedules_are_inferred_and_odd_names_survive(pipeline):
    odd = 'a "b"\n\x7f.é'
    pipeline.configure('timezone = "Europe/Berlin"')
    pipeline.today = date(2026, 4, 7)
    pipeline.usually(odd, "05:00", "06:00", days=range(-20, 0))
    pipeline.usually("work", "05:00", "06:00", days=[day for day in range(-22, 0) if (day + 1) % 7 < 5])
    pipeline.usually("week", "05:00", "06:00", days=range(-29, 0, 7))
    for hour in range(48):
        pipeline.run(
            "hour", clock(hour % 24 * 60), clock(hour % 24 * 60 + 9), day=hour // 24 - 2, slot=clock(hour % 24 * 60)
        )
    for day, minute in [(-9, 100), (-8, 533), (-4, 77), (-3, 901)]:
        pipeline.run("demand", clock(minute), clock(minute + 20), day=day, slot=clock(minute))
    found = suggested(pipeline, odd, "work", "week", "hour", "demand", "absent")
    assert [(each.keys["schedule"], each.keys.get("commit") or each.keys["within"]) for each in found.baselines] == [
        ("0 0 * * *", "06:05"),
        ("0 0 * * 1-5", "06:05"),
        ("0 0 * * 1", "06:05"),
        ("0 * * * *", "10m"),
        ("on_run", "21m"),
    ]
    assert found.without_history == ["absent"]
    assert found.toml.count("Too few runs for 99%") == 5
    pipeline.configure(found.toml)
    assert pipeline.review("00:00").problems == []
    assert pipeline.settings.baselines["a_b"].tasks == (odd,)
    assert not tomllib.loads(suggested(pipeline, "work").toml)["baselines"].keys() & pipeline.settings.baselines.keys()


def test_the_share_is_met_and_days_without_a_finish_are_late(pipeline):
    pipeline.configure('timezone = "America/New_York"')
    ends = {day: clock(300 + day * 37 % 120) for day in range(-60, 0) if day not in (-30, -20)}
    for day, end in ends.items():
        pipeline.run("publish", "04:00", end, day=day)
    pipeline.run("publish", "04:00", "04:10", "failed", day=-20)
    [found], [strict] = (suggested(pipeline, "publish", on_time=share).baselines for share in ("80%", 0.98))
    assert (found.runs, found.unfinished, found.supported, strict.supported) == (60, 2, True, False)
    pipeline.configure('timezone = "America/New_York"\n' + found.toml)
    definition = definition_named(pipeline.settings, "publish")
    commits = {day: instance_at(definition, pipeline.instant("00:00", day), 0).commit_at for day in ends}
    assert 48 <= found.met == sum(pipeline.instant(end, day) <= commits[day] for day, end in ends.items()) < 54
    with pytest.raises(InputError, match="write '99%'"):
        suggested(pipeline, "publish", on_time="99")


def test_a_delay_is_no_evidence_of_the_days_pace(pipeline):
    rng = random.Random(3)
    pipeline.baseline()
    pipeline.depends("extract > load > publish")
    for day in range(-20, 0):
        pace, start = rng.uniform(0.7, 1.5), 60
        for task in ("extract", "load", "publish"):
            end = start + int(60 * pace) + rng.randrange(8)
            pipeline.run(task, clock(start), clock(end), day=day)
            start = end
    pipeline.run("extract", "01:00", "02:25")
    pipeline.run("load", "02:25")
    for at in ("01:30", "02:40", "04:30"):
        row = asked(pipeline, {"load": "45m"}, at)["report"]
        assert row["moved_s"] == pytest.approx(2700, abs=1), at
        # The range widens a little with the time that is left.
        assert 2700 <= (row["finish_p90_after"] - row["finish_p90_before"]).total_seconds() < 2710
