import hmac
import logging
import threading

import pytest

from tests.channels.samples import LINK, NOW, fifty, late, message, plain, sent, settings_with
from tests.receivers import PATIENCE_S, HttpReceiver, free_port
from tsbaseline.channels import channel_notes, check_channels, send_test
from tsbaseline.channels.courier import Courier
from tsbaseline.channels.senders import Line
from tsbaseline.config.loading import settings_from
from tsbaseline.errors import ConfigError, InputError


def test_the_leading_event_is_at_the_top_and_all_are_listed(http):
    assert sent(message(late(), *fifty(), cause="load_orders"), webhook=http.url).error is None
    [request] = http.requests
    expected = {
        "key": "key-1",
        "purpose": "alert",
        "id": "id-revenue",
        "kind": "baseline_breached",
        "ts": "2026-03-02T02:00:00Z",
        "estimated_finish": "2026-03-02T08:12:00Z",
        "slack_s": -720,
        "link": LINK,
        "recovered_at": None,
    }
    assert {name: request.json[name] for name in expected} == expected
    assert len(request.json["events"]) == 87 and request.headers["Idempotency-Key"] == "key-1"


def test_secrets_come_from_the_environment(http, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "s3cret\n")
    headers = {"Authorization": "Bearer ${HOOK_TOKEN}", "X-Plain": "$${HOOK_TOKEN}"}
    sent(message(late()), webhook=http.url + "/${HOOK_TOKEN}", headers=headers, secret="${HOOK_TOKEN}")
    [request] = http.requests
    assert (request.path, *map(request.headers.get, headers)) == ("/s3cret", "Bearer s3cret", "${HOOK_TOKEN}")
    assert request.headers["X-Tsbaseline-Signature"] == "sha256=" + hmac.digest(b"s3cret", request.body, "sha256").hex()


def test_a_variable_can_be_the_whole_channel(http):
    settings = settings_from({}, environment={"TSBASELINE_CHANNELS__TEAM__WEBHOOK": http.url})
    send_test(settings, "team", NOW)
    assert http.bodies[0]["title"] == "[TEST] tsbaseline can reach the channel team"
    http.status = 500
    with pytest.raises(InputError, match="HTTP 500"):
        send_test(settings, "team", NOW)
    with pytest.raises(InputError, match="did you mean 'team'"):
        send_test(settings, "taem", NOW)


@pytest.mark.parametrize(("channel", "why"), [({"url": "${NO_SUCH_URL}"}, "NO_SUCH_URL"), ({}, "no address")])
def test_a_missing_variable_only_stops_sending_and_the_alert_waits(channel, why):
    assert check_channels(settings_with(**channel)) == [] and why in channel_notes(settings_with(**channel))[0]
    attempt = sent(message(late()), **channel)
    assert why in attempt.error and not attempt.permanent


@pytest.mark.parametrize(
    "channel",
    [
        "slack://s3cret",
        {"url": ["slack://s3cret"]},
        {"url": "slack://s3cret", "webhook": "http://127.0.0.1/s3cret"},
        {"url": "slack://s3cret", "secret": "s3cret"},
        {"headers": {"Authorization": ["s3cret"]}},
        {"headers": {"Authorization: s3cret": ""}, "webhook": 3},
        {"ulr": "slack://s3cret"},
    ],
)
def test_a_mistake_in_the_file_shows_no_secret(channel):
    with pytest.raises(ConfigError, match=r"channels\.oncall") as raised:
        settings_from({"channels": {"oncall": channel}})
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    "channel",
    [
        {"webhook": "s3cret"},
        {"webhook": "http://127.0.0.1:s3cret"},
        {"alertmanager": "ftp://127.0.0.1/s3cret"},
        {"url": "slak://s3cret"},
        {"url": "slack://s3cret"},
        {"webhook": "http://127.0.0.1", "headers": {"A": "s3cret\nB: c"}},
    ],
)
def test_check_refuses_what_cannot_work_and_shows_no_secret(channel, caplog):
    caplog.set_level(logging.DEBUG)
    [problem] = check_channels(settings_with(**channel))
    assert "s3cret" not in problem + caplog.text + repr(settings_with(**channel))


@pytest.mark.parametrize(
    ("status", "permanent"), [(302, True), (400, True), (404, True), (408, False), (429, False), (503, False)]
)
def test_an_error_says_whether_retrying_can_help(http, caplog, status, permanent):
    caplog.set_level(logging.DEBUG)
    http.status, http.reply = status, b"no route /s3cret"
    http.headers = {"Retry-After": "7", "Location": http.url + "/s3cret/moved"}
    attempt = sent(message(late()), webhook=http.url + "/s3cret")
    assert attempt.error.startswith(f"HTTP {status}") and (attempt.permanent, attempt.retry_after_s) == (permanent, 7)
    assert len(http.requests) == 1 and "s3cret" not in attempt.error + caplog.text


def test_a_closed_port_is_worth_retrying():
    attempt = sent(message(late()), webhook=f"http://127.0.0.1:{free_port()}/s3cret")
    assert (attempt.error, attempt.permanent) == ("the connection was refused", False)


def test_the_connection_is_kept_until_the_channel_changes(http):
    line = Line()
    for path in ("/a", "/a", "/b"):
        assert line.attempt(message(plain()), settings_with(webhook=http.url + path)).error is None
    line.close()
    first, second, third = http.requests
    assert first.client_port == second.client_port != third.client_port and third.path == "/b"


def test_an_endless_reply_is_not_read(http):
    def answer(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            handler.wfile.write(b"x" * 65536)

    http.answer = answer
    assert sent(message(late()), webhook=http.url).error is None


def test_a_reply_that_trickles_runs_out_of_time(http):
    over = threading.Event()

    def answer(handler):
        while not over.wait(0.02):
            handler.wfile.write(b"H")

    http.answer = answer
    assert sent(message(late()), webhook=http.url, timeout="200ms").error == "no answer in time"
    over.set()


def test_a_hanging_channel_holds_up_neither_another_nor_closing(http):
    done = threading.Semaphore(0)
    with HttpReceiver() as hanging:
        hanging.gate.clear()
        channels = {"slow": {"webhook": hanging.url, "timeout": "5m"}, "oncall": {"webhook": http.url}}
        settings, courier = settings_from({"channels": channels}), Courier(done.release)
        courier.prepare(settings)
        courier.submit(message(late(), channel="slow"), settings)
        hanging.wait_for(1)
        for key in "abc":
            courier.submit(message(late(), key=key), settings)
        assert all(done.acquire(timeout=PATIENCE_S) for _ in "abc")
        assert courier.busy() == {"slow", "oncall"}
        assert [(each.message.key, each.error) for each in courier.collect()] == [(key, None) for key in "abc"]
        assert courier.busy() == {"slow"}
        courier.close(0)
        assert courier.collect() == []
