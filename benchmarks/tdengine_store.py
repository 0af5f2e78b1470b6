"""The TDengine store: bulk ingest beside the bare connector, and a live step beside DuckDB's.

python -m benchmarks.tdengine_store taosws://root:taosdata@127.0.0.1:6041 [--rows N] [--tasks N]

It makes databases named benchmark_* on that server, and drops them again.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from uuid import uuid4

import numpy as np
import polars as pl

from benchmarks.measuring import tsbaseline
from benchmarks.pipelines import day, layered, simulate, write_project
from tsbaseline.config.loading import load_settings, settings_from
from tsbaseline.engine import advance
from tsbaseline.ingest import ingest
from tsbaseline.schedule.instants import MINUTE, parse_instant
from tsbaseline.store import open_store
from tsbaseline.store.tdengine.address import Address
from tsbaseline.store.tdengine.link import Link

HOSTS = 1000


@contextmanager
def database(server: str) -> Iterator[str]:
    url = f"{server}/benchmark_{uuid4().hex}"
    try:
        yield url
    finally:
        with closing(Link(Address.parse(url), 60)) as link:
            link.execute(f"DROP DATABASE IF EXISTS {link.address.database}")


def metrics(count: int) -> pl.DataFrame:
    rng = np.random.default_rng(1)
    frame = pl.DataFrame({"ts": 1_767_225_600_000_000 + np.arange(count) * 10_000, "cpu": rng.random(count).round(4)})
    return frame.with_columns(host="h" + pl.Series(rng.integers(0, HOSTS, count)).cast(pl.String))


def our_rate(server: str, rows: pl.DataFrame) -> float:
    with database(server) as url, closing(open_store(url, folder=Path())) as store:
        frame = rows.with_columns(pl.col("ts").cast(pl.Datetime("us", "UTC")))
        began = time.perf_counter()
        ingest(store, settings_from({}), [frame], into="metrics")
        return len(rows) / (time.perf_counter() - began)


def bare_rates(server: str, rows: pl.DataFrame) -> dict[str, float]:
    """One connection, one plain table, the same durable database settings; preparing the values is timed too."""
    rates = {}
    for way in ("text", "stmt2") if server.startswith("taosws") else ("text",):
        with database(server) as url:
            open_store(url, folder=Path()).close()
            address = Address.parse(url)
            table = f"{address.database}.bare"
            connection = connect(address)
            connection.execute(f"CREATE TABLE {table} (ts TIMESTAMP, cpu DOUBLE, `host` VARCHAR(32))")
            began = time.perf_counter()
            (insert_text if way == "text" else insert_bound)(connection, table, rows)
            rates[way] = len(rows) / (time.perf_counter() - began)
            connection.close()
    return rates


def connect(address: Address):
    if address.scheme == "taos":
        import taos

        return taos.connect(host=address.host, port=address.port, user=address.user, password=address.password)
    import taosws

    return taosws.connect(f"ws://{address.user}:{address.password}@{address.host}:{address.port}")


def insert_text(connection, table: str, rows: pl.DataFrame) -> None:
    for part in rows.select(pl.format("({},{},'{}')", "ts", "cpu", "host")).iter_slices(28_000):
        connection.execute(f"INSERT INTO {table} VALUES " + part.to_series().str.join("").item())


def insert_bound(connection, table: str, rows: pl.DataFrame) -> None:
    import taosws

    statement = connection.stmt2_statement()
    statement.prepare(f"INSERT INTO {table} VALUES (?, ?, ?)")
    builders = (taosws.micros_timestamps_to_column, taosws.doubles_to_column, taosws.varchar_to_column)
    for part in rows.iter_slices(30_000):
        columns = [build(column.to_list()) for build, column in zip(builders, part.get_columns(), strict=True)]
        statement.bind([taosws.stmt2_bind_param_view(None, None, columns)])
        statement.execute()


def live_step(url: str, tasks: int) -> tuple[float, float]:
    """Seconds for the next minute, at 08:00 of the ninth day: in a running process, and as a whole `run`."""
    with tempfile.TemporaryDirectory() as name:
        folder, graph = Path(name), layered(tasks, 1000, depth=min(20, tasks // 1000))
        write_project(folder, graph, simulate(graph, 9))
        file = folder / "tsbaseline.toml"
        file.write_text(f'store.url = "{url}"\n' + file.read_text())
        settings, runs = load_settings(file), pl.read_parquet(folder / "runs.parquet")
        now = parse_instant(f"{day(8)}T08:00", settings.zone)

        def reported(start: int, end: int) -> pl.DataFrame:
            """Starts and ends as they happen."""
            started, ended = (pl.col(column).dt.epoch("us") for column in ("started_at", "ended_at"))
            news = runs.filter(started.is_between(start + 1, end) | ended.is_between(start + 1, end))
            return news.with_columns(
                status=pl.when(ended <= end).then("status").otherwise(pl.lit("running")),
                ended_at=pl.when(ended <= end).then("ended_at"),
            )

        seconds = []
        with closing(open_store(url, folder=folder)) as store:
            ingest(store, settings, [folder / "dependencies.parquet"], into="dependencies")
            ingest(store, settings, [reported(0, now)])
            advance(store, settings, now, start=parse_instant(day(8), settings.zone))
            for _ in range(3):
                ingest(store, settings, [reported(now, now := now + MINUTE)])
                began = time.perf_counter()
                advance(store, settings, now)
                seconds.append(time.perf_counter() - began)
            ingest(store, settings, [reported(now, now + MINUTE)])
        return statistics.median(seconds), tsbaseline(folder, "run", "--until", f"{day(8)}T08:04").seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server")
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--tasks", type=int, default=100_000)
    arguments = parser.parse_args()
    if arguments.rows:
        rows = metrics(arguments.rows)
        ours, bare = our_rate(arguments.server, rows), bare_rates(arguments.server, rows)
        listed = ", ".join(f"{way} {rate:,.0f}" for way, rate in bare.items())
        print(f"ingest: {ours:,.0f} rows/s; bare connector: {listed}; {ours / max(bare.values()):.0%} of its best")
    if arguments.tasks:
        with database(arguments.server) as url:
            pairs = zip(live_step(url, arguments.tasks), live_step("duckdb:///b.duckdb", arguments.tasks), strict=True)
        for name, (remote, local) in zip(("in a running process", "as a whole `run`"), pairs, strict=True):
            print(f"live step {name}: TDengine {remote:.2f}s, DuckDB {local:.2f}s, {remote / local:.1f}x")


if __name__ == "__main__":
    main()
