"""Generated task graphs with a believable history, written as a project folder."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

FIRST_DAY = datetime(2026, 3, 2, tzinfo=UTC)
DAY_S = 86_400


@dataclass(frozen=True)
class Graph:
    """`upstreams` has two columns, -1 for none. Tasks are numbered layer by layer."""

    upstreams: np.ndarray
    layers: list[np.ndarray]
    goals: list[np.ndarray]


def layered(tasks: int, baselines: int, *, depth: int = 20, local: float = 0.98, seed: int = 1) -> Graph:
    """Each baseline guarantees the last tasks of one team. An edge leaves its team with the chance 1 - `local`."""
    rng, width = np.random.default_rng(seed), tasks // depth
    team = max(1, width // baselines)
    column = np.tile(np.arange(width), depth)
    above = (np.repeat(np.arange(depth), width) - 1) * width
    other = np.where(
        rng.random(tasks) < local,
        np.minimum(column // team * team + (column + rng.integers(1, max(team, 2), tasks)) % team, width - 1),
        rng.integers(0, width, tasks),
    )
    upstreams = np.where(above[:, None] < 0, -1, np.stack([above + column, above + other], axis=1))
    layers = np.split(np.arange(tasks), depth)
    return Graph(upstreams, layers, np.array_split(layers[-1], baselines))


def chain(tasks: int) -> Graph:
    upstreams = np.stack([np.arange(tasks) - 1, np.full(tasks, -1)], axis=1)
    return Graph(upstreams, np.split(np.arange(tasks), tasks), [np.array([tasks - 1])])


@dataclass(frozen=True)
class History:
    """Seconds since each day's midnight, as days by tasks; and each task's usual runtime and wait."""

    start: np.ndarray
    end: np.ndarray
    runtime: np.ndarray
    wait: np.ndarray


def simulate(graph: Graph, days: int, seed: int = 2) -> History:
    """Work goes on all day, so that no tick is idle."""
    rng, tasks = np.random.default_rng(seed), len(graph.upstreams)
    share = 0.5 * DAY_S / len(graph.layers)
    runtime, wait = share * rng.uniform(0.3, 1.7, tasks), share * rng.uniform(0, 0.05, tasks)
    wait[graph.layers[0]] = rng.uniform(0, 3 * 3600, len(graph.layers[0]))
    took = runtime * rng.lognormal(0, 0.15, (days, tasks))
    waited = wait + share * rng.exponential(0.01, (days, tasks))
    start, end = np.zeros((days, tasks)), np.zeros((days, tasks + 1))
    for layer in graph.layers:
        start[:, layer] = end[:, graph.upstreams[layer]].max(axis=2) + waited[:, layer]
        end[:, layer] = start[:, layer] + took[:, layer]
    return History(start, end[:, :-1], runtime, wait)


def day(number: int) -> str:
    return (FIRST_DAY + timedelta(days=number)).date().isoformat()


def write_project(folder: Path, graph: Graph, history: History, seed: int = 3) -> None:
    """`tsbaseline.toml`, `dependencies.parquet` and `runs.parquet`. One run in 200 needs a second attempt."""
    (days, tasks), rng = history.start.shape, np.random.default_rng(seed)
    names = pl.Series([f"task_{number}" for number in range(tasks)])
    task, which = np.nonzero(graph.upstreams >= 0)
    edges = pl.DataFrame({"task": names.gather(task), "upstream": names.gather(graph.upstreams[task, which])})
    edges.unique(maintain_order=True).write_parquet(folder / "dependencies.parquet")

    midnight = FIRST_DAY.timestamp() + np.repeat(np.arange(days), tasks) * DAY_S
    times = {"business_time": 0, "started_at": history.start.ravel(), "ended_at": history.end.ravel()}
    runs = pl.DataFrame({name: ((midnight + offset) * 1000).astype(np.int64) for name, offset in times.items()})
    runs = runs.with_columns(task=pl.concat([names] * days), status=pl.lit("success"), attempt=1)
    retried = rng.random(len(runs)) < 0.005
    failed_at = pl.col("started_at") + (pl.col("ended_at") - pl.col("started_at")) // 10
    parts = [
        runs.filter(~retried),
        runs.filter(retried).with_columns(ended_at=failed_at, status=pl.lit("failed")),
        runs.filter(retried).with_columns(started_at=failed_at + 1, attempt=2),
    ]
    runs = pl.concat(parts).with_columns(pl.col(list(times)).cast(pl.Datetime("ms", "UTC")))
    runs.sort("ended_at").write_parquet(folder / "runs.parquet")

    sections = []
    for number, goals in enumerate(graph.goals):
        minutes = int(np.median(history.end[:, goals].max(axis=1)) // 60 + rng.integers(15, 120))
        listed = ", ".join(f'"{name}"' for name in names.gather(goals))
        commit = f"{minutes // 60:02}:{minutes % 60:02}"
        sections.append(f'[baselines.b{number}]\ntasks = [{listed}]\ncommit = "{commit}"\nmargin = "15m"\n')
    (folder / "tsbaseline.toml").write_text("\n".join(sections))
