"""A site with every feature on, and what reaches it hour by hour. Each hour is a beat.

The frozen stores were fed these beats too, so add to them and change nothing that is there.
"""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from uuid import UUID

import httpx

from tests.service.conftest import Clock, eventually, rows_of
from tsbaseline.schedule.instants import HOUR, MINUTE, to_datetime
from tsbaseline.server.listening import listen
from tsbaseline.service import Service

START = Clock("2026-03-10T00:00")()
CONFIG = """
baselines.hourly = { tasks = ["load"], schedule = "0 * * * *", within = "30m", give_up = "3h", notify = ["oncall"] }
baselines.daily = { tasks = ["archive"], commit = "09:00" }
cutoffs.export = { task = "export", cron = "40 * * * *", max_advance = "1h" }
reports.shift = { every = "2h", formats = ["md"], notify = ["oncall"] }
folders.inbox = { path = "inbox", date = "%Y%m%d%H", settle = "0s", every = "0.1s" }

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

[analyses.hot]
source = "heat"
trigger = { kind = "data" }
sql = "SELECT max(celsius) AS celsius FROM window_rows"
event = { when = "celsius > 90", notify = ["oncall"] }

[pipelines.meters]
flow = ["log -> raw | peaks", "peaks -> store"]
schema.meter = { ts = "timestamp", kw = "bigint" }
nodes.log = { type = "file", path = "meters.jsonl", schema = "meter" }
nodes.raw = { type = "table", table = "meter_rows" }
nodes.store = { type = "table", table = "meter_peaks" }

[pipelines.meters.nodes.peaks]
type = "aggregate"
trigger = { kind = "periodic", every = "30m" }
sql = "SELECT count(*) AS n, max(kw) AS peak FROM input"
"""
ALERTS = """FROM events WHERE alert
    AND (source = 'hourly' AND kind IN ('failure', 'commit_time_missed') OR source = 'hot')"""
# What does not depend on when the engine, a folder's watcher or a pipeline got its turn.
COMPARED = [
    *(f"FROM {table}" for table in ("readings", "totals", "threes", "hot", "meter_rows", "meter_peaks")),
    "FROM task_stats WHERE task <> 'inbox'",
    "SELECT task, business_time, run_id, attempt, status, if(task = 'inbox', NULL, ended_at) FROM task_runs",
    "SELECT task, upstream FROM dependencies",
    "SELECT business_time, status, finished_at FROM baseline_current WHERE baseline = 'hourly'",
    "SELECT cutoff, business_time, status FROM cutoff_current",
    "SELECT cutoff, ts FROM cutoff_arrivals",
    "SELECT report, ts FROM reports",
    "SELECT pipeline, source, count(*) FROM dead_letters GROUP BY ALL",
    f"SELECT kind, business_time, task, state {ALERTS}",
]


def time_of(beat):
    return START + beat * HOUR + 20 * MINUTE


def text(instant):
    return to_datetime(instant).isoformat()


def requests_of(beat):
    """An hour's runs, of which every second `load` fails, and readings, some of them late."""
    hour, now, noise = START + beat * HOUR, time_of(beat), random.Random(beat)
    run = {"task": "load", "business_time": text(hour), "started_at": text(hour), "ended_at": text(now)}
    yield "tables/task_runs", [run | {"status": "failed" if beat % 2 else "success"}]
    for host in "ab":
        times = [now - minutes * MINUTE - beat for minutes in noise.sample(range(1, 90), 40)]
        yield "tables/readings", [{"ts": text(time), "host": host, "value": noise.randrange(100)} for time in times]
    yield "tables/heat", [{"ts": text(now - MINUTE), "celsius": 95 if beat % 2 else 20}]
    ping = {"task": "export", "business_time": text(hour), "run_id": str(beat), "status": "success"}
    yield "pings", [ping | {"started_at": hour, "ended_at": now}]
    yield "lineage/batch", [*lineage_of(beat - 1, "COMPLETE"), *lineage_of(beat, "START")]


def lineage_of(beat, kind):
    """Runs end in the beat after their start, so the start has to be remembered."""
    table = [{"namespace": "warehouse", "name": "orders"}]
    for number, (job, side) in enumerate((("extract", "outputs"), ("publish", "inputs")) if beat >= 0 else ()):
        run = {"runId": str(UUID(int=2 * beat + number + 1))}
        event = {"eventType": kind, "eventTime": text(time_of(beat) + (0 if kind == "START" else 55 * MINUTE))}
        yield event | {"run": run, "job": {"namespace": "etl", "name": job}, side: table}


def meter_lines(beat):
    """The last is a dead letter."""
    rows = [{"ts": text(time_of(beat) - minutes * MINUTE), "kw": beat + minutes} for minutes in (45, 25, 5)]
    return "".join(f"{json.dumps(row)}\n" for row in [*rows, {"kw": f"none at {beat}"}])


class Load:
    """Clients that post each beat at its time, side by side, and try again what was not acknowledged."""

    def __init__(self, folder, time, beat=0):
        self.folder, self.time, self.beat, self.acknowledged = folder, time, beat, set()

    def post_beat(self, client, at_once=3):
        def post(number, path, body):
            key = f"{self.beat}-{number}"
            if key not in self.acknowledged:
                answer = client.post(f"/api/v1/{path}", json=body, headers={"Idempotency-Key": key})
                assert answer.is_success, answer.text
                self.acknowledged.add(key)

        self.time.value = max(self.time.value, time_of(self.beat))
        if self.beat not in self.acknowledged:
            (self.folder / "inbox" / f"{to_datetime(time_of(self.beat)):%Y%m%d%H}.csv").touch()
            with (self.folder / "meters.jsonl").open("a") as log:
                log.write(meter_lines(self.beat))
            self.acknowledged.add(self.beat)
        with ThreadPoolExecutor(at_once) as threads:
            for each in [threads.submit(post, number, *given) for number, given in enumerate(requests_of(self.beat))]:
                each.result()
        self.beat += 1

    def wait_for_files(self, service):
        counts = "SELECT (SELECT count(*) FROM dead_letters), (SELECT count(*) FROM task_runs WHERE task = 'inbox')"
        eventually(lambda: min(rows_of(service, counts)[0]) >= self.beat)


def configured(folder, hook, store_url="duckdb:///store.duckdb", config=CONFIG):
    (folder / "inbox").mkdir(parents=True)
    file = folder / "tsbaseline.toml"
    file.write_text(f'{config}\n[channels.oncall]\nwebhook = "{hook.url}"\n[store]\nurl = "{store_url}"\n')
    return file


@contextmanager
def listening(file, time):
    with Service(file, clock=lambda: time.value) as service, listen(service, "127.0.0.1", 0) as place:
        yield service, place


def client_of(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)


def compared(service):
    return {query: rows_of(service, f"SELECT COLUMNS(*)::VARCHAR FROM ({query}) ORDER BY ALL") for query in COMPARED}
