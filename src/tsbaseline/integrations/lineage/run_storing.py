"""Changes of rows into `task_runs`, where other sources may have told of the same runs."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError
from tsbaseline.ingest.groups import Loader
from tsbaseline.ingest.merging import KEY
from tsbaseline.ingest.posts import prepared
from tsbaseline.ingest.times import INSTANT, span_of
from tsbaseline.integrations.lineage.rows import Row
from tsbaseline.schedule.instants import Instant, wall_time
from tsbaseline.store import Store
from tsbaseline.store.sqltext import same
from tsbaseline.store.tables import TASK_RUNS

_TIMES = ["business_time", "started_at", "ended_at", "queued_at"]
_COLUMNS = Row._fields[: Row._fields.index("is_date")]
_SCHEMA = {name: pl.Int64 if name in (*_TIMES, "attempt", "max_attempts") else pl.String for name in _COLUMNS}


class _Known(NamedTuple):
    status: str
    started_at: Instant | None
    ended_at: Instant | None


def store_rows(
    store: Store, settings: Settings, changes: Sequence[tuple[Row | None, Row | None]], now: Instant, live: bool | None
) -> tuple[int, list[str]]:
    """How many runs changed, and notes."""
    loader, notes = Loader(store, settings, TASK_RUNS.name, now), list[str]()
    rows = [new for _, new in changes if new]
    withdrawn = _withdraw(store, [old for old, new in changes if old and not _merges_into(old, new)])
    if vacated := {old[:3]: old for old, new in changes if old and not new}:
        # Replays read a withdrawn row as the run's last word. Unless that is a clear, it would still meet a deadline.
        taken = {key[:3] for key in (*_stored(store, list(vacated.values())), *rows)}
        voids = [
            Row(*old[:5], "cleared", old.kind, is_date=old.is_date) for run, old in vacated.items() if run not in taken
        ]
        _load_rows(loader, voids, live, notes)
        _withdraw(store, voids)
    reruns = [new for old, new in changes if new and not old and new.follows_clear and new.status == "running"]
    stored = _stored(store, rows)
    rows = [_with_first_start(new, old, stored.get(new.key)) for old, new in changes if new]
    started = {key for key, known in stored.items() if known.started_at is not None}
    measured = {key[:3] for key in started}
    # A guess never replaces what was measured. One of ours that stood there has just been withdrawn.
    rows = [
        row
        for row in rows
        if not row.is_inferred or row[:3] not in measured or (row.attempt > 1 and row.key not in started)
    ]
    # Without a start it would teach the forecast a runtime of zero.
    rows = [
        row._replace(kind="manual")
        if (row.status, row.started_at) == ("success", None) and row.key not in started
        else row
        for row in rows
    ]
    if clears := [row for row in reruns if row.key not in stored]:
        # Airflow sends no event for a clear. Only a version that says so undoes the earlier success.
        just_before = pl.col("started_at") - pl.duration(microseconds=1)
        cleared = _frame(clears).with_columns(status=pl.lit("cleared"), recorded_at=just_before)
        _load(loader, cleared.drop("started_at", "ended_at", "queued_at"), False, notes)
    return max(_load_rows(loader, rows, live, notes), withdrawn), notes


def _load_rows(loader: Loader, rows: Sequence[Row], live: bool | None, notes: list[str]) -> int:
    changed = 0
    if timed := [row for row in rows if not row.is_date]:
        changed += _load(loader, _frame(timed), live, notes)
    if dated := [row for row in rows if row.is_date]:
        dates = pl.Series([wall_time(row.business_time, loader.settings.zone).date() for row in dated])
        changed += _load(loader, _frame(dated).with_columns(business_time=dates), live, notes)
    return changed


def _merges_into(old: Row, new: Row | None) -> bool:
    """Merging never empties a value or undoes an outcome."""
    if new is None or old.is_inferred or (new.status == "running" and old.status != "running"):
        return False
    return not any(after is None and before is not None for before, after in zip(old, new, strict=True))


def _with_first_start(row: Row, old: Row | None, known: _Known | None) -> Row:
    """A rescheduled task sends START each time. If the first was lost, another source may have stored its time."""
    if known is None or known.started_at is None or row.started_at is None or known.status == "cleared":
        return row
    is_ours = old is not None and old.started_at == known.started_at
    was_over = known.ended_at is not None and known.ended_at < row.started_at
    return row if is_ours or was_over else row._replace(started_at=min(row.started_at, known.started_at))


def _frame(rows: Sequence[Row]) -> pl.DataFrame:
    columns = dict(zip(_COLUMNS, zip(*rows, strict=True), strict=False))
    frame = pl.DataFrame(columns, _SCHEMA).cast(dict.fromkeys(_TIMES, INSTANT))
    # The table gets these columns only once they have a value.
    return frame.drop(name for name in ("owner", "log_url") if not any(columns[name]))


def _withdraw(store: Store, rows: Sequence[Row]) -> int:
    """Rows that another source has changed since are its own, and stay."""
    if not rows:
        return 0
    frame = _frame(rows)
    told = [*KEY, "status", "ended_at"]
    with store.lent(frame.select(pl.col(told).name.prefix("old_"))) as name:
        where = f"EXISTS (FROM {name} WHERE {' AND '.join(f'{each} IS NOT DISTINCT FROM old_{each}' for each in told)})"
        return store.remove(TASK_RUNS.name, span_of(frame, TASK_RUNS.time), where=where)


def _stored(store: Store, rows: Sequence[Row]) -> dict[tuple[object, ...], _Known]:
    """All stored tries and shards of these rows' runs, by their keys."""
    if not rows or not store.last_seq(TASK_RUNS.name):
        return {}
    run = ["task", "business_time", "run_id"]
    frame = _frame(rows)[run]
    stored = store.scan(TASK_RUNS.name, span_of(frame, TASK_RUNS.time), columns=[*KEY, *_Known._fields])
    with store.lent(frame) as name:
        found = store.db.execute(
            f"""SELECT task, epoch_us(business_time), run_id, shard, attempt, status, epoch_us(started_at),
                epoch_us(ended_at)
            FROM {stored} stored SEMI JOIN {name} new ON {same(run, "stored", "new")}"""
        ).fetchall()
    return {row[: len(KEY)]: _Known(*row[len(KEY) :]) for row in found}


def _load(loader: Loader, rows: pl.DataFrame, live: bool | None, notes: list[str]) -> int:
    """A row that contradicts the stored run is left out alone."""
    post = prepared(rows, loader.settings, {}, live)
    loader.load([post])
    if post.error is None:
        return post.changed
    if not isinstance(post.error, InputError):
        raise post.error
    if rows.height == 1:
        reason = str(post.error).partition("\n")[0].partition(": ")[2]
        notes.append(f"A run of {rows['task'][0]!r} ({rows['run_id'][0]!r}) was left out: {reason}")
        return 0
    return sum(_load(loader, half, live, notes) for half in rows.iter_slices((rows.height + 1) // 2))
