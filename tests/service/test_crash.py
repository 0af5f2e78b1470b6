"""SIGKILL at random moments under load. ROUNDS=200 makes it a long test, and SEED another one."""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from tests.receivers import HttpReceiver
from tests.service.conftest import Clock, eventually, rows_of
from tsbaseline.config.loading import load_settings
from tsbaseline.project.presence import running_service
from tsbaseline.schedule.instants import HOUR, MINUTE, to_datetime
from tsbaseline.server.listening import listen
from tsbaseline.service import Service

ROUNDS, SEED = int(os.environ.get("ROUNDS", 2)), int(os.environ.get("SEED", 0))
START = Clock("2026-03-10T00:00")()
CONFIG = """
[baselines.hourly]
tasks = ["load"]
schedule = "0 * * * *"
within = "30m"
give_up = "3h"
notify = ["oncall"]

[analyses.totals]
source = "readings"
partition_by = ["host"]
trigger = { kind = "sliding", every = "20m", interval = "1h" }
sql = "SELECT count(*) AS n, sum(value) AS total FROM window_rows"

[analyses.threes]
source = "readings"
partition_by = ["host"]
trigger = { kind = "count", rows = 30 }
sql = "SELECT max(value) AS most FROM window_rows"
"""
ALERTS = "FROM events WHERE alert AND kind IN ('failure', 'commit_time_missed')"
COMPARED = [
    "FROM readings",
    "FROM totals",
    "FROM threes",
    "FROM task_stats",
    "SELECT task, business_time, status, ended_at FROM task_runs",
    "SELECT business_time, status, finished_at FROM baseline_current",
    f"SELECT kind, business_time, task, state {ALERTS}",
]


def time_of(beat):
    return START + beat * HOUR + 20 * MINUTE


def posts_of(beat):
    """An hour's run, of which every second one fails, and readings, some of them late."""

    def text(instant):
        return to_datetime(instant).isoformat()

    hour, noise = START + beat * HOUR, random.Random(beat)
    run = {"task": "load", "business_time": text(hour), "started_at": text(hour), "ended_at": text(time_of(beat))}
    yield "task_runs", [run | {"status": "failed" if beat % 2 else "success"}]
    for host in "ab":
        times = [time_of(beat) - minutes * MINUTE - beat for minutes in noise.sample(range(1, 90), 40)]
        yield "readings", [{"ts": text(time), "host": host, "value": noise.randrange(100)} for time in times]


@contextmanager
def listening(file, clock):
    with Service(file, clock=clock) as service, listen(service, "127.0.0.1", 0) as place:
        yield service, place


def serve_until_killed(file, time):
    with listening(file, lambda: time.value) as (service, place), service.announced(place.url, place.token):
        threading.Event().wait()


class Load:
    """Clients that post each beat at its time, side by side, and try again what was not acknowledged."""

    def __init__(self, time):
        self.time, self.beat, self.acknowledged = time, 0, set()

    def post_beat(self, client):
        def post(number, table, rows):
            key = f"{self.beat}-{number}"
            if key not in self.acknowledged:
                client.post(f"/api/v1/tables/{table}", json=rows, headers={"Idempotency-Key": key}).raise_for_status()
                self.acknowledged.add(key)

        self.time.value = time_of(self.beat)
        with ThreadPoolExecutor(3) as threads:
            for each in [threads.submit(post, number, *given) for number, given in enumerate(posts_of(self.beat))]:
                each.result()
        self.beat += 1


def client_of(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)


def carry_on(file, load, beats):
    """Without a kill. Returns the tables, and the ids of the alerts."""
    with listening(file, lambda: load.time.value) as (service, place), client_of(place.url, place.token) as client:
        while load.beat < beats:
            load.post_beat(client)
            service.settle()
        load.time.value = time_of(beats - 1) + 30 * MINUTE
        service.settle()
        tables = {
            query: rows_of(service, f"SELECT COLUMNS(*)::VARCHAR FROM ({query}) ORDER BY ALL") for query in COMPARED
        }
        return tables, [name for (name,) in rows_of(service, f"SELECT id {ALERTS}")]


def prepared(folder, hook, processes):
    folder.mkdir()
    file = folder / "tsbaseline.toml"
    file.write_text(f'{CONFIG}\n[channels.oncall]\nwebhook = "{hook.url}"')
    load = Load(processes.RawValue("q", START))
    # What is there before the first step is history, and is never sent.
    with Service(file, clock=lambda: START) as service:
        service.settle()
    return file, load


def test_kills_lose_no_row_and_no_alert(tmp_path, hook, processes):
    file, load = prepared(tmp_path / "killed", hook, processes)
    settings, chance = load_settings(file), random.Random(SEED)
    for _ in range(ROUNDS):
        process = processes.Process(target=serve_until_killed, args=(file, load.time), daemon=True)
        process.start()
        try:
            found = eventually(lambda: running_service(settings))
            threading.Timer(chance.uniform(0, 1.2), process.kill).start()
            with client_of(found["url"], found["token"]) as client:
                # A bound, so that a quick machine does not make a long history.
                for _ in range(8):
                    load.post_beat(client)
                    process.join(chance.uniform(0, 0.3))
        except httpx.TransportError:
            pass
        process.join(30)
        assert process.exitcode == -9 and running_service(settings) is None
    beats = load.beat + 2
    tables, alerts = carry_on(file, load, beats)

    with HttpReceiver() as other:
        unbroken, _ = carry_on(*prepared(tmp_path / "unbroken", other, processes), beats)
    assert len(tables["FROM readings"]) == 80 * beats
    for query in COMPARED:
        assert tables[query] == unbroken[query] != [], query
    sent = b"".join(request.body for request in hook.requests).decode()
    assert len(alerts) >= beats // 2 * 2
    assert [name for name in alerts if name not in sent] == []
