"""Rows of any other table: read in batches, checked to the last, then stored."""

import polars as pl

from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError
from tsbaseline.ingest.appending import append
from tsbaseline.ingest.columns import ColumnTypes
from tsbaseline.ingest.frames import counted, without
from tsbaseline.ingest.headers import Layout
from tsbaseline.ingest.job import Job
from tsbaseline.ingest.rows import Rows
from tsbaseline.ingest.spool import Spool
from tsbaseline.ingest.times import read_times, span_of
from tsbaseline.store import Store, Table
from tsbaseline.store.tables import TIME

TIME_HEADERS = "ts timestamp datetime event_time time date day"
# The other reading of a time in the hour that the clocks repeat.
_SECOND = "_second"


def load_series(job: Job) -> int:
    table = series_table(job.store, job.settings, job.table)
    layout, types = _reading(job, table)
    for sources in job.passes(types):
        spool = Spool(table.time, job.cleanup)
        for number, source in enumerate(sources):
            # With a key, a later source's rows replace an earlier one's, so they are stored as one.
            number = number if table.key is None else 0
            unsure = []
            ends = []
            for rows in job.batches(source, layout):
                values = rows.good(_normalised(rows, table, types))
                job.rejects.collect(rows)
                ends += [*values[table.time].head(1), *values[table.time].tail(1)]
                if values[_SECOND].count():
                    unsure.append(values.filter(pl.col(_SECOND).is_not_null()))
                    values = values.filter(pl.col(_SECOND).is_null())
                spool.add(number, values.drop(_SECOND))
            if unsure:
                repeated = pl.concat(unsure, how="diagonal_relaxed")
                spool.add(number, _place_repeated_hour(repeated, table, newest_first=ends[0] > ends[-1]))
    job.rejects.close()
    if not spool.sources:
        return 0
    table = types.define(table, job.note)
    if table.key is None:
        return sum(append(job, table, spool, number) for number in spool.sources)
    return _replace(job, table, spool)


def read_series(job: Job) -> tuple[list[tuple[Rows, pl.DataFrame]], ColumnTypes]:
    """Each source as one batch, for those that are known to fit in memory."""
    table = series_table(job.store, job.settings, job.table)
    layout, types = _reading(job, table)

    def convert(rows: Rows) -> pl.DataFrame:
        values = _normalised(rows, table, types)
        if not values[_SECOND].count():
            return without(values, _SECOND)
        rows.spelling.by_neighbours = True
        times = values[table.time].drop_nulls()
        unsure = values.with_row_index("_index").filter(pl.col(_SECOND).is_not_null())
        placed = _place_repeated_hour(unsure, table, newest_first=times[0] > times[-1])
        return values.drop(_SECOND).with_row_index("_index").update(placed, "_index").sort("_index").drop("_index")

    return job.read_all(layout, convert, types), types


def _reading(job: Job, table: Table) -> tuple[Layout, ColumnTypes]:
    key = table.key or ()
    spellings = {table.time: TIME_HEADERS} | dict.fromkeys(key, "")
    layout = Layout(spellings, [(column,) for column in spellings], job.options.mapping, stored=table.columns)
    return layout, ColumnTypes(job.store, table.name, job.options.text_columns, free=key)


def series_table(store: Store, settings: Settings, table: str) -> Table:
    stored = store.tables.get(table)
    wanted = {name.lower(): value for name, value in settings.tables.items()}.get(table.lower())
    if wanted is None:
        return stored or Table(table, {"ts": TIME})
    key = None if wanted.key is None else tuple(dict.fromkeys(name for name in wanted.key if name != wanted.time))
    if stored and (stored.time, stored.key and set(stored.key)) != (wanted.time, key and set(key)):
        raise InputError(
            f"{table} is stored with time = {stored.time!r} and "
            f"{'no key' if stored.key is None else f'key = {list(stored.key)}'}, which [tables.{table}] "
            "cannot change; restore that, or load into a new table"
        )
    return stored or Table(table, {wanted.time: TIME}, wanted.time, key)


def _normalised(rows: Rows, table: Table, types: ColumnTypes) -> pl.DataFrame:
    others = rows.others([table.time])
    moments = None
    if rows.headers.get(table.time, "").lower() == "time" and "date" in rows:
        clock = rows.text(table.time)
        if clock.head(100).str.contains(r"^[0-9]{1,2}:").any():
            moments = rows.text("date") + " " + clock
            others.remove("date")
    times = read_times(rows, table.time, moments)
    rows.require(table.time, times.instant)
    if table.key is not None:
        # Moved forward, it would replace the row of the hour after.
        reason = f"does not exist in {rows.spelling.zone}, where the clocks skip it; name its zone with --timezone"
        rows.refuse(times.skipped, table.time, reason)
    values = {column: types.read(rows, column) for column in others}
    return pl.DataFrame({table.time: times.instant, **values, _SECOND: times.second})


def _place_repeated_hour(rows: pl.DataFrame, table: Table, *, newest_first: bool) -> pl.DataFrame:
    """Where the clock of a series steps back once within the hour, the rows from there on are its second reading."""
    time = pl.col(table.time)
    labels = [name for name, kind in rows.schema.items() if kind == pl.String] if table.key is None else table.key
    series = [time.dt.truncate("1w").alias("_night"), *(name for name in labels if name in rows.columns)]
    step = time.diff().cast(pl.Int64)
    # An hourly series shows the same time twice and no step back.
    back = ((step < 0) | ((step == 0) & (pl.len() == 2))).fill_null(False)
    second = ((back.cum_sum() == 1) & (back.sum() == 1)).over(series)
    rows = rows.reverse() if newest_first else rows
    return rows.with_columns(pl.when(second).then(_SECOND).otherwise(time).alias(table.time)).drop(_SECOND)


def _replace(job: Job, table: Table, spool: Spool) -> int:
    changed = done = repeats = 0
    for rows in spool.slices(0):
        latest = rows.unique(
            [name for name in table.identity if name in rows.columns], keep="last", maintain_order=True
        )
        with job.store.lent(latest) as name:
            changed += job.store.write(table.name, f"FROM {name}", span_of(latest, table.time))
        done += rows.height
        repeats += rows.height - latest.height
        job.progress(f"Storing {table.name}", done, job.read - job.rejects.count)
    if repeats:
        job.note(f"{counted(repeats, 'row')} gave way to a later one with the same time and key.")
    return changed
