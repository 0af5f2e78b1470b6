"""How soon a running service reacts, with 10,000 tasks and 100 baselines in the middle of their day.

python -m benchmarks.service [--posts N] [--beside RUNS_PER_SECOND]
"""

import argparse
import json
import os
import queue
import random
import re
import tempfile
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from benchmarks.measuring import tsbaseline
from benchmarks.pipelines import FIRST_DAY, layered, simulate, write_project
from benchmarks.serving import served

DAYS, INTO_THE_DAY = 15, timedelta(hours=5)
MORE = """
[channels.hook]
webhook = "http://127.0.0.1:{port}/"
[analyses.doubled]
source = "metrics"
trigger = {{ kind = "data" }}
sql = "SELECT 2 * value AS doubled FROM window_rows"
"""
hooks: queue.Queue[tuple[float, dict]] = queue.Queue()


class Hook(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        hooks.put((time.perf_counter(), json.loads(body)))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def write_live_project(folder: Path, tasks: int, baselines: int, more: str) -> list[dict]:
    """The generated history, moved so that its last day is under way. Returns the runs that are going."""
    graph, now = layered(tasks, baselines), datetime.now(UTC).replace(second=0, microsecond=0)
    write_project(folder, graph, simulate(graph, DAYS))
    today = now - INTO_THE_DAY
    times = pl.col("business_time", "started_at", "ended_at")
    runs = pl.read_parquet(folder / "runs.parquet").with_columns(times + (today - FIRST_DAY - timedelta(DAYS - 1)))
    over = pl.col("ended_at") < now
    runs = runs.filter(pl.col("started_at") < now).with_columns(
        status=pl.when(over).then("status").otherwise(pl.lit("running")), ended_at=pl.when(over).then("ended_at")
    )
    runs.write_parquet(folder / "runs.parquet")
    moved = rf'schedule = "{today.minute} {today.hour} * * *"\nwithin = "\1h\2m"\nnotify = ["hook"]'
    config = folder / "tsbaseline.toml"
    config.write_text(re.sub(r'commit = "(\d+):(\d+)"', moved, config.read_text()) + more)
    tsbaseline(folder, "ingest", "dependencies.parquet", "--into", "dependencies")
    tsbaseline(folder, "ingest", "runs.parquet")
    going = runs.filter(status="running").select("task", "attempt", pl.col("business_time").dt.to_string("%+"))
    return going.sample(fraction=1, shuffle=True, seed=1).to_dicts()


def now_text() -> str:
    return datetime.now(UTC).isoformat()


def failure_to_webhook(client: httpx.Client, run: dict) -> float:
    began = time.perf_counter()
    client.post("tables/task_runs", json=run | {"status": "failed", "ended_at": now_text()}).raise_for_status()
    while True:
        arrived, body = hooks.get(timeout=10)
        if f'"{run["task"]} failed' in json.dumps(body):
            return arrived - began


def row_to_derived_row(client: httpx.Client, value: int) -> float:
    """Until a query over HTTP returns it."""
    began = time.perf_counter()
    client.post("tables/metrics", json={"ts": now_text(), "value": value}).raise_for_status()
    while not client.post("sql", json={"query": f"FROM doubled WHERE doubled = {2 * value}"}).raise_for_status().json():
        time.sleep(0.005)
    return time.perf_counter() - began


def finish_others(client: httpx.Client, runs: list[dict], per_second: float, stop: threading.Event) -> None:
    pauses = random.Random(2)
    for run in runs:
        if stop.wait(pauses.expovariate(per_second)):
            return
        client.post("tables/task_runs", json=run | {"status": "success", "ended_at": now_text()}).raise_for_status()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=200)
    parser.add_argument("--beside", type=float, default=0.25, help="other runs that finish each second meanwhile")
    parser.add_argument("--idle", type=float, default=60, help="seconds over which idle CPU is measured")
    options, pauses = parser.parse_args(), random.Random(1)
    receiver = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        going = write_live_project(folder, 10_000, 100, MORE.format(port=receiver.server_port))
        (folder / "metrics.csv").write_text(f"ts,value\n{now_text()},-1\n")
        tsbaseline(folder, "ingest", "metrics.csv", "--into", "metrics")
        tsbaseline(folder, "run")
        with served(folder) as service:
            headers = {"Authorization": f"Bearer {service['token']}"}
            client, stop = httpx.Client(base_url=f"{service['url']}/api/v1", headers=headers), threading.Event()
            row_to_derived_row(client, 0)
            if options.beside:
                others = (client, going[options.posts :], options.beside, stop)
                threading.Thread(target=finish_others, args=others, daemon=True).start()
            for label, react, inputs in (
                ("row to derived row", row_to_derived_row, range(1, options.posts + 1)),
                ("failure to webhook", failure_to_webhook, going[: options.posts]),
            ):
                waits = [time.sleep(pauses.uniform(0.15, 0.45)) or react(client, each) for each in inputs]
                median, p99 = np.percentile(waits, [50, 99]) * 1000
                print(f"{label}: median {median:.0f} ms, p99 {p99:.0f} ms, {len(waits)} posts", flush=True)
            stop.set()
            if options.idle:
                before = cpu_seconds(service["pid"])
                time.sleep(options.idle)
                print(f"idle: {(cpu_seconds(service['pid']) - before) / options.idle:.1%} of a core")


if __name__ == "__main__":
    main()
