from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from zoneinfo import ZoneInfo

import pytest

from tests.server.conftest import serve_in
from tests.service.conftest import rows_of
from tsbaseline import Project
from tsbaseline.client.spool import Spool, local_folders
from tsbaseline.config.loading import settings_from
from tsbaseline.integrations.pings.placing import placed
from tsbaseline.integrations.pings.storing import notes_of, store_pings
from tsbaseline.schedule.instants import MINUTE, parse_instant

HOURLY = {"baselines": {"b": {"tasks": ["t"], "schedule": "0 * * * *", "within": "45m"}}}


def at(text):
    return parse_instant(f"2026-03-{text}", ZoneInfo("UTC"))


def ping(text, task="t", minutes=1, **more):
    """A time that ends in ! is that of a failure."""
    start, status = at(text.rstrip("!")) + 1_500_000, "failed" if "!" in text else "success"
    return {"task": task, "status": status, "started_at": start, "ended_at": start + minutes * MINUTE, **more}


@pytest.mark.parametrize(
    ("config", "starts", "last"),
    [
        ({}, "01T02:00! 01T05:17", ("01T02:00", 2)),
        ({}, "01T02:00! 02T02:00", ("02T02:00", 1)),
        ({}, "01T02:00 01T02:00:05", ("01T02:00", 2)),
        ({}, "01T23:00 02T23:00 03T23:00! 04T00:30! 04T03:00", ("03T23:00", 3)),
        ({}, "01T02:00 02T02:00 03T02:00! 04T01:00", ("04T01:00", 1)),
        ({}, "01T15:00! 02T02:00", ("02T02:00", 1)),
        ({}, "01T09:00 02T09:00 03T09:00 04T07:00! 04T09:00", ("04T09:00", 1)),
        ({}, "01T01:05 01T02:05! 01T03:05", ("01T03:05", 1)),
        ({}, "01T01:05 01T02:05 01T03:05! 01T03:40", ("01T03:05", 2)),
        (HOURLY, "01T01:05! 01T02:05", ("01T02:05", 1)),
        (HOURLY, "01T01:05! 01T01:25", ("01T01:05", 2)),
        ({"tasks": {"t": {"schedule": "0 0 * * *"}}}, "01T02:00 01T22:00", ("01T00:00", 2)),
    ],
)
def test_a_start_gets_its_business_time_and_attempt(store, config, starts, last):
    row = placed(store, settings_from(config), list(map(ping, starts.split())))[-1]
    assert (row["business_time"][8:16], row["attempt"]) == last


def test_pings_may_come_apart_twice_and_in_any_order(store):
    settings, failed, rerun = settings_from({"timezone": "Asia/Tokyo"}), ping("01T02:00!"), ping("01T03:00")
    start = {"task": "t", "status": "running", "started_at": failed["started_at"]}
    dated = ping("01T23:00", "007", business_time="yesterday")
    for pings in ([failed], [rerun, dated], [start, failed, rerun, dated, {"task": 1}]):
        notes = notes_of(store_pings(store, settings, pings, at("02"), live=False))
    assert len(notes) == 1
    query = f"SELECT task, attempt, status, day(business_date) FROM {store.scan('task_runs')} ORDER BY ALL"
    assert store.frame(query).rows() == [("007", 1, "success", 1), ("t", 1, "failed", None), ("t", 2, "success", None)]


def test_cron_jobs_meet_their_baseline_and_a_rerun_mends_a_failure(tmp_path):
    file = tmp_path / "tsbaseline.toml"
    file.write_text('baselines.b = { tasks = ["load"], commit = "09:00" }')
    spool = Spool(local_folders(str(file))[0])
    for day in range(1, 7):
        for start in ("01:00!", "03:30") if day == 5 else ("01:00",):
            spool.add(ping(f"0{day}T{start}", "extract", 20))
        if day < 6:
            spool.add(ping(f"0{day}T05:00", "load", 30, upstream=["extract"]))
    with Project(file, clock=lambda: at("06T10:00")) as project:
        project.run()
        found = project.sql("SELECT status, blocking_task FROM baseline_current ORDER BY business_time").rows()
        assert found[:6] == [("safe", None)] * 5 + [("breached", "load")]
        assert project.sql("SELECT task, state FROM events WHERE kind = 'failure'").rows() == [("extract", "recovered")]


def test_an_end_finds_its_start_across_midnight_and_a_restart(tmp_path, store_url):
    config = f'store.url = "{store_url}"'
    with ExitStack() as stack:
        client = serve_in(stack, tmp_path, config, "2026-03-01T23:50").client
        for path in ("a.b/c/start", "old/start?business_time=2020-01-01", "p/start?run_id=1", "p/start?run_id=2"):
            client.get(f"/api/v1/ping/{path}").raise_for_status()
    with ExitStack() as stack:
        served = serve_in(stack, tmp_path, config, "2026-03-02T00:10")
        for path in ("a.b/c/3", "old", "p/fail?run_id=1", "x%2Fstart", "y/2024/success", "z/0"):
            served.client.post(f"/api/v1/ping/{path}", content="output").raise_for_status()
        for path in ("t/256", "t/-1", "t/", "t?atempt=2", "t?business_time=soon", "t%0A"):
            assert served.client.get(f"/api/v1/ping/{path}").status_code == 400, path
        query = "SELECT task, status, day(business_time), minute(ended_at - started_at) FROM task_runs ORDER BY ALL"
        assert rows_of(served.service, query) == [
            ("a.b/c", "failed", 1, 20),
            ("old", "success", 1, 20),
            ("p", "failed", 1, 20),
            ("p", "running", 1, None),
            ("x/start", "success", 2, None),
            ("y/2024", "success", 2, None),
            ("z", "success", 2, None),
        ]


def test_pings_that_come_together_each_get_their_own_answer(tmp_path):
    with ExitStack() as stack, ThreadPoolExecutor(20) as pool:
        served, tasks = serve_in(stack, tmp_path), [f"t{number}" for number in range(20)]
        answers = pool.map(served.client.get, [f"/api/v1/ping/{task}" for task in tasks])
        assert [answer.json()["task"] for answer in answers] == tasks
        assert rows_of(served.service, "SELECT count(*) FROM task_runs") == [(20,)]


@pytest.mark.parametrize(
    ("starts", "now", "expected"),
    [
        ("01T15:00:20 01T15:01:45 01T15:02:31 02T05:00", "02T10:00", ("safe", None)),
        ("01T05:00 02T05:00 03T05:00 04T05:00", "05T08:30", ("breached", "extract")),
    ],
    ids=["tries by hand set no cadence", "a missing upstream is named before the deadline"],
)
def test_what_the_default_business_times_tell_a_baseline(tmp_path, starts, now, expected):
    file = tmp_path / "tsbaseline.toml"
    file.write_text('baselines.b = { tasks = ["load"], commit = "09:00" }')
    spool = Spool(local_folders(str(file))[0])
    for start in starts.split():
        spool.add(ping(start, "load", upstream="extract"))
    for day in {start[:2] for start in starts.split()}:
        spool.add(ping(f"{day}T01:00", "extract", 60))
    with Project(file, clock=lambda: at(now)) as project:
        project.run()
        query = f"SELECT status, blocking_task FROM baseline_current WHERE day(business_time) = {now[:2]}"
        assert project.sql(query).rows() == [expected]
