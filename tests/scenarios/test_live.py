import pytest

from tsbaseline import InputError, engine
from tsbaseline.schedule.durations import Duration
from tsbaseline.tracking.extensions import extend


@pytest.fixture
def usual(pipeline):
    pipeline.baseline()
    pipeline.depends("load > publish")
    pipeline.usually("load", "05:00", "07:00")
    pipeline.usually("publish", "07:00", "08:00")
    pipeline.go_live()
    pipeline.run("load", "05:00")
    pipeline.advance("06:00")
    return pipeline


def live_steps(pipeline, live, *times):
    pipeline.load()
    for time in times:
        engine.advance(pipeline.store, pipeline.settings, pipeline.instant(time), live=live)


def test_a_failure_turns_the_status_as_it_arrives_and_the_tick_before_does_not_take_it_back(usual):
    live = engine.Live()
    live_steps(usual, live, "06:30:05")
    usual.run("load", "05:00", "06:30:10", "failed", recorded_at="06:30:10")
    live_steps(usual, live, "06:30:11", "06:30:30")
    usual.run("other", "06:30:40")
    live_steps(usual, engine.Live(), "06:30:45", "06:31:00")
    assert usual.turns() == [("-1d 22:00", "safe"), ("06:30:11", "breached")]
    assert usual.alerts() == [("06:30:10", "failure"), ("06:30:11", "baseline_breached")]


def test_it_wakes_for_a_limit_between_ticks_and_for_a_run_dated_ahead(usual):
    usual.baseline(top='tick = "1h"', commit="09:10")
    live = engine.Live()

    def wakes_after(time):
        live_steps(usual, live, time)
        return usual.text(engine.next_due(usual.store, usual.settings, usual.instant(time), live))

    wakes_after("06:01")
    assert wakes_after("06:02") == "07:00"
    assert wakes_after("07:00") == "07:40"  # The latest start of publish.
    usual.run("load", "05:00", "07:20")
    assert wakes_after("07:19") == "07:20"


def test_history_that_arrives_late_renews_remembered_predictions(usual):
    live = engine.Live()
    live_steps(usual, live, "06:01", "06:02")
    usual.usually("publish", "07:00", "08:45")
    live_steps(usual, live, "06:02:30")
    assert usual.current("status estimated_finish") == ("warning", "08:45")


def extended(pipeline, now, by=None, until=None):
    given = {"by": by and Duration.parse(by), "until": until and pipeline.instant(until), "business_time": None}
    return extend(
        pipeline.store, pipeline.settings, "report", **given, who="ana", why="agreed", now=pipeline.instant(now)
    )


def test_an_extension_moves_one_deadline_from_when_it_is_given(usual):
    usual.advance("07:45")
    extended(usual, "07:50", by="2h")
    usual.run("load", "05:00", "09:00")
    usual.run("publish", "09:00", "10:00")
    usual.advance("23:00")
    assert usual.turns() == [("-1d 22:00", "safe"), ("07:30", "warning"), ("07:50", "safe")]
    assert usual.current("commit_at finished_at") == ("11:00", "10:00")
    assert usual.current("commit_at", of="+1d 00:00") == "+1d 09:00"
    usual.advance("23:00", start="06:00")
    assert usual.current("status commit_at") == ("safe", "11:00")


def test_extensions_add_up_and_outlast_an_edit(usual):
    extended(usual, "06:10", by="1h")
    assert extended(usual, "06:11", by="30m").commit_at.strftime("%H:%M") == "10:30"
    usual.baseline(margin="10m")
    usual.advance("06:20")
    assert usual.current("warn_at commit_at") == ("10:20", "10:30")


def test_an_extension_cannot_shorten_or_undo_an_outcome(usual):
    with pytest.raises(InputError, match="must be later"):
        extended(usual, "06:10", until="08:00")
    usual.run("load", "05:00", "09:00")
    usual.run("publish", "09:00", "10:00")
    usual.advance("10:05")
    with pytest.raises(InputError, match="its outcome stands"):
        extended(usual, "10:05", by="3h")


def test_a_withdrawn_run_no_longer_counts(usual):
    live = engine.Live()
    usual.run("load", "05:00", "06:01")
    usual.run("publish", "06:01", "06:02")
    live_steps(usual, live, "06:01", "06:01:30", "06:02:10")
    assert usual.current("finished_at") == "06:02"
    usual.store.remove("task_runs", where=f"epoch_us(ended_at) = {usual.instant('06:02')}")
    live_steps(usual, live, "06:02:20")
    assert usual.current("finished_at blocking_task") == (None, "publish")
