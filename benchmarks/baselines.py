"""Replay one day at a 1-minute tick, beside a plain Python forward pass per tick.

python -m benchmarks.baselines
"""

import tempfile
import time
from pathlib import Path

from benchmarks.measuring import Measured, tsbaseline
from benchmarks.pipelines import Graph, History, chain, day, layered, simulate, write_project

HISTORY_DAYS = 8


def replay_day(graph: Graph, history: History) -> Measured:
    """The whole `run` process: start-up, analyses, planning, 1,440 ticks and all writes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_project(folder, graph, history)
        tsbaseline(folder, "ingest", "dependencies.parquet", "--into", "dependencies")
        tsbaseline(folder, "ingest", "runs.parquet")
        # Only the last day of history is evaluated first; all eight are there to predict from.
        tsbaseline(folder, "run", "--from", day(HISTORY_DAYS - 1), "--until", f"{day(HISTORY_DAYS - 1)}T21:59")
        return tsbaseline(folder, "run", "--until", f"{day(HISTORY_DAYS)}T21:59")


def plain_forward_passes(graph: Graph, history: History) -> float:
    """Only the estimates, from data already in lists: no planning, blocking task, status or writes."""
    upstreams = [[upstream for upstream in pair if upstream >= 0] for pair in graph.upstreams.tolist()]
    columns = (history.start[-1], history.end[-1], history.runtime, history.wait)
    tasks = list(zip(upstreams, *(column.tolist() for column in columns), strict=True))
    goals = [goal.tolist() for goal in graph.goals]
    began = time.perf_counter()
    for now in range(-2 * 3600, 22 * 3600, 60):
        ends = []
        for before, start, end, runtime, wait in tasks:
            if end <= now:
                ends.append(end)
            elif start <= now:
                ends.append(max(start + runtime, now))
            else:
                ready = 0
                for upstream in before:
                    if ends[upstream] > ready:
                        ready = ends[upstream]
                ends.append(max(ready + wait, now) + runtime)
        [max(ends[task] for task in goal) for goal in goals]
    return time.perf_counter() - began


def main() -> None:
    cases = {
        "10,000 tasks, 100 baselines": layered(10_000, 100),
        "100,000 tasks, 1,000 baselines": layered(100_000, 1_000),
        "the same, scopes overlapping heavily": layered(100_000, 1_000, local=0.8),
        "a chain 10,000 deep": chain(10_000),
    }
    print(f"{'case':40}{'tsbaseline':>12}{'peak MB':>9}{'plain Python':>14}{'ratio':>8}")
    for name, graph in cases.items():
        history = simulate(graph, HISTORY_DAYS + 1)
        ours, plain = replay_day(graph, history), plain_forward_passes(graph, history)
        print(
            f"{name:40}{ours.seconds:11.1f}s{ours.peak_mb:9.0f}{plain:13.1f}s{plain / ours.seconds:7.1f}x", flush=True
        )


if __name__ == "__main__":
    main()
