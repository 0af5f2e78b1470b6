"""A pushed-down catch-up beside a native TDengine stream's, on the same rows of a user's own supertable.

    python -m benchmarks.tdengine_windows taosws://root:taosdata@127.0.0.1:6041 [ROWS]

Each side is timed until all its results are stored, and these must be equal. The server needs an snode for the stream.
"""

import math
import sys
import time
import tomllib
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

from tsbaseline.analyses import advance_analyses
from tsbaseline.config.loading import settings_from
from tsbaseline.schedule.instants import HOUR
from tsbaseline.store import open_store
from tsbaseline.store.tdengine.address import Address
from tsbaseline.store.tdengine.link import NO_SUCH_DATABASE, NO_SUCH_TABLE, Link, Refused

METERS, WINDOW_S, START_MS = 100, 50, 1_700_000_000_000
GIVE_UP_S, POLL_S = 600, 0.25
CONFIGURATION = f"""
[analyses.task_stats]
enabled = false
[analyses.task_averages]
enabled = false
[analyses.pushed]
source = "meters"
engine = "tdengine"
partition_by = ["meter"]
trigger = {{ kind = "sliding", every = "{WINDOW_S}s" }}
sql = "SELECT count(*) AS n, avg(v) AS mean, max(v) AS most FROM window_rows"
"""


def fill(link: Link, db: str, seconds: int) -> None:
    """A row each second for each meter, and one more, without which a stream would not close the last window."""
    link.execute(f"CREATE DATABASE {db} PRECISION 'ms'")
    link.execute(f"CREATE STABLE {db}.meters (ts TIMESTAMP, v DOUBLE) TAGS (meter INT)")
    for meter in range(METERS):
        rows = [f"({START_MS + at * 1000},{(at * 7919 + meter * 31) % 1009 / 8})" for at in range(seconds + 1)]
        for start in range(0, len(rows), 20_000):
            values = "".join(rows[start : start + 20_000])
            link.execute(f"INSERT INTO {db}.m{meter} USING {db}.meters TAGS ({meter}) VALUES {values}")


def pushed_down(url: str, db: str, end_ms: int) -> tuple[float, float]:
    """Seconds to open a new store, and to catch up."""
    settings = settings_from(tomllib.loads(CONFIGURATION))
    began = time.perf_counter()
    store = open_store(url, folder=Path.cwd())
    try:
        opened = time.perf_counter()
        store.attach("meters", f"{db}.meters", HOUR)
        if failures := advance_analyses(store, settings, end_ms * 1000).failures:
            raise SystemExit(str(failures))
        return opened - began, time.perf_counter() - opened
    finally:
        store.close()


def streamed(link: Link, db: str, windows: int) -> tuple[float, float]:
    """Seconds until the stream's first result, and from then until it has caught up."""
    began = running = time.perf_counter()
    link.execute(
        f"""CREATE STREAM {db}.catch_up INTERVAL({WINDOW_S}s) SLIDING({WINDOW_S}s) FROM {db}.meters
        PARTITION BY tbname, meter STREAM_OPTIONS(FILL_HISTORY({START_MS})) INTO {db}.streamed
        AS SELECT _twstart AS ts, COUNT(*) AS n, AVG(v) AS mean, MAX(v) AS most FROM %%trows"""
    )
    while time.perf_counter() - began < GIVE_UP_S:
        try:
            stored = sum(n for (n,) in link.rows(f"SELECT COUNT(*) FROM {db}.streamed WHERE n = {WINDOW_S}"))
        except Refused as error:
            if error.code not in NO_SUCH_TABLE:
                raise
            stored = 0
        if stored == windows:
            return running - began, time.perf_counter() - running
        if not stored:
            running = time.perf_counter()
        time.sleep(POLL_S)
    raise SystemExit(f"the stream had not caught up after {GIVE_UP_S} s")


def main(server: str, rows: int) -> None:
    db = f"bench_{uuid4().hex}"
    url = urlsplit(server)._replace(path=f"/{db}_store").geturl()
    seconds = max(1, rows // METERS // WINDOW_S) * WINDOW_S
    windows, end_ms = METERS * seconds // WINDOW_S, START_MS + seconds * 1000
    link = Link(Address.parse(url), 60)
    try:
        fill(link, db, seconds)
        opening, ours = pushed_down(url, db, end_ms)
        starting, theirs = streamed(link, db, windows)
        found = link.rows(f"SELECT meter, CAST(window_start AS BIGINT), n, mean, most FROM {db}_store.pushed")
        expected = link.rows(f"SELECT meter, CAST(ts AS BIGINT), n, mean, most FROM {db}.streamed WHERE ts < {end_ms}")
    finally:
        link.execute(f"DROP STREAM IF EXISTS {db}.catch_up", unless=NO_SUCH_DATABASE)
        for name in (db, f"{db}_store"):
            link.execute(f"DROP DATABASE IF EXISTS {name}")
        link.close()
    for got, (meter, start, n, mean, most) in zip(sorted(found), sorted(expected), strict=True):
        if (*got[:3], got[4]) != (meter, start * 1000, n, most) or not math.isclose(got[3], mean):
            raise SystemExit(f"the results differ for meter {meter} at {start}")
    print(f"{METERS * seconds:,} rows, {windows:,} windows, equal results")
    print(f"pushed down    {ours:7.2f} s, after {opening:.2f} s to make the store")
    print(f"native stream  {theirs:7.2f} s, after {starting:.2f} s until its first result")
    print(f"{(starting + theirs) / (opening + ours):.1f}x in all; {theirs / ours:.1f}x without the two starts")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
