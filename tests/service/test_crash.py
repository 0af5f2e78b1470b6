"""SIGKILL at random moments under load, with every feature on. ROUNDS=200 makes it a long test, and SEED another."""

import os
import random
import threading

import httpx

from tests.receivers import HttpReceiver
from tests.service.conftest import eventually, rows_of
from tests.service.everything import ALERTS, START, Load, client_of, compared, configured, listening, time_of
from tsbaseline.config.loading import load_settings
from tsbaseline.project.presence import running_service
from tsbaseline.schedule.instants import MINUTE
from tsbaseline.service import Service

ROUNDS, SEED = int(os.environ.get("ROUNDS", 1)), int(os.environ.get("SEED", 0))


def serve_until_killed(file, time):
    with listening(file, time) as (service, place), service.announced(place.url, place.token):
        threading.Event().wait()


def carry_on(file, load, beats):
    """Without a kill. Returns the tables, and the ids of the alerts."""
    with listening(file, load.time) as (service, place), client_of(place.url, place.token) as client:
        while load.beat < beats:
            load.post_beat(client)
        load.wait_for_files(service)
        load.time.value = time_of(beats - 1) + 30 * MINUTE
        service.settle()
        return compared(service), [name for (name,) in rows_of(service, f"SELECT id {ALERTS}")]


def prepared(file, processes):
    # What is there before the first step is history, and is never sent.
    with Service(file, clock=lambda: START) as service:
        service.settle()
    return file, Load(file.parent, processes.RawValue("q", START))


def test_kills_lose_no_row_and_no_alert(tmp_path, store_url, hook, processes):
    file, load = prepared(configured(tmp_path / "killed", hook, store_url), processes)
    settings, chance = load_settings(file), random.Random(SEED)
    for _ in range(ROUNDS):
        process = processes.Process(target=serve_until_killed, args=(file, load.time), daemon=True)
        process.start()
        try:
            found = eventually(lambda: running_service(settings))
            threading.Timer(chance.uniform(0, 1.2), process.kill).start()
            with client_of(found["url"], found["token"]) as client:
                # A bound, so that a quick machine does not make a long history.
                for _ in range(2):
                    load.post_beat(client)
                    process.join(chance.uniform(0, 0.6))
        except httpx.TransportError:
            pass
        process.join(30)
        assert process.exitcode == -9 and running_service(settings) is None
    beats = max(load.beat + 1, 2)
    tables, alerts = carry_on(file, load, beats)

    with HttpReceiver() as other:
        unbroken, _ = carry_on(*prepared(configured(tmp_path / "unbroken", other), processes), beats)
    assert len(tables["FROM readings"]) == 80 * beats and len(tables["FROM meter_rows"]) == 3 * beats
    assert len(tables["SELECT cutoff, ts FROM cutoff_arrivals"]) == beats
    for query, rows in tables.items():
        assert rows == unbroken[query] != [], query
    sent = b"".join(request.body for request in hook.requests).decode()
    assert len(alerts) >= beats // 2 * 3
    assert [name for name in alerts if name not in sent] == []
