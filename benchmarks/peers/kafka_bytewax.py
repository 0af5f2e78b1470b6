"""A filter, then count and mean per host and minute, in Bytewax: SERVERS, TOPIC, the CSV, the count of processes."""

import os
import socket
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import bytewax.operators as op
import bytewax.operators.windowing as win
import orjson
from bytewax.connectors.files import FileSink
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.run import cli_main

servers, topic, target, processes = sys.argv[1:]


def parse(messages):
    rows = (orjson.loads(message.value) for message in messages)
    return [(row["host"], (datetime.fromisoformat(row["ts"]), row["value"])) for row in rows if row["metric"] == "heap"]


# A system clock that stands still: windows close by the rows' own times, and none counts as late.
epoch = datetime(1970, 1, 1, tzinfo=UTC)
clock = win.EventClock(lambda row: row[0], timedelta(0), now_getter=lambda: epoch, to_system_utc=lambda _: None)
source = KafkaSource([servers], [topic], tail=False, batch_size=10_000, add_config={"fetch.queue.backoff.ms": "10"})

flow = Dataflow("peer")
windows = win.fold_window(
    "fold",
    op.flat_map_batch("parse", op.input("read", flow, source), parse),
    clock,
    win.TumblingWindower(timedelta(minutes=1), align_to=epoch),
    lambda: (0, 0.0),
    lambda total, row: (total[0] + 1, total[1] + row[1]),
    lambda left, right: (left[0] + right[0], left[1] + right[1]),
    ordered=False,
)


def line(result):
    host, (minute, (count, total)) = result
    return "all", f"{host},{minute * 60_000},{count},{total / count}"


Path(target).touch()
op.output("write", op.map("format", windows.down, line), FileSink(Path(target)))


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


if processes == "1":
    cli_main(flow)
else:
    addresses = [free_address() for _ in range(int(processes))]
    index = next((one for one in range(1, len(addresses)) if os.fork() == 0), 0)
    cli_main(flow, process_id=index, addresses=addresses)
    for _ in addresses[1:] if index == 0 else ():
        os.wait()
