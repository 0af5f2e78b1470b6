"""How good the estimates are, and how many slowdowns are sent, on public and on generated histories.

python -m benchmarks.forecasts DATA_FOLDER [--tick 1m] [--seed N] [--public]
"""

import argparse
from datetime import timedelta
from pathlib import Path
from statistics import geometric_mean

import polars as pl

from benchmarks.histories import PATTERNS, generated
from tsbaseline import Project

PUBLIC = ["emma", "flowbench-eht", "flowbench-pycbc"]
# At three points of each instance after the first 30: the last estimate, and the mean of the last 7 finishes.
ERRORS = """
WITH finishes AS (
    SELECT business_time, epoch(max(finished_at)) - epoch(business_time) AS took FROM baseline_status
    GROUP BY business_time HAVING took IS NOT NULL
), judged AS (
    SELECT *, avg(took) OVER (ORDER BY business_time ROWS BETWEEN 7 PRECEDING AND 1 PRECEDING) AS plain FROM finishes
    QUALIFY row_number() OVER (ORDER BY business_time) > 30
), points AS (
    SELECT *, took * part AS so_far, to_timestamp(epoch(business_time) + so_far) AS ts
    FROM judged, (VALUES (0.25), (0.5), (0.75)) parts(part)
)
SELECT avg(abs(greatest(epoch(estimated_finish) - epoch(business_time), so_far) - took))
        / avg(abs(greatest(plain, so_far) - took)),
    avg((epoch(finish_p90) - epoch(business_time) >= took)::INTEGER)
FROM points ASOF JOIN baseline_status USING (business_time, ts)"""
SLOWDOWNS = """SELECT count(*), count(DISTINCT business_time) FILTER (status = 'breached')
FROM events JOIN baseline_current USING (business_time) WHERE kind = 'slowdown' AND alert"""


def evaluated(runs: pl.DataFrame, edges: pl.DataFrame, keys: dict, *, daily: bool) -> tuple[float, float, int, int]:
    """One baseline on the final tasks, with a deadline that nine instances in ten meet."""
    took = runs.group_by("business_time").agg(took=(pl.col("ended_at") - pl.col("business_time")).max())["took"]
    baseline = {
        "tasks": sorted(set(runs["task"]) - set(edges["upstream"])),
        "schedule": "0 0 * * *" if daily else "on_run",
        "within": f"{took.dt.total_seconds().quantile(0.9):.0f}s",
    }
    with Project(keys | {"store": {"url": "duckdb:///:memory:"}, "baselines": {"all": baseline}}) as project:
        project.ingest(edges, into="dependencies")
        project.ingest(runs)
        # What comes after the first step is no longer history, so it is marked for sending.
        project.run(runs["ended_at"].min())
        project.run(runs["ended_at"].max() + timedelta(minutes=5))
        return *project.sql(ERRORS).row(0), *project.sql(SLOWDOWNS).row(0)


def compare(histories: dict[str, tuple[pl.DataFrame, pl.DataFrame]], tick: str) -> None:
    print(f"{'':16} error  last7   p90  slowdowns sent  misses with one")
    errors = []
    for name, history in histories.items():
        daily = not name.startswith("flowbench")
        ours, last7 = (
            evaluated(*history, {"tick": tick, "estimator": each}, daily=daily) for each in ("scenarios", "last7")
        )
        errors.append(ours[0])
        sent, caught = (f"{ours[column]} of {last7[column]}" for column in (2, 3))
        print(f"{name:16} {ours[0]:5.2f}  {last7[0]:5.2f}  {ours[1]:4.0%}  {sent:>14}  {caught:>15}", flush=True)
    print(f"{'geometric mean':16} {geometric_mean(errors):5.3f}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"holds {', '.join(PUBLIC)}")
    parser.add_argument("--tick", default="1m")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--public", action="store_true", help="leave out the generated histories")
    options = parser.parse_args()

    def read(name: str, file: str) -> pl.DataFrame:
        return pl.read_csv(options.data / name / file, try_parse_dates=True, infer_schema_length=None)

    compare({name: (read(name, "runs.csv"), read(name, "dependencies.csv")) for name in PUBLIC}, options.tick)
    if not options.public:
        compare({name: generated(name, options.seed + number) for number, name in enumerate(PATTERNS)}, options.tick)


if __name__ == "__main__":
    main()
