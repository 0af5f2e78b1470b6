"""Generated projects, each awkward in one way. All end in the morning of the same day."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import dbt
from benchmarks.pipelines import FIRST_DAY, Graph, layered, simulate, write_project

TODAY = datetime(2026, 3, 12, tzinfo=UTC)
NOW = TODAY + timedelta(hours=9)
TIMES = pl.col("business_time", "started_at", "ended_at")
_DEADLINES = """
[cutoffs.first]
task = "task_0"
time = "02:00"
[cutoffs.second]
task = "task_1"
time = "03:00"
[reports.daily]
every = "1d"
"""
_PIPELINE = """
[pipelines.flow]
flow = ["lines -> high -> kept | alarm"]
schema.row = { ts = "timestamp", k = "text", v = "double" }
nodes.lines = { type = "file", path = "rows.jsonl", schema = "row" }
nodes.high = { type = "sql", sql = "SELECT * FROM input WHERE v > 50" }
nodes.kept = { type = "table", table = "kept" }
nodes.alarm = { type = "alert", when = "v > 98", by = ["k"] }
"""


@dataclass(frozen=True)
class Shape:
    """`write` fills a folder with a configuration and input files. Ten times `usual` is the large size."""

    name: str
    unit: str
    small: int
    usual: int
    write: Callable[[Path, int], None]

    def size(self, name: str) -> int:
        return {"small": self.small, "usual": self.usual, "large": 10 * self.usual}[name]


def _daily(folder: Path, graph: Graph, days: int, more: str = "") -> None:
    write_project(folder, graph, simulate(graph, days))
    runs = pl.read_parquet(folder / "runs.parquet").with_columns(TIMES + (TODAY - FIRST_DAY - timedelta(days - 1)))
    runs.filter(pl.col("ended_at") < NOW).write_parquet(folder / "runs.parquet")
    # A long tick keeps the replays short.
    config = folder / "tsbaseline.toml"
    config.write_text(f'tick = "30m"\n{config.read_text()}{more}')


def _years(folder: Path, days: int) -> None:
    """One task has only just been added, so it never has enough history."""
    _daily(folder, layered(18, 2, depth=3, seed=7), days, _DEADLINES)
    runs = pl.read_parquet(folder / "runs.parquet")
    is_young = pl.col("business_time") > TODAY - timedelta(3)
    runs.filter((pl.col("task") != "task_2") | is_young).write_parquet(folder / "runs.parquet")


def _hourly(folder: Path, days: int) -> None:
    """A day's work in each hour."""
    graph = layered(20, 1, depth=5, seed=8)
    write_project(folder, graph, simulate(graph, 24 * days))
    first = NOW - timedelta(days)
    runs = pl.read_parquet(folder / "runs.parquet").with_columns(
        ((TIMES.dt.epoch("ms") - int(FIRST_DAY.timestamp() * 1000)) // 24 + int(first.timestamp() * 1000)).cast(
            pl.Datetime("ms", "UTC")
        )
    )
    runs.write_parquet(folder / "runs.parquet")
    goals = json.dumps([f"task_{number}" for number in graph.goals[0]])
    config = f'[baselines.b0]\ntasks = {goals}\nschedule = "0 * * * *"\nwithin = "45m"\nmargin = "3m"\n'
    (folder / "tsbaseline.toml").write_text(config)


def series(rows: int, keys: np.ndarray, spacing: timedelta) -> pl.DataFrame:
    rng = np.random.default_rng(rows)
    micros = int(NOW.timestamp() * 1e6) - np.arange(rows, 0, -1) * (spacing // timedelta(microseconds=1))
    frame = pl.DataFrame({"ts": micros, "k": keys, "v": rng.integers(0, 100, rows) * 1.0, "level": rng.random(rows)})
    return frame.with_columns(
        pl.col("ts").cast(pl.Datetime("us", "UTC")),
        k="k" + pl.col("k").cast(pl.String),
        level=(pl.col("level") < 0.2).cast(pl.Int64),
    )


def _skewed(folder: Path, rows: int) -> None:
    """Two rows in five have the same key, and most keys have only a few."""
    frame = series(rows, np.random.default_rng(1).zipf(1.5, rows) % 5000, timedelta(milliseconds=200))
    frame.write_parquet(folder / "metrics.parquet")
    frame.write_csv(folder / "metrics.csv")
    (folder / "tsbaseline.toml").write_text("")


def _long(folder: Path, days: int) -> None:
    """Twenty keys with a row an hour each. A twenty-first began an hour ago."""
    rows = days * 480
    keys = np.arange(rows) % 20
    keys[-20::7] = 20
    series(rows, keys, timedelta(minutes=3)).write_parquet(folder / "metrics.parquet")
    (folder / "tsbaseline.toml").write_text("")


def _messages(folder: Path, rows: int) -> None:
    frame = series(rows, np.random.default_rng(2).zipf(1.5, rows) % 500, timedelta(milliseconds=200))
    frame.select("ts", "k", "v").write_ndjson(folder / "rows.jsonl")
    (folder / "tsbaseline.toml").write_text(_PIPELINE)


def _batches(folder: Path, count: int) -> None:
    (folder / "batches").mkdir()
    for number, batch in enumerate(series(3 * count, np.arange(3 * count) % 7, timedelta(seconds=1)).iter_slices(3)):
        batch.write_csv(folder / "batches" / f"{number:05}.csv")
    (folder / "tsbaseline.toml").write_text("")


def _dbt(folder: Path, models: int) -> None:
    dbt.write_target(folder, dbt.parents_of(models), TODAY)
    (folder / "tsbaseline.toml").write_text("")


WIDE = Shape("wide graph", "tasks", 100, 400, lambda at, n: _daily(at, layered(n, n // 100, depth=4, local=0.9), 9))
DEEP = Shape("deep graph", "tasks", 30, 150, lambda at, n: _daily(at, layered(n, 1, depth=n // 3, seed=5), 9))
YEARS = Shape("years of runs", "days", 10, 75, _years)
HOURLY = Shape("hourly runs", "days", 2, 6, _hourly)
SKEWED = Shape("skewed keys", "rows", 1000, 15_000, _skewed)
LONG = Shape("years of rows", "days", 5, 75, _long)
MESSAGES = Shape("messages", "rows", 100, 10_000, _messages)
BATCHES = Shape("tiny batches", "batches", 1, 2, _batches)
DBT = Shape("dbt project", "models", 10, 200, _dbt)
