"""Time the page in Chromium with a cold cache, on 1,000 baselines and 100,000 tasks.

python -m benchmarks.page [FOLDER]

The project is generated once and kept in FOLDER, if one is given. It is served with the clock in the morning of its
last day, so that it can be used again on any later day.
"""

import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from benchmarks.measuring import tsbaseline
from benchmarks.pipelines import Graph, day, layered, simulate, write_project
from tsbaseline.schedule.instants import parse_instant, to_datetime

DAYS, UPSTREAMS, VISITS = 9, 5_000, 5
NOW = parse_instant(f"{day(DAYS - 1)}T09:00", ZoneInfo("UTC"))


def with_one_wide_baseline(graph: Graph) -> tuple[Graph, int]:
    """`b0` guarantees more and more final tasks until it has enough upstreams, whose number is returned too."""
    scope, final = np.zeros(len(graph.upstreams) + 1, dtype=bool), graph.layers[-1]
    goals = 0
    while scope[:-1].sum() - goals < UPSTREAMS:
        goals += 1
        scope[final[:goals]] = True
        for layer in reversed(graph.layers):
            scope[graph.upstreams[layer[scope[layer]]]] = True
    return replace(graph, goals=[final[:goals], *graph.goals[1:]]), int(scope[:-1].sum() - goals)


def build(folder: Path) -> None:
    graph, upstreams = with_one_wide_baseline(layered(100_000, 1_000))
    folder.mkdir(parents=True, exist_ok=True)
    write_project(folder, graph, simulate(graph, DAYS))
    now, runs = to_datetime(NOW), pl.read_parquet(folder / "runs.parquet")
    ended = pl.col("ended_at") <= now
    runs.filter(pl.col("started_at") <= now).with_columns(
        status=pl.when(ended).then("status").otherwise(pl.lit("running")), ended_at=pl.when(ended).then("ended_at")
    ).write_parquet(folder / "runs.parquet")
    tsbaseline(folder, "ingest", "dependencies.parquet", "--into", "dependencies")
    tsbaseline(folder, "ingest", "runs.parquet")
    tsbaseline(folder, "run", "--from", day(DAYS - 2), "--until", now.isoformat())
    (folder / "built").write_text(f"{upstreams:,} upstreams")


def seconds_until(browser, url: str, selector: str) -> float:
    with browser.new_context(viewport={"width": 1360, "height": 900}) as context:
        page = context.new_page()
        page.goto(url, wait_until="commit")
        # By the page's own clock, from the start of the navigation until the frame after the element came.
        seen = "(selector) => document.querySelector(selector) && new Promise((done) => requestAnimationFrame("
        seen += "() => setTimeout(() => done(performance.now()))))"
        return page.wait_for_function(seen, arg=selector).json_value() / 1000


def measure(folder: Path) -> None:
    from playwright.sync_api import sync_playwright

    from tsbaseline.server.listening import listen
    from tsbaseline.service import Service

    views = {
        "overview": ("", ".overview .deadline"),
        f"instance, {(folder / 'built').read_text()}": ("baselines/b0", ".gantt"),
        "task": ("tasks/task_50000", ".task .figures"),
    }
    began = time.monotonic()
    with (
        Service(folder / "tsbaseline.toml", clock=lambda: NOW + int((time.monotonic() - began) * 1e6)) as service,
        listen(service, "127.0.0.1", 0) as place,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        service.settle()
        print(f"{'usable after':32}{'first':>8}{'median':>8}{'worst':>8}")
        for name, (path, selector) in views.items():
            times = [
                seconds_until(browser, f"{place.url}/#/{path}?token={place.token}", selector) for _ in range(VISITS)
            ]
            print(f"{name:32}{times[0]:7.2f}s{statistics.median(times):7.2f}s{max(times):7.2f}s", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/kept")
        if not (kept / "built").exists():
            build(kept)
        # Serving moves the store on, so the kept one is left as it was built.
        measure(shutil.copytree(kept, Path(scratch, "served"), ignore=shutil.ignore_patterns("*.parquet")))


if __name__ == "__main__":
    main()
