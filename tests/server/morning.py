"""A month of a small pipeline, up to a morning on which `load` is slow, a task has failed and a file is missing."""

import json
from datetime import datetime, timedelta

START, _NOW = "2026-03-05T02:29", "2026-03-05T02:30"
ODD = "a/b \"100%\" <img src=x onerror=alert('x')> " + "w" * 160
CONFIG = f"""
estimator = "last7"
[server.tokens]
finance = {{ scope = "read", token = "secret-f" }}
[baselines]
revenue = {{ tasks = ["publish"], commit = "04:20", margin = "110m", owner = "finance", priority = 5 }}
{json.dumps(ODD)} = {{ tasks = [{json.dumps(ODD)}], commit = "09:00", owner = "web" }}
draft = {{ tasks = ["publish"], schedule = "0 0,12 * * *", within = "5h", enabled = false }}
[cutoffs]
bank = {{ task = "bank_file", time = "01:30", warning = "10m", owner = "finance" }}
"""


def run(task, ago, start, end, status="success", **more):
    """`start` and `end` are minutes after midnight."""
    midnight = datetime(2026, 3, 5) - timedelta(days=ago)
    minutes = {"business_time": 0, "started_at": start, "ended_at": end}
    times = {key: (midnight + timedelta(minutes=at)).isoformat() for key, at in minutes.items() if at is not None}
    return {"task": task, "status": status, **times, **more}


def tell_the_story(served):
    runs = [run("load", 0, 0, None, "running"), run(ODD, 0, 0, 10, "failed")]
    runs += [run("sharded", 0, 0, 10, "failed", shard="1"), run("sharded", 0, 5, 20, shard="2")]
    for ago in range(1, 33):
        loaded = 240 if ago == 2 else 60
        runs += [run("load", ago, 0, loaded), run("publish", ago, loaded, loaded + 30)]
        runs += [run(ODD, ago, 0, 20), run("bank_file", ago, 55, 60)]
    for table, rows in (("dependencies", [{"task": "publish", "upstream": "load"}]), ("task_runs", runs)):
        served.client.post(f"/api/v1/tables/{table}", json=rows).raise_for_status()
    served.at(_NOW)
    return served
