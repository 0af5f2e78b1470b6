"""Time whole `backtest` processes, on a generated history and on folders with runs.csv and dependencies.csv.

python -m benchmarks.backtest [FOLDER...]
"""

import json
import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.measuring import tsbaseline
from benchmarks.pipelines import layered, simulate, write_project


def load_recorded(folder: Path, data: Path) -> None:
    """One baseline over the last tasks, due when nine in ten instances had finished."""
    edges, runs = pl.read_csv(data / "dependencies.csv"), pl.read_csv(data / "runs.csv", try_parse_dates=True)
    goals = sorted(set(edges["task"]) - set(edges["upstream"]))
    ends = runs.group_by("business_time").agg(took=(pl.col("ended_at") - pl.col("business_time")).max())
    within = int(ends["took"].dt.total_seconds().quantile(0.9))
    is_daily = (runs["business_time"] == runs["business_time"].dt.truncate("1d")).all()
    (folder / "tsbaseline.toml").write_text(
        f'[baselines.{data.name}]\ntasks = {json.dumps(goals)}\nwithin = "{within}s"\nmargin = "{within // 10}s"\n'
        + ("" if is_daily else 'schedule = "on_run"\n')
    )
    tsbaseline(folder, "ingest", str(data / "dependencies.csv"), "--into", "dependencies")
    tsbaseline(folder, "ingest", str(data / "runs.csv"))


def load_generated(folder: Path) -> None:
    graph = layered(2_000, 20)
    write_project(folder, graph, simulate(graph, 30))
    tsbaseline(folder, "ingest", "dependencies.parquet", "--into", "dependencies")
    tsbaseline(folder, "ingest", "runs.parquet")


def main() -> None:
    for data in [*(Path(name).resolve() for name in sys.argv[1:]), None]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            if data:
                load_recorded(folder, data)
            else:
                load_generated(folder)
            took = tsbaseline(folder, "backtest")
        case = data.name if data else "2,000 tasks, 20 baselines, 30 days"
        print(f"{case:40}{took.seconds:7.1f}s{took.peak_mb:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
