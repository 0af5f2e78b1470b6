"""Count and mean per key in Pathway: JOB (tumbling or session), the input CSV, the output CSV."""

import sys
from datetime import timedelta

import pathway as pw

job, source, target = sys.argv[1:]


class Row(pw.Schema):
    ts: str
    key: str
    value: float


pw.set_license_key(None)
pw.set_monitoring_config(server_endpoint=None)
rows = pw.io.csv.read(source, schema=Row, mode="static")
rows = rows.with_columns(ts=pw.this.ts.dt.strptime("%Y-%m-%dT%H:%M:%S%.fZ"))
if job == "tumbling":
    window = pw.temporal.tumbling(timedelta(minutes=5))
else:
    window = pw.temporal.session(max_gap=timedelta(seconds=30))
result = rows.windowby(rows.ts, window=window, instance=rows.key).reduce(
    key=pw.this._pw_instance, n=pw.reducers.count(), mean=pw.reducers.avg(pw.this.value)
)
pw.io.csv.write(result, target)
pw.run(monitoring_level=pw.MonitoringLevel.NONE)
