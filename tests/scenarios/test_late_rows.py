"""Runs that are cleared, corrected, reported late or made after their instance has closed."""

import pytest


@pytest.fixture
def done(chain):
    chain.go_live()
    chain.run("extract", "01:00", "02:00")
    chain.run("publish", "04:00", "05:00")
    chain.advance("05:10")
    return chain


def test_clearing_a_success_reopens_the_instance(done):
    done.run("publish", status="cleared", recorded_at="07:45")
    done.run("publish", "07:50", "08:50", attempt=2)
    done.advance("10:00")
    assert done.said("ts status finished_at")[-4:] == [
        ("05:00", "safe", "05:00"),
        ("07:45", "warning", None),
        ("07:50", "warning", None),
        ("08:50", "warning", "08:50"),
    ]
    assert done.alerts() == [("07:45", "baseline_warning")]


def test_clearing_last_weeks_run_pages_nobody_and_keeps_its_history(done):
    before = done.said(of="-6d 00:00")
    done.run("publish", status="cleared", day=-6, recorded_at="+6d 05:20")
    done.advance("06:00")
    assert (done.said(of="-6d 00:00"), done.alerts()) == (before, [])


def test_a_rerun_that_fails_does_not_undo_a_success(done):
    done.run("publish", "06:00", "06:10", "failed", kind="manual")
    done.advance("10:00")
    assert (done.current("ts finished_at"), done.alerts()) == (("05:00", "05:00"), [])


def test_a_corrected_end_changes_the_outcome_and_keeps_what_was_said(done):
    done.advance("10:00")
    before = done.said()
    done.run("publish", "04:00", "09:30")
    done.advance("10:05")
    assert done.said() == [*before, ("10:00:00.000001", "breached", "09:30", None)]
    assert done.rows("task_stats", "runtime_s", "task = 'publish'", "ts")[-1] == 5.5 * 3600


def test_a_success_corrected_to_a_failure_reopens_the_instance(done):
    done.run("publish", "04:00", "05:00", "failed")
    done.advance("05:20")
    assert done.current("ts finished_at") == ("05:10:00.000001", None)
    assert done.alerts() == [("05:10:00.000001", "failure")]


def test_a_late_report_mends_the_outcome_even_when_no_time_has_passed(chain):
    chain.go_live()
    chain.advance("10:00")
    before = chain.said()
    chain.run("extract", "01:00", "02:00")
    chain.run("publish", "02:00", "03:00")
    chain.advance("10:00")
    assert chain.said() == [*before, ("10:00:00.000001", "safe", "03:00", None)]
    assert set(chain.events("recovered_at")) == {"10:00:00.000001"}


def test_a_run_is_seen_from_when_it_was_recorded(chain):
    chain.run("extract", "01:00", "02:00")
    chain.run("publish", "02:00", "03:00", recorded_at="08:15")
    chain.advance("10:00")
    assert chain.turns()[1:] == [("07:30", "warning"), ("08:00", "breached"), ("08:15", "safe")]
    assert chain.current("finished_at") == "03:00"


def test_an_instance_is_given_up_and_a_new_run_reopens_it_without_alerts(chain):
    chain.baseline(give_up="2h")
    chain.go_live()
    chain.advance("14:00")
    assert chain.current("ts status") == ("11:00", "breached")
    alerts = chain.alerts()
    chain.run("extract", "15:00:30", "15:10", "failed")
    chain.run("publish", "16:00", "16:45:10")
    chain.advance("18:00")
    assert chain.said("ts finished_at")[-4:] == [
        ("15:01", None),
        ("15:10", None),
        ("16:00", None),
        ("16:45:10", "16:45:10"),
    ]
    assert (chain.current(), chain.alerts()) == ("breached", alerts)
    assert set(chain.events("state")) == {"recovered"}


def test_a_late_weekly_upstream_reopens_the_closed_instances_that_need_it(chain):
    chain.baseline('tasks.weekly.schedule = "0 0 * * 5"', give_up="2h")
    chain.depends("weekly > publish")
    chain.run("publish", status="skipped")
    chain.advance("14:00")
    assert chain.current("status blocking_task") == ("breached", "weekly")
    chain.run("weekly", "+4d 15:00", "+4d 15:30", day=-4)
    chain.advance("16:00")
    assert chain.current("finished_at") == "15:30"
