"""From runs to messages, through the real engine."""

import pytest

from tests.alerts.desk import Desk
from tsbaseline.alerts import actions

ALERT, RECOVERY = ("oncall", "alert"), ("oncall", "recovery")


def baseline(name="report", keys='commit = "09:00"\nmargin = "30m"'):
    return f'[baselines.{name}]\ntasks = "publish"\nnotify = "oncall"\n{keys}\n'


@pytest.fixture
def desk(chain):
    desk = Desk(chain)
    desk.configure(baseline())
    return desk


def test_an_alert_carries_the_estimate_the_owner_and_the_remaining_tasks(desk):
    pipeline = desk.pipeline
    desk.configure('[server]\npublic_url = "https://etl.example.org/"\n' + baseline())
    pipeline.depends("dump > extract")
    pipeline.usually("dump", "00:30", "01:00")
    assert desk.step("-1d 21:00") == []
    pipeline.run("dump", "00:30", "01:00")
    pipeline.run("extract", "01:00", "06:20", "failed", owner="ann", log_url="https://logs.example.org/1")
    desk.step("06:20")
    assert desk.step("06:31") == [ALERT]
    [item] = desk.messages[0].items
    assert (item.kind, pipeline.text(item.estimated_finish), item.slack_s) == ("baseline_warning", "08:30", 30 * 60)
    assert (item.blocking_task, item.remaining) == ("extract", ("extract", "publish"))
    assert (item.owner, item.log_url) == ("ann", "https://logs.example.org/1")
    assert item.link == "https://etl.example.org/#/baselines/report/2026-03-10T00:00:00Z"


def test_a_miss_is_sent_once_through_repeats_restarts_and_replays(desk):
    desk.step("-1d 21:00")
    assert desk.step("06:31") == desk.step("07:01") == desk.step("09:00") == [ALERT]
    assert desk.step("09:00") == []
    desk.restart()
    assert desk.step("09:05") == []
    desk.pipeline.advance("09:06", start="-2d 00:00")
    assert desk.send("09:06") == desk.step("09:30") == []


def test_one_failure_under_fifty_baselines_is_one_message_and_so_is_its_end(desk):
    desk.configure("".join(baseline(f"b{number}") for number in range(50)))
    desk.step("-1d 21:00")
    desk.pipeline.run("extract", "01:00", "02:00")
    desk.pipeline.run("publish", "07:00", "07:35", "failed")
    desk.pipeline.advance("07:34")
    assert desk.step("07:35") == [ALERT]
    [message] = desk.messages
    assert (message.cause, len({item.source for item in message.items})) == ("publish", 50)
    assert {item.kind for item in message.items} == {"failure", "baseline_warning"}
    desk.pipeline.run("publish", "07:36", "07:40", attempt=2)
    assert desk.step("07:40") == [RECOVERY]
    assert desk.step("08:00") == []


def test_a_real_finish_is_announced_at_once(desk):
    desk.step("-1d 21:00")
    assert desk.step("06:31") == [ALERT]
    desk.pipeline.run("extract", "06:32", "06:33")
    assert desk.step("06:34") == []
    desk.pipeline.run("publish", "06:35", "06:36")
    assert desk.step("06:36") == [RECOVERY]
    assert desk.pipeline.text(desk.messages[0].items[0].finished_at) == "06:36"


@pytest.mark.parametrize("silenced", [False, True])
def test_six_hours_of_missed_deadlines_are_one_digest_and_a_silence_stops_it(pipeline, silenced):
    desk = Desk(pipeline)
    desk.configure(baseline(keys='schedule = "*/20 * * * *"\nwithin = "15m"'))
    for hour in range(3):
        for minute in (0, 20, 40):
            pipeline.run("publish", f"0{hour}:{minute:02}", f"0{hour}:{minute + 5:02}", slot=f"0{hour}:{minute:02}")
    assert desk.step("02:50") == desk.step("03:00") == []
    if silenced:
        actions.silence(
            pipeline.store, source="report", until=pipeline.instant("12:00"), who="ann", now=pipeline.instant("09:00")
        )
    assert desk.step("09:00") == ([] if silenced else [("oncall", "digest")])
    if not silenced:
        missed = {item.business_time for item in desk.messages[0].items if item.kind == "baseline_breached"}
        assert len(missed) == 18
    assert desk.step("09:01") == desk.step("09:02") == []


def test_a_missed_cut_off_is_told_and_so_is_the_late_arrival(pipeline):
    desk = Desk(pipeline)
    desk.configure('[cutoffs.bank]\ntask = "file"\ntime = "10:00"\nnotify = "oncall"\nowner = "ann"')
    desk.step("08:00")
    assert desk.step("10:01") == [ALERT]
    [item] = desk.messages[0].items
    assert (item.status, pipeline.text(item.commit_at), item.owner) == ("missed", "10:00", "ann")
    pipeline.run("file", "10:02", "10:03")
    assert desk.step("10:04") == [RECOVERY]


def test_a_report_goes_out_once(desk):
    desk.configure(
        baseline().replace('"oncall"', "[]") + '[reports.daily]\nevery = "1d"\noffset = "2h"\nnotify = "team"'
    )
    desk.step("-1d 21:00")
    assert desk.step("02:00") == [("team", "report")]
    assert [path.exists() for path in desk.messages[0].files] == [True] * 3
    desk.pipeline.advance("02:10", start="-5d 00:00")
    assert desk.send("02:10") == []


def test_a_finished_task_whose_business_time_wanders_does_not_remain(desk):
    desk.step("-1d 21:00")
    desk.pipeline.run("extract", "01:00", "02:00", business_time="2026-03-10T00:00:07Z")
    desk.pipeline.run("publish", "02:00", "02:10", "failed")
    assert desk.step("02:10") == [ALERT]
    assert [item.remaining for item in desk.messages[0].items] == [("publish",)]


def test_remaining_tasks_read_a_business_date_in_the_baselines_zone(desk):
    desk.configure(baseline(keys='commit = "18:00"\ntimezone = "Asia/Tokyo"'))
    desk.step("-1d 21:00")
    desk.pipeline.run("extract", "01:00", "02:00")
    desk.pipeline.run("publish", "02:00", "02:10", "failed", log_url="today")
    assert desk.step("02:10") == [ALERT]
    assert [(item.remaining, item.log_url) for item in desk.messages[0].items] == [(("publish",), "today")]
