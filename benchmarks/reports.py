"""A daily report over 100,000 tasks, beside its queries alone.

python -m benchmarks.reports [FOLDER]

FOLDER holds a project that has been evaluated; without it one is generated.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.measuring import tsbaseline
from benchmarks.pipelines import day, layered, simulate, write_project
from tsbaseline.config.loading import load_settings
from tsbaseline.config.reports import Report
from tsbaseline.reports.making import listings_of, write_report
from tsbaseline.reports.periods import Periods
from tsbaseline.store import open_store
from tsbaseline.store.tables import BASELINES_MARK

DAYS, ROUNDS = 9, 5


def generate(folder: Path) -> None:
    graph = layered(100_000, 1_000)
    write_project(folder, graph, simulate(graph, DAYS))
    tsbaseline(folder, "ingest", "dependencies.parquet", "--into", "dependencies")
    tsbaseline(folder, "ingest", "runs.parquet")
    tsbaseline(folder, "run", "--until", day(DAYS))


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def compare(folder: Path, output: str) -> None:
    settings = load_settings(folder / "tsbaseline.toml")
    settings.reports["daily"] = Report(output=output)
    with closing(open_store(settings.store.url, folder=folder)) as store:
        period = Periods(settings.reports["daily"], settings).last_due(store.mark(BASELINES_MARK)["until"])
        given = (store, settings, "daily", period, period.due)
        print(", ".join(f"{len(listing.rows):,} {listing.key}" for listing in listings_of(*given)))
        rounds = [(seconds(lambda: listings_of(*given)), seconds(lambda: write_report(*given))) for _ in range(ROUNDS)]
    queries, whole = (median(times) for times in zip(*rounds, strict=True))
    print(f"queries alone {queries:.2f}s, whole report {whole:.2f}s, ratio {whole / queries:.2f} (medians of {ROUNDS})")
    print(f"the first report, which loads the templates: {rounds[0][1]:.2f}s")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if len(sys.argv) == 1:
            generate(Path(scratch))
        compare(Path(sys.argv[1] if len(sys.argv) > 1 else scratch), scratch)


if __name__ == "__main__":
    main()
