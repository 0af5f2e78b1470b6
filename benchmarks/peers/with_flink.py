"""Count and mean per key in Flink SQL: JOB (tumbling or session), the input CSV, the output CSV."""

import os
import shutil
import sys
from pathlib import Path

from pyflink.table import EnvironmentSettings, TableEnvironment

job, source, target = sys.argv[1:]
parts = Path(target + ".parts").absolute()
flink = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
settings = {"parallelism.default": str(os.cpu_count()), "pipeline.object-reuse": "true", "table.local-time-zone": "UTC"}
for service in ("rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"):
    settings[service] = "127.0.0.1"
for key, value in settings.items():
    flink.get_config().set(key, value)
flink.execute_sql(
    f"""CREATE TABLE input (ts TIMESTAMP_LTZ(3), k STRING, v DOUBLE, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
    WITH ('connector' = 'filesystem', 'path' = '{Path(source).absolute()}', 'format' = 'csv')"""
)
flink.execute_sql(
    f"""CREATE TABLE output (k STRING, n BIGINT, mean DOUBLE)
    WITH ('connector' = 'filesystem', 'path' = '{parts}', 'format' = 'csv')"""
)
if job == "tumbling":
    windows = "TABLE(TUMBLE(TABLE input, DESCRIPTOR(ts), INTERVAL '5' MINUTES)) GROUP BY k, window_start, window_end"
else:
    windows = "input GROUP BY k, SESSION(ts, INTERVAL '30' SECONDS)"
flink.execute_sql(f"INSERT INTO output SELECT k, count(*), avg(v) FROM {windows}").wait()
with open(target, "wb") as joined:
    for part in parts.iterdir():
        joined.write(part.read_bytes())
shutil.rmtree(parts)
