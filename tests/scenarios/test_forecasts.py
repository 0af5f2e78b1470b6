"""The default estimator on histories with one pattern each. `load` starts at 01:00, and `publish` follows it."""

from datetime import date
from random import Random

import pytest

from tsbaseline.schedule.instants import MINUTE


def clock(minutes):
    return f"{int(minutes) // 60:02}:{int(minutes) % 60:02}:{int(minutes % 1 * 60):02}"


def chain(pipeline, lengths, days, tasks=("load", "publish"), **keys):
    """`lengths(day)` gives the minutes of each task, which vary by a few percent."""
    random = Random(1)
    pipeline.baseline(**keys)
    pipeline.depends(" > ".join(tasks))
    for day in range(-days, 0):
        time = 60
        for task, length in zip(tasks, lengths(day), strict=True):
            start, time = time, time + length * random.uniform(0.97, 1.03)
            pipeline.run(task, clock(start), clock(time), day=day)
    return pipeline


def minutes(pipeline, at, column="estimated_finish"):
    return (getattr(pipeline.explain(at), column).timestamp() * 1e6 - pipeline.instant("00:00")) / MINUTE


def test_a_task_that_has_outlasted_its_short_runs_is_having_a_long_one(pipeline):
    chain(pipeline, lambda day: (180 if day % 4 == 0 else 30, 60), 28)
    pipeline.run("load", "01:00")
    assert minutes(pipeline, "01:10") == pytest.approx(150, abs=5)
    assert minutes(pipeline, "01:10", "finish_p90") > 290
    assert minutes(pipeline, "01:50") == pytest.approx(300, abs=10)


def test_slow_tasks_set_a_pace_and_one_slow_task_does_not(pipeline):
    chain(pipeline, lambda _: (30, 30, 30, 120), 14, tasks=("a", "b", "c", "publish"))
    pipeline.run("a", "01:00", "02:00")
    assert minutes(pipeline, "02:00") == pytest.approx(300, abs=5)
    pipeline.run("b", "02:00", "03:00")
    pipeline.run("c", "03:00", "04:00")
    assert 240 + 170 < minutes(pipeline, "04:00") < 240 + 240


@pytest.mark.parametrize(
    ("today", "days", "is_long", "expected"),
    [
        pytest.param(date(2026, 3, 10), 14, lambda day: day == -1, 150, id="an outlier"),
        pytest.param(date(2026, 3, 10), 40, lambda day: day >= -3, 300, id="a new level"),
        pytest.param(date(2026, 3, 10), 22, lambda day: day % 7 == 0, 300, id="the long weekday"),
        pytest.param(date(2026, 3, 10), 22, lambda day: day % 7 == 6, 150, id="the day after it"),
        pytest.param(date(2026, 3, 31), 45, lambda day: day == -31, 300, id="the end of a month"),
        pytest.param(date(2026, 4, 1), 45, lambda day: day in (-1, -32), 150, id="the first of the next"),
    ],
)
def test_before_anything_has_started(pipeline, today, days, is_long, expected):
    pipeline.today = today
    chain(pipeline, lambda day: (180 if is_long(day) else 30, 60), days)
    assert minutes(pipeline, "00:30") == pytest.approx(expected, abs=8)


def test_a_missing_day_does_not_shift_the_weekdays(pipeline):
    chain(pipeline, lambda day: (180 if day % 7 == 0 else 30, 60), 29)
    pipeline.run("publish", "01:30", "01:31", "failed", day=-2, attempt=2)
    pipeline.run("publish", status="cleared", day=-3)
    assert minutes(pipeline, "00:30") == pytest.approx(300, abs=8)


def test_a_task_that_is_usually_skipped_takes_its_time_when_it_runs(pipeline):
    pipeline.baseline()
    for day in range(-14, 0):
        ran = day in (-4, -9)
        pipeline.run("publish", "01:00", "03:00" if ran else "01:00", "success" if ran else "skipped", day=day)
    assert minutes(pipeline, "00:30") == pytest.approx(60, abs=1)
    pipeline.run("publish", "01:00")
    assert minutes(pipeline, "01:05") == pytest.approx(180, abs=1)


def test_a_usual_retry_is_expected_once(pipeline):
    pipeline.baseline()
    pipeline.usually("publish", "01:00", "01:20", "failed", max_attempts=3)
    pipeline.usually("publish", "01:30", "02:30", attempt=2)
    assert minutes(pipeline, "00:30") == 150
    pipeline.run("publish", "01:00", "01:05", "failed", max_attempts=3)
    pipeline.run("publish", "01:15", attempt=2)
    assert minutes(pipeline, "01:20") == 135


def test_an_expected_runtime_serves_until_there_are_runs(pipeline):
    pipeline.baseline(top='[tasks.publish]\nexpected_runtime = "2h"')
    pipeline.go_live()
    pipeline.advance("08:00")
    assert pipeline.turns()[-3:] == [("-1d 22:00", "safe"), ("06:30", "warning"), ("07:00", "breached")]
    pipeline.usually("publish", "01:00", "01:30", days=[-2, -1])
    assert minutes(pipeline, "00:30") == 90
    assert minutes(pipeline, "00:30", "finish_p90") > 90


def test_the_chance_of_a_miss_follows_the_history_and_ends_certain(pipeline):
    chain(pipeline, lambda day: (180 if day % 3 == 0 else 30, 60), 30, commit="04:00", margin="0m")
    pipeline.run("load", "01:00", "01:30")
    pipeline.run("publish", "01:30", "02:30")
    pipeline.advance("05:00")
    first, *_, last = pipeline.said("miss_probability finish_p90")
    assert 0.2 < first[0] < 0.45 and first[1] > "04:00"
    assert last == (0, "02:30")


def test_a_higher_quantile_warns_earlier(pipeline):
    chain(pipeline, lambda day: (180 if day % 3 == 0 else 30, 60), 30, commit="04:00", quantile="90%")
    assert pipeline.explain("00:30").status == "breached"


def test_a_hopeful_forecast_does_not_hide_a_missed_latest_start(pipeline):
    chain(pipeline, lambda day: (10, 10) if day % 7 == 0 else (120, 60), 29)
    assert minutes(pipeline, "05:31") < 8 * 60
    assert [pipeline.explain(at).status for at in ("05:29", "05:31", "06:01")] == ["safe", "warning", "breached"]


@pytest.mark.parametrize(("end", "sent"), [("02:30", False), ("08:00", True)])
def test_a_slowdown_is_recorded_at_once_and_sent_when_it_comes_to_matter(pipeline, end, sent):
    chain(pipeline, lambda _: (60, 60), 14).go_live()
    pipeline.run("load", "01:00", end)
    pipeline.advance("02:25")
    assert pipeline.events("kind alert") == [("slowdown", False)]
    pipeline.advance("08:10")
    assert pipeline.events("alert", where="kind = 'slowdown'") == [sent]


def test_a_stuck_task_gives_a_row_a_quarter_of_an_hour(pipeline):
    chain(pipeline, lambda _: (60, 60), 14, commit="20:00")
    pipeline.run("load", "01:00")
    pipeline.advance("09:00")
    assert len([time for time in pipeline.said("ts") if time > "03:00"]) == 6 * 4
