import tomllib

import polars as pl
import pyarrow as pa
import pytest

from tsbaseline.analyses import advance_analyses, check_analyses, rewind_analyses
from tsbaseline.config.loading import settings_from
from tsbaseline.schedule.instants import parse_instant, zone_named
from tsbaseline.store import Table, open_store
from tsbaseline.store.sqltext import identifier
from tsbaseline.store.tables import TIME

METRICS = Table(
    "metrics", {"ts": TIME, "id": "BIGINT", "host": "VARCHAR", "v": "BIGINT", "recorded_at": TIME}, key=("id",)
)
NO_BUILT_INS = "\n[analyses.task_stats]\nenabled = false\n[analyses.task_averages]\nenabled = false\n"


def instant(time):
    return parse_instant(time, zone_named("UTC")) if isinstance(time, str) else time


class Bench:
    """A store and a configuration. Times go in as microseconds or ISO text and come out as microseconds."""

    at = staticmethod(instant)

    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.store = open_store(url, folder=folder)
        self.store.define(METRICS)
        self.configure("", built_ins=True)

    def configure(self, toml, built_ins=False):
        values = tomllib.loads(toml + ("" if built_ins else NO_BUILT_INS))
        self.settings = settings_from(values, file=self.folder / "tsbaseline.toml")

    def restart(self, **options):
        self.store.close()
        self.store = open_store(self.url, folder=self.folder, **options)

    def write(self, table, rows):
        types = self.store.tables[table].columns
        columns = {name: [row.get(name) for row in rows] for name in {name for row in rows for name in row}}
        for name in columns:
            if types[name] == TIME:
                columns[name] = pa.array(map(instant, columns[name]), pa.timestamp("us", "UTC"))
        if rows:
            with self.store.lent(pl.DataFrame(pa.table(columns))) as frame:
                self.store.write(table, f"FROM {frame}")

    def metrics(self, *rows):
        """Each row is ts, id, host, v and perhaps recorded_at."""
        self.write("metrics", [dict(zip(METRICS.columns, row, strict=False)) for row in rows])

    def attempt(self, until):
        return advance_analyses(self.store, self.settings, instant(until))

    def advance(self, until):
        outcome = self.attempt(until)
        assert outcome.failures == {}
        return outcome.rows_written

    def rewind(self, start):
        rewind_analyses(self.store, self.settings, instant(start))

    def check(self):
        return check_analyses(self.store, self.settings)

    def rows(self, table, columns):
        types = self.store.tables[table].columns
        values = [f"epoch_us({name})" if types[name] == TIME else identifier(name) for name in columns.split()]
        query = f"SELECT {', '.join(values)} FROM {self.store.scan(table)} ORDER BY ALL"
        return self.store.db.execute(query).fetchall()


@pytest.fixture
def bench(store_url, tmp_path):
    bench = Bench(store_url, tmp_path)
    yield bench
    bench.store.close()
