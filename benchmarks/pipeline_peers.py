"""JSON from Kafka through a filter and a window into the store, beside Bytewax and Quix Streams.

python -m benchmarks.pipeline_peers [--messages N] [--hosts N] [--bytewax PYTHON] [--quix PYTHON]

Each option is the interpreter of an environment with that engine (bytewax, confluent-kafka and orjson; quixstreams).
All read one topic of librdkafka's mock cluster, are timed from start to exit, and must find the same counts and
means. Each runs as one process, and Bytewax also as one for each core. The peers only write a CSV file, and Bytewax
keeps no state for recovery.
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
from confluent_kafka import Consumer, Producer, TopicPartition
from polars.testing import assert_frame_equal

from benchmarks.measuring import measure, tsbaseline
from tests.kafka import Cluster
from tsbaseline import Project

TOPIC = "metrics"
PEERS = ("bytewax", "quix")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
START_MS, MINUTE_MS = 1_767_225_600_000, 60_000
# The mock drops what a partition holds above 5 MB. So many messages, compressed, take about 3 MB.
PER_PARTITION = 125_000
RESULT = {"host": pl.String, "start": pl.Int64, "n": pl.Int64, "mean": pl.Float64}
CONFIG = """store.url = "duckdb:///ours.duckdb"
[pipelines.bench]
flow = ["bus -> heap -> minutes -> store"]
schema.metrics = {{ ts = "timestamp", host = "text", metric = "text", value = "double" }}
nodes.bus = {{ type = "kafka_source", servers = "{servers}", topic = "{topic}", schema = "metrics" }}
nodes.heap = {{ type = "sql", sql = "SELECT * FROM input WHERE metric = 'heap'" }}
nodes.store = {{ type = "table", table = "result" }}
[pipelines.bench.nodes.minutes]
type = "aggregate"
trigger = {{ kind = "sliding", every = "1m" }}
partition_by = ["host"]
sql = "SELECT count(*) AS n, avg(value) AS mean FROM window_rows"
"""


def make_rows(count: int, hosts: int) -> pl.DataFrame:
    """About one a second from each host; half pass the filter. A last one of each host closes its windows."""
    rng = np.random.default_rng(1)
    millis = START_MS + np.sort(rng.integers(0, count * 1000 // hosts, count))
    return pl.DataFrame(
        {
            "ts": np.append(millis, np.full(hosts, millis[-1] + 2 * MINUTE_MS)),
            "host": np.append(rng.integers(0, hosts, count), np.arange(hosts)),
            "metric": np.append(rng.choice(["heap", "threads"], count), np.full(hosts, "heap")),
            "value": (rng.random(count + hosts) * 1000).round(2),
        }
    )


def fill(cluster: Cluster, rows: pl.DataFrame) -> None:
    partitions = max(4, -(-rows.height // PER_PARTITION))
    cluster.create(TOPIC, partitions)
    host = "host" + pl.col("host").cast(pl.String)
    ts = pl.col("ts").cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.3fZ")
    messages = rows.select(
        body=pl.struct(ts, host.alias("host"), "metric", "value").struct.json_encode(),
        key=host,
        partition=pl.col("host") % partitions,
    )
    client = {"bootstrap.servers": cluster.servers, "log_level": 0}
    producer = Producer({**client, "compression.type": "lz4", "linger.ms": 500, "queue.buffering.max.messages": 0})
    for piece in messages.iter_slices(200_000):
        for body, key, partition in piece.iter_rows():
            producer.produce(TOPIC, body, key, partition)
        producer.flush()
    with closing(Consumer({**client, "group.id": "counter"})) as consumer:
        held = [consumer.get_watermark_offsets(TopicPartition(TOPIC, one)) for one in range(partitions)]
    if sum(high - low for low, high in held) != rows.height:
        raise SystemExit("the mock cluster has dropped messages; use more hosts or fewer messages")


def expected_of(rows: pl.DataFrame) -> pl.DataFrame:
    start = pl.col("ts") // MINUTE_MS * MINUTE_MS
    closed = rows.filter(pl.col("metric") == "heap", pl.col("ts") < pl.col("ts").max())
    windows = closed.group_by(host="host" + pl.col("host").cast(pl.String), start=start)
    return windows.agg(n=pl.len(), mean=pl.col("value").mean()).cast(RESULT).sort("host", "start")


@contextmanager
def timed(figures: dict[str, tuple[float, float]], name: str) -> Iterator[None]:
    def now() -> np.ndarray:
        return np.array([time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    began = now()
    yield
    figures[name] = tuple(now() - began)


def check(found: pl.DataFrame, expected: pl.DataFrame) -> None:
    """Whether the window of the last, closing rows is given is up to each engine."""
    found = found.filter(pl.col("start") <= expected["start"].max(), pl.col("n") > 0)
    assert_frame_equal(found.cast(RESULT).sort("host", "start"), expected, rel_tol=1e-9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=3_000_000)
    parser.add_argument("--hosts", type=int, default=1000)
    for name in PEERS:
        parser.add_argument(f"--{name}")
    arguments = vars(parser.parse_args())
    rows = make_rows(arguments["messages"], arguments["hosts"])
    expected, figures = expected_of(rows), {}
    print(f"{rows.height:,} messages, {expected.height:,} windows")

    def report(name: str) -> None:
        seconds, cpu = figures[name]
        ratio = seconds / figures["tsbaseline"][0]
        print(f"  {name:10} {seconds:6.1f}s {rows.height / seconds:9,.0f}/s  CPU {cpu:5.1f}s {ratio:5.1f}x", flush=True)

    with tempfile.TemporaryDirectory() as temporary, closing(Cluster()) as cluster:
        folder = Path(temporary)
        fill(cluster, rows)
        (folder / "tsbaseline.toml").write_text(CONFIG.format(servers=cluster.servers, topic=TOPIC))
        with timed(figures, "tsbaseline"):
            tsbaseline(folder, "pipeline", "run", "--until-idle")
        with Project(folder / "tsbaseline.toml") as project:
            check(project.sql("SELECT host, epoch_ms(window_start) AS start, n, mean FROM result"), expected)
        report("tsbaseline")
        runs = [("bytewax", "bytewax", 1), ("bytewax", f"bytewax*{CORES}", CORES), ("quix", "quix", rows.height)]
        for peer, name, last_argument in (run for run in runs if arguments[run[0]]):
            script, output = Path(__file__).parent.absolute() / "peers" / f"kafka_{peer}.py", folder / "peer.csv"
            output.unlink(missing_ok=True)
            with timed(figures, name):
                measure([arguments[peer], str(script), cluster.servers, TOPIC, output.name, str(last_argument)], folder)
            check(pl.read_csv(output, has_header=False, schema=RESULT), expected)
            report(name)


if __name__ == "__main__":
    main()
