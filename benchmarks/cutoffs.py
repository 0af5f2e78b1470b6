"""Replay daily cut-offs, as a whole `run` process, at three sizes; then one live step.

python -m benchmarks.cutoffs
"""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import tsbaseline
from benchmarks.pipelines import DAY_S, FIRST_DAY, day

START = -800


def replay(cutoffs: int, days: int) -> None:
    """Each has a time of its own. One file in 50 never comes, and about one in 15 is late."""
    rng = np.random.default_rng(1)
    due_minute = rng.integers(6 * 60, 20 * 60, cutoffs)
    number, on_day = (index.ravel() for index in np.indices((cutoffs, days)))
    midnight = FIRST_DAY.timestamp() + (START + on_day) * DAY_S
    arrived = midnight + 60 * (due_minute[number] + rng.normal(-60, 40, len(number)))
    rows = pl.DataFrame({"task": number, "business_time": midnight * 1000, "ended_at": arrived * 1000})
    rows = rows.filter(rng.random(len(rows)) > 0.02).with_columns(
        pl.col("business_time", "ended_at").cast(pl.Int64).cast(pl.Datetime("ms", "UTC")),
        task="file_" + pl.col("task").cast(pl.String),
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows.sort("ended_at").write_parquet(folder / "runs.parquet")
        sections = (
            f'[cutoffs.c{n}]\ntask = "file_{n}"\ntime = "{minute // 60:02}:{minute % 60:02}"\nwarning = "30m"\n'
            for n, minute in enumerate(due_minute)
        )
        (folder / "tsbaseline.toml").write_text("".join(sections))
        tsbaseline(folder, "ingest", "runs.parquet")
        whole, step = (tsbaseline(folder, "run", "--until", f"{day(START + days - 1)}T12:0{m}") for m in (0, 1))
    print(
        f"{cutoffs:,} cut-offs, {days} days: {whole.seconds:.1f}s, {whole.peak_mb:.0f} MB; a step: {step.seconds:.1f}s"
    )


if __name__ == "__main__":
    for size in ((100, 365), (1000, 365), (1000, 730)):
        replay(*size)
