"""From files to statuses, as a user goes about it."""

import csv
import json
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def rows_of(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))


def plain_status(day, runs, upstreams, sinks):
    of_day = [run for run in runs if datetime.fromisoformat(run["business_time"]) == day]
    newest = {run["task"]: run for run in sorted(of_day, key=lambda run: int(run["attempt"]))}
    never = day + timedelta(days=1000)

    def end(task):
        run = newest.get(task)
        if run is None or run["status"] not in ("success", "skipped"):
            return never
        if run["ended_at"]:
            return datetime.fromisoformat(run["ended_at"])
        return max(map(end, upstreams.get(task, [])), default=day)

    took = max(map(end, sinks)) - day
    return "breached" if took > timedelta(minutes=60) else "warning" if took > timedelta(minutes=50) else "safe"


def test_a_real_pipelines_history(cli, public_data):
    folder = public_data / "emma"
    runs, upstreams = rows_of(folder / "runs.csv"), {}
    for edge in rows_of(folder / "dependencies.csv"):
        upstreams.setdefault(edge["task"], []).append(edge["upstream"])
    sinks = sorted(upstreams.keys() - {task for tasks in upstreams.values() for task in tasks})
    cli.write("tsbaseline.toml", f'[baselines.emma]\ntasks = {json.dumps(sinks)}\ncommit = "01:00"\nmargin = "10m"')

    cli("ingest", folder / "dependencies.csv", "--into", "dependencies")
    cli("ingest", folder / "runs.csv")
    cli("run", "--until", "2024-10-03")
    current = cli.json("sql", "SELECT business_time, status, finished_at FROM baseline_current")

    final = {datetime.fromisoformat(row["business_time"]): row["status"] for row in current}
    ran = {datetime.fromisoformat(run["business_time"]) for run in runs}
    days = [min(ran) + timedelta(days=n) for n in range((datetime(2024, 10, 3, tzinfo=UTC) - min(ran)).days)]
    assert {day: final[day] for day in days} == {day: plain_status(day, runs, upstreams, sinks) for day in days}
    assert [final[day] for day in days if day not in ran] == ["breached"]

    [on_the_way] = cli.json(
        "sql",
        """SELECT count(DISTINCT business_time) AS safe,
            count(DISTINCT business_time) FILTER (said.status = 'warning') AS warned,
            count(*) FILTER (said.status = 'breached') AS breached
        FROM baseline_status said JOIN baseline_current last USING (business_time)
        WHERE last.status = 'safe' AND last.finished_at IS NOT NULL""",
    )
    assert on_the_way["safe"] > 100
    assert on_the_way["warned"] <= 10
    assert on_the_way["breached"] == 0

    explained = cli("explain", "emma", "--at", "2024-09-10T00:30Z").stdout
    assert "emma for 2024-09-10" in explained and "commit 01:00" in explained


def test_a_wheel_does_it_outside_the_checkout(cli, tmp_path_factory):
    built = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", built], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(built.glob("*.whl"))) as wheel:
        wheel.extractall(built / "site")
    cli.environment["PYTHONPATH"] = str(built / "site")
    from_wheel = f"import tsbaseline.cli as cli; assert cli.__file__.startswith({str(built)!r}); cli.main()"
    cli.command = [sys.executable, "-c", from_wheel]

    cli("init")
    cli.write("tsbaseline.toml", '[baselines.daily]\ntasks = ["load"]\ncommit = "01:30"')
    runs = "task,business_time,status,started_at,ended_at\nload,2026-03-01,success,2026-03-01 01:00,2026-03-01 02:00"
    cli("ingest", "-", input=runs)
    cli("run", "--until", "2026-03-01T03:00")
    query = "SELECT status, runtime_s FROM baseline_current, task_stats"
    assert cli.json("sql", query) == [{"status": "breached", "runtime_s": 3600}]
