"""Each kind of event: when it is raised, whether it is sent, and what recovers it."""

import pytest

LIFE = "ts kind alert recovered_at"


@pytest.fixture
def live(chain):
    chain.go_live()
    return chain


def test_an_ordinary_day_raises_nothing(live):
    live.run("extract", "01:00", "02:00")
    live.run("publish", "02:00", "03:00")
    live.advance("12:00")
    assert live.events() == []


def test_a_warning_recovers_when_the_instance_is_back_on_track(live):
    live.run("extract", "06:40", "07:00")
    live.run("publish", "07:00", "08:00")
    live.advance("06:45")
    assert live.events("kind state severity") == [("baseline_warning", "new", "warning")]
    live.advance("12:00")
    assert live.events(LIFE) == [
        ("06:30", "baseline_warning", True, "07:00"),
        ("07:00", "back_on_track", True, "07:00"),
    ]
    assert live.events("state") == ["recovered", "recovered"]


def test_a_breach_that_eases_to_a_warning_recovers_and_wakes_nobody(live):
    live.run("extract", "07:10", "07:40")
    live.run("publish", "07:40", "08:40")
    live.advance("12:00")
    assert live.events(LIFE) == [
        ("06:30", "baseline_warning", True, "08:40"),
        ("07:00", "baseline_breached", True, "07:40"),
    ]


def test_a_breach_worsens_when_the_blocking_task_overruns_again(live):
    live.baseline(slowdown=9.0)
    live.run("extract", "07:30", "10:00")
    live.run("publish", "10:00", "11:00")
    live.advance("12:00")
    assert live.events(LIFE) == [
        ("06:30", "baseline_warning", True, "11:00"),
        ("07:00", "baseline_breached", True, "11:00"),
        ("08:31", "breach_worsened", True, "11:00"),
        ("09:00", "commit_time_missed", True, "11:00"),
        ("09:30", "breach_worsened", True, "11:00"),
    ]


def test_a_worsening_between_a_tick_and_the_end_of_a_step_is_not_lost(live):
    live.run("extract", "07:30:10")
    live.advance("08:30:30")
    live.advance("08:35")
    assert live.events("ts", where="kind = 'breach_worsened'") == ["08:31"]


def test_a_turn_exactly_at_a_limit_records_two_events_and_sends_one(live):
    live.baseline(slowdown=9.0)
    live.run("extract", "01:00", "02:00")
    live.run("publish", "02:00", "09:01")
    live.advance("12:00")
    assert live.events("ts kind recipients recovered_at") == [
        ("08:30", "baseline_warning", '["oncall"]', "09:01"),
        ("08:30", "warn_time_missed", None, "09:01"),
        ("09:00", "baseline_breached", '["oncall"]', "09:01"),
        ("09:00", "commit_time_missed", None, "09:01"),
    ]


def test_a_repaired_failure_recovers_without_a_breach(live):
    live.run("extract", "01:00", "02:00")
    live.run("publish", "06:50", "07:00", "failed")
    live.run("publish", "07:30", "08:20", kind="manual")
    live.advance("07:10")
    assert live.events("ts kind task state recipients") == [("07:00", "failure", "publish", "new", '["oncall"]')]
    live.advance("12:00")
    assert live.events(LIFE) == [("07:00", "failure", True, "08:20")]


def test_a_failure_is_sent_only_when_no_retry_is_left(live):
    live.run("extract", "01:00", "01:10", "failed", max_attempts=2)
    live.run("extract", "01:20", "01:30", "failed", max_attempts=2, attempt=2)
    live.run("extract", "03:00", "04:00", max_attempts=3, attempt=3)
    live.advance("04:30")
    assert live.events(LIFE) == [("01:10", "failure", False, "04:00"), ("01:30", "failure", True, "04:00")]


def test_a_failed_shard_with_no_retry_left_is_sent_whatever_the_others_do(live):
    live.run("extract", "01:00", "01:10", "failed", shard="a", max_attempts=2)
    live.run("extract", "01:20", "01:30", "failed", shard="a", max_attempts=2, attempt=2)
    live.run("extract", "01:00", "01:30", "failed", shard="b", max_attempts=2)
    live.advance("01:35")
    assert live.alerts() == [("01:30", "failure")]


def test_finishing_recovers_a_failure_that_was_never_repaired(live):
    live.run("extract", "01:00", "01:10", "failed")
    live.run("publish", "02:00", "03:00", kind="manual")
    live.advance("12:00")
    assert live.events(LIFE) == [("01:10", "failure", True, "03:00")]


def test_a_slowdown_is_always_recorded_and_sent_only_from_the_critical_path(chain):
    chain.baseline(estimator="last7")
    chain.depends("extract > publish", "side > publish", "tiny > extract")
    chain.usually("side", "01:00", "01:10")
    chain.usually("tiny", "00:50", "00:51")
    chain.go_live()
    chain.run("tiny", "00:50", "00:51:30")
    chain.run("side", "01:00", "01:20")
    chain.run("extract", "01:00", "02:30")
    chain.advance("02:45")
    assert chain.events("ts kind task alert recovered_at") == [
        ("00:51:30", "slowdown", "tiny", False, "00:51:30"),
        ("01:14", "slowdown", "side", False, "01:20"),
        ("02:19", "slowdown", "extract", True, "02:30"),
    ]


def test_a_run_exactly_at_the_slowdown_threshold_is_not_slow(live):
    live.baseline(slowdown="50%")
    live.run("extract", "01:00", "02:30")
    live.advance("03:00")
    assert live.events() == []


def test_an_alert_without_channels_has_no_recipients(live):
    live.baseline(notify=[])
    live.advance("06:30")
    assert live.events("alert recipients") == [(True, None)]


def test_an_event_keeps_the_recipients_that_it_was_raised_with(live):
    live.advance("06:45")
    live.baseline(notify=["team"])
    live.advance("07:00")
    assert live.events("kind recipients") == [("baseline_warning", '["oncall"]'), ("baseline_breached", '["team"]')]


def test_a_failure_that_is_retried_at_once_is_recorded_and_not_sent(live):
    live.run("extract", "01:00", "01:10", "failed")
    live.run("extract", "01:10", "02:10", attempt=2)
    live.advance("02:30")
    assert live.events(LIFE) == [("01:10", "failure", False, "02:10")]
