"""How analyses scale: memory in a catch-up, the cost of 1,000 more rows, and that of idle analyses.

python -m benchmarks.analyses [ROWS] [--kinds KIND ...]

The cost of more rows is compared with that on a store of a hundredth of the size.
"""

import argparse
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.measuring import Measured, measure
from benchmarks.metrics import add_rows, advance, jobs, open_metrics, settings_for, time_of
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store

PARTITIONS = 1_000
MORE_ROWS = 1_000
# Five minutes of rows, so that windows on the clock close in one of the steps.
STEPS = 15
IDLE = 200
_JOBS = jobs(PARTITIONS)


def _timed(store: Store, settings: Settings, until: Instant) -> float:
    began = time.perf_counter()
    advance(store, settings, until)
    return time.perf_counter() - began


def catch_up(folder: str, kind: str, rows: int) -> None:
    with closing(open_metrics(Path(folder))) as store:
        advance(store, settings_for({"a": _JOBS[kind]}), time_of(rows))


def catch_up_and_go_on(kind: str, rows: int) -> tuple[Measured, float]:
    """The catch-up, as a process of its own; and the mean seconds of the steps after it."""
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts at its parent's, so the rows are made in another child.
        _in_a_process(f"fill({folder!r}, {rows})")
        caught_up = _in_a_process(f"catch_up({folder!r}, {kind!r}, {rows})")
        settings, seconds = settings_for({"a": _JOBS[kind]}), 0.0
        with closing(open_metrics(Path(folder))) as store:
            for first in range(rows, rows + STEPS * MORE_ROWS, MORE_ROWS):
                add_rows(store, first, first + MORE_ROWS, PARTITIONS)
                seconds += _timed(store, settings, time_of(first + MORE_ROWS))
        return caught_up, seconds / STEPS


def fill(folder: str, rows: int) -> None:
    with closing(open_metrics(Path(folder))) as store:
        add_rows(store, 0, rows, PARTITIONS)


def _in_a_process(call: str) -> Measured:
    code = f"from benchmarks import analyses; analyses.{call}"
    return measure([sys.executable, "-c", code], Path(__file__).parent.parent)


def idle_step(count: int) -> float:
    """Seconds for a step in which the clock moves on, but no row arrives and no window closes."""
    daily = ({"kind": "periodic", "every": "1d"}, _JOBS["periodic"][1])
    settings = settings_for({f"a{number}": daily for number in range(count)})
    with tempfile.TemporaryDirectory() as folder, closing(open_metrics(Path(folder))) as store:
        add_rows(store, 0, MORE_ROWS, PARTITIONS)
        advance(store, settings, time_of(MORE_ROWS))
        return median(_timed(store, settings, time_of(MORE_ROWS + step)) for step in range(1, STEPS + 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=50_000_000)
    parser.add_argument("--kinds", nargs="+", choices=list(_JOBS), default=list(_JOBS))
    arguments = parser.parse_args()
    rows, fewer = arguments.rows, arguments.rows // 100
    print(f"{'trigger':20}{'catch-up':>10}{'peak MB':>9}{f'step on {rows:,}':>22}{f'on {fewer:,}':>14}{'ratio':>8}")
    for kind in arguments.kinds:
        (caught_up, large), (_, small) = catch_up_and_go_on(kind, rows), catch_up_and_go_on(kind, fewer)
        steps = f"{large * 1000:20.0f}ms{small * 1000:12.0f}ms{large / small:7.1f}x"
        print(f"{kind:20}{caught_up.seconds:9.1f}s{caught_up.peak_mb:9.0f}{steps}", flush=True)
    print(f"a step with {IDLE} idle analyses: {idle_step(IDLE) * 1000:.1f} ms; with none: {idle_step(0) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
