"""Count and mean per key in Bytewax: JOB (tumbling or session), the input CSV, the output CSV."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import bytewax.operators as op
import bytewax.operators.windowing as win
from bytewax.connectors.files import FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.testing import run_main

job, source, target = sys.argv[1:]


def parse(lines):
    rows = (line.split(",") for line in lines if not line.startswith("ts"))
    return [(key, (datetime.fromisoformat(ts), float(value))) for ts, key, value in rows]


# A system clock that stands still: windows close by the rows' own times, and none counts as late.
epoch = datetime(1970, 1, 1, tzinfo=UTC)
clock = win.EventClock(lambda row: row[0], timedelta(0), now_getter=lambda: epoch, to_system_utc=lambda _: None)
if job == "tumbling":
    windower = win.TumblingWindower(timedelta(minutes=5), align_to=epoch)
else:
    windower = win.SessionWindower(timedelta(seconds=30))

flow = Dataflow("peer")
rows = op.flat_map_batch("parse", op.input("read", flow, FileSource(source, batch_size=100_000)), parse)
windows = win.fold_window(
    "fold",
    rows,
    clock,
    windower,
    lambda: (0, 0.0),
    lambda total, row: (total[0] + 1, total[1] + row[1]),
    lambda left, right: (left[0] + right[0], left[1] + right[1]),
    ordered=False,
)
lines = op.map("format", windows.down, lambda w: ("all", f"{w[0]},{w[1][1][0]},{w[1][1][1] / w[1][1][0]}"))
Path(target).touch()
op.output("write", lines, FileSink(Path(target)))
run_main(flow)
