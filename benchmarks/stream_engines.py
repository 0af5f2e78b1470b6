"""Count and mean per key over tumbling windows and sessions, from a CSV, beside three stream engines.

python -m benchmarks.stream_engines [--rows N] [--bytewax PYTHON] [--pathway PYTHON] [--flink PYTHON]

Each option is the interpreter of an environment with that engine (bytewax, pathway, apache-flink). All are timed as
whole processes, and must find as many windows as tsbaseline does.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measuring import measure, tsbaseline
from tsbaseline import Project

KEYS = 1000
TRIGGERS = {"tumbling": '{ kind = "sliding", every = "5m" }', "session": '{ kind = "session", gap = "30s" }'}
PEERS = ("bytewax", "pathway", "flink")
GIVE_UP_S = 60


def write_rows(folder: Path, count: int) -> None:
    """A row of each key about every 10 s. Times are multiples of 7 ms, so that no gap is exactly 30 s."""
    rng = np.random.default_rng(1)
    millis = 1_767_225_600_000 + 7 * np.sort(rng.integers(0, count * 10_000 // KEYS // 7, count))
    rows = pl.DataFrame({"ts": millis, "key": rng.integers(0, KEYS, count), "value": rng.random(count).round(4)})
    rows = rows.with_columns(pl.col("ts").cast(pl.Datetime("ms")), key="k" + pl.col("key").cast(pl.String))
    rows.write_csv(folder / "rows.csv", datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")
    # Flink's CSV format takes no header and no T.
    rows.write_csv(folder / "flink.csv", datetime_format="%Y-%m-%d %H:%M:%S%.3fZ", include_header=False)


def ours(folder: Path, job: str) -> tuple[float, int]:
    (folder / "tsbaseline.toml").write_text(
        f"""store.url = "duckdb:///{job}.duckdb"
        [analyses.result]
        source = "rows"
        partition_by = ["key"]
        trigger = {TRIGGERS[job]}
        sql = "SELECT count(*) AS n, avg(value) AS mean FROM window_rows"
        """
    )
    seconds = tsbaseline(folder, "ingest", "rows.csv", "--into", "rows").seconds + tsbaseline(folder, "run").seconds
    return seconds, Project(folder / "tsbaseline.toml").sql("SELECT count(*) FROM result").item()


def peer(folder: Path, job: str, name: str, python: str, windows: int) -> float | None:
    script, output = Path(__file__).parent.absolute() / "peers" / f"with_{name}.py", folder / f"{name}-{job}.csv"
    source = "flink.csv" if name == "flink" else "rows.csv"
    try:
        seconds = measure([python, str(script), job, source, output.name], folder, give_up_s=GIVE_UP_S).seconds
    except TimeoutError:
        return None
    found = len(output.read_bytes().splitlines()) - (name == "pathway")
    if found != windows:
        raise SystemExit(f"{name} found {found} windows, and tsbaseline {windows}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    for name in PEERS:
        parser.add_argument(f"--{name}")
    arguments = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_rows(folder, arguments["rows"])
        for job in TRIGGERS:
            seconds, windows = ours(folder, job)
            print(f"{job}, {windows:,} windows\n  tsbaseline {seconds:6.1f}s", flush=True)
            for name in (name for name in PEERS if arguments[name]):
                theirs = peer(folder, job, name, arguments[name], windows)
                result = f"{theirs:6.1f}s {theirs / seconds:5.1f}x" if theirs else f"over {GIVE_UP_S}s"
                print(f"  {name:10} {result}", flush=True)


if __name__ == "__main__":
    main()
