"""`deliver`, against real receivers."""

from tests.alerts.desk import ANALYSIS
from tests.receivers import AlertmanagerReceiver, HttpReceiver, MailReceiver
from tsbaseline import alerts


def deliver(desk, at):
    return alerts.deliver(desk.pipeline.store, desk.pipeline.settings, desk.pipeline.instant(at))


def test_a_failing_channel_stops_no_other_and_is_tried_by_the_next_run_under_the_same_key(desk):
    with HttpReceiver(status=503) as hook, MailReceiver() as mail:
        desk.pipeline.configure(f'[channels.hook]\nwebhook = "{hook.url}"\n[channels.mail]\nurl = "{mail.url}"')
        desk.event("one", "07:00", notify=["hook", "mail"])
        desk.event("two", "07:00", notify=["hook", "mail"], **ANALYSIS)
        [note] = deliver(desk, "07:00")
        assert ("hook" in note, "503" in note, len(hook.requests), len(mail.mails)) == (True, True, 1, 2)
        hook.status = 200
        assert deliver(desk, "07:05") == deliver(desk, "07:10") == []
        first, again, other = (request.headers["Idempotency-Key"] for request in hook.requests)
        assert (first == again != other, len(mail.mails)) == (True, 2)


def test_alertmanager_is_not_left_with_a_withdrawn_alert(desk, tmp_path):
    with AlertmanagerReceiver(tmp_path) as manager:
        desk.pipeline.configure(f'[channels.oncall]\nalertmanager = "{manager.url}"')
        desk.event("hot", "07:00", **ANALYSIS)
        assert deliver(desk, "07:00") == []
        assert [alert["labels"]["event_id"] for alert in manager.firing()] == ["hot"]
        desk.event("hot", "07:00", "07:00", **ANALYSIS)
        assert deliver(desk, "07:10") == []
        manager.until(lambda: manager.firing() == [])


def test_an_open_alert_is_back_after_both_sides_have_restarted(desk, tmp_path):
    desk.event("hot", "07:00", **ANALYSIS)
    for at in ("07:00", "07:05"):
        with AlertmanagerReceiver(tmp_path) as manager:
            desk.pipeline.configure(f'[channels.oncall]\nalertmanager = "{manager.url}"')
            assert deliver(desk, at) == []
            assert [alert["labels"]["event_id"] for alert in manager.firing()] == ["hot"]
