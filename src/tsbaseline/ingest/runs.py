"""Rows of `task_runs`: brought into the stored form, merged, and written."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from tsbaseline.errors import InputError, did_you_mean
from tsbaseline.ingest.columns import POLARS_TYPES, ColumnTypes
from tsbaseline.ingest.headers import Layout, folded, word_mapping
from tsbaseline.ingest.job import Job
from tsbaseline.ingest.merging import KEY, POSITION, ROUND, merge
from tsbaseline.ingest.number_spellings import read_counts
from tsbaseline.ingest.rows import Rows, blanked, means_missing
from tsbaseline.ingest.run_spellings import HEADERS, KINDS, STATUSES
from tsbaseline.ingest.times import midnight, read_times, span_of
from tsbaseline.store import Range, Store
from tsbaseline.store.protocol import SEQ
from tsbaseline.store.sqltext import identifier, same
from tsbaseline.store.tables import BASELINES_MARK, TASK_RUNS

# Airflow's run ids, such as scheduled__2026-03-01T00:00:00+00:00.
_RUN_ID = r"^(scheduled|manual|backfill|dataset_triggered|asset_triggered)__([0-9]{4}-[0-9T:.+-]+Z?)"


def load_runs(job: Job) -> int:
    read, types = read_runs(job)
    if not read:
        return 0
    good = [rows.good(runs.with_columns(_source=source, _row=rows.numbers)) for source, (rows, runs) in enumerate(read)]
    new = pl.concat(good, how="diagonal_relaxed").with_row_index(POSITION)
    versions, clashing = merged(job.store, new, types)
    for source, (rows, _) in enumerate(read):
        refuse_clashes(rows, new.filter(pl.col(POSITION).is_in(clashing.implode()), _source=source)["_row"])
        job.rejects.collect(rows)
    job.rejects.close()
    types.define(TASK_RUNS, job.note)
    write_versions(job.store, versions)
    return int((versions[ROUND] == 0).sum())


def read_runs(job: Job) -> tuple[list[tuple[Rows, pl.DataFrame]], ColumnTypes]:
    required = [("task", "dag_id"), ("business_time", "business_date", "run_id")]
    stored_columns = job.store.tables[TASK_RUNS.name].columns
    headers = HEADERS | {"dag_id": "", "max_tries": ""}
    layout = Layout(headers, required, job.options.mapping, stored=stored_columns, worded=("status", "kind"))
    types = ColumnTypes(job.store, TASK_RUNS.name, job.options.text_columns)
    return job.read_all(layout, partial(_normalised, job, types), types), types


def merged(store: Store, new: pl.DataFrame, types: ColumnTypes) -> tuple[pl.DataFrame, pl.Series]:
    """The versions to write, and the positions of the rows that would put a run's end before its start."""
    columns = types.widened(store.tables[TASK_RUNS.name])
    runs = new.select(
        POSITION, *(_or_null(new, name).cast(POLARS_TYPES[columns[name]]).alias(name) for name in columns)
    )
    stored, cleared = _stored(store, runs, columns)
    return merge(runs, stored, cleared, (store.mark(BASELINES_MARK) or {}).get("until"))


def refuse_clashes(rows: Rows, numbers: pl.Series) -> None:
    where = rows.numbers.is_in(numbers.implode())
    advice = "in another row of the same run; a rerun needs its own attempt, or a 'cleared' row before it"
    rows.refuse(where & rows["started_at"].is_not_null(), "started_at", f"is after the end given {advice}")
    rows.refuse(where, "ended_at", f"is before the start given {advice}")


def write_versions(store: Store, versions: pl.DataFrame) -> None:
    for _, written in sorted(versions.partition_by(ROUND, as_dict=True, include_key=False).items()):
        with store.lent(written) as name:
            store.write(TASK_RUNS.name, f"FROM {name}", _span(written))


def _or_null(frame: pl.DataFrame, column: str) -> pl.Expr:
    return pl.col(column) if column in frame.columns else pl.lit(None)


def _span(runs: pl.DataFrame) -> Range:
    return span_of(runs, TASK_RUNS.time)


def _stored(store: Store, runs: pl.DataFrame, columns: Mapping[str, str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The stored rows of these runs, and the latest earlier version of each in which it was cleared."""
    nothing = runs.drop(POSITION).clear()
    if runs.is_empty() or not store.last_seq(TASK_RUNS.name):
        return nothing, nothing
    have = store.tables[TASK_RUNS.name].columns
    values = ", ".join(
        f"CAST({identifier(column) if column in have else 'NULL'} AS {kind}) AS {identifier(column)}"
        for column, kind in columns.items()
    )
    with store.lent(runs.select(KEY)) as keys:

        def fetch(rest: str, *, removed: bool) -> pl.DataFrame:
            rows = store.scan(TASK_RUNS.name, _span(runs), removed=removed)
            query = f"SELECT {values} FROM {rows} stored SEMI JOIN {keys} new ON {same(KEY, 'stored', 'new')} {rest}"
            return pl.DataFrame(store.db.sql(query).pl()).cast(nothing.schema)

        cleared = fetch(f"WHERE status = 'cleared' ORDER BY {SEQ}", removed=True)
        return fetch("", removed=False), cleared.unique(KEY, keep="last")


def _normalised(job: Job, types: ColumnTypes, rows: Rows) -> pl.DataFrame:
    """Status stays NULL where the row has none: merging infers it, so that it cannot undo a stated one."""
    column = "task" if "task" in rows else "dag_id"
    task = job.task_names(rows, column)
    rows.require(column, task)
    run_id = rows.text("run_id")
    kind = _words(job, rows, "kind", KINDS)
    in_run_id = run_id.str.extract_groups(_RUN_ID).struct.unnest()
    kind = kind.fill_null(in_run_id["1"].str.replace(".+_triggered", "scheduled")).fill_null("scheduled")
    business_time, business_date = _business_time(job, rows, in_run_id["2"])
    started, ended = read_times(rows, "started_at"), read_times(rows, "ended_at")
    # 02:50 to 02:10 on the night the clocks go back took twenty minutes.
    ended_at = blanked(ended.second, ~(ended.instant < started.instant).fill_null(False)).fill_null(ended.instant)
    rows.refuse(ended_at < started.instant, "ended_at", "is before the start, " + rows.text("started_at"))
    status = _words(job, rows, "status", STATUSES)
    if "status" not in rows:
        rows.note(f"{rows.source} has no status column: a run with an end counts as a success. --map names one.")
    if "started_at" not in rows and "ended_at" not in rows:
        rows.note(f"{rows.source} has no column for started_at or ended_at. --map names them.")
    if rows.headers.get("status") == "state" and "dag_id" in rows:
        # Airflow clears a task by emptying its state, and leaves the old times.
        status = status.fill_null(pl.select(pl.when(ended_at.is_not_null()).then(pl.lit("cleared"))).to_series())
    shard = rows.text("shard")
    if folded(rows.headers.get("shard", "")) == "mapindex":
        shard = blanked(shard, shard == "-1")
    attempt = read_counts(rows, "attempt").fill_null(1)
    if folded(rows.headers.get("attempt", "")) == "trynumber":
        # Airflow's try_number is 0 until the first try starts.
        attempt = attempt.clip(1)
    runs = {
        "task": task,
        "business_time": business_time,
        "attempt": attempt,
        "status": status,
        "started_at": started.instant,
        "ended_at": ended_at,
        "kind": kind,
        "run_id": run_id.fill_null(kind),
        "shard": shard,
        "queued_at": read_times(rows, "queued_at").instant,
        "max_attempts": read_counts(rows, "max_attempts"),
        "recorded_at": read_times(rows, "recorded_at").instant,
        "business_date": business_date,
    }
    if "max_tries" in rows and "dag_id" in rows:
        # Airflow's max_tries counts the retries only.
        runs["max_attempts"] = runs["max_attempts"].fill_null(read_counts(rows, "max_tries") + 1)
    return pl.DataFrame(runs | {column: types.read(rows, column) for column in rows.others(runs)})


def _business_time(job: Job, rows: Rows, in_run_id: pl.Series) -> tuple[pl.Series, pl.Series]:
    column = next((name for name in ("business_time", "business_date") if name in rows), "run_id")
    if column == "run_id" and column in rows and not in_run_id.count():
        raise InputError(f"{rows.source} has no column for business_time; name it with --map 'HEADER=business_time'")
    times = read_times(rows, column, in_run_id if column == "run_id" else None)
    instant, date = times.instant, times.date
    if column == "business_time" and "business_date" in rows:
        # As in an export of the table itself. Beside any other time of day, the date says nothing new.
        given = read_times(rows, "business_date").date
        date = date.fill_null(blanked(given, midnight(given, job.settings.timezone) != instant))
    if date.count():
        instant = midnight(date, job.settings.timezone).fill_null(instant)
    if column != "run_id" and instant.has_nulls() and in_run_id.count():
        instant = instant.fill_null(read_times(rows, "run_id", blanked(in_run_id, instant.is_not_null())).instant)
    rows.refuse(instant.is_null(), column, "holds no business time" if column == "run_id" else "is missing")
    return instant, date


def _words(job: Job, rows: Rows, column: str, spellings: Mapping[str, str]) -> pl.Series:
    known = {spelling: word for word, others in spellings.items() for spelling in (word, *others.split())}
    choices = ", ".join(spellings)
    mapped = {}
    for spelling, word in word_mapping(job.options.mapping, column).items():
        if folded(word) not in known:
            raise InputError(f"--map: {word!r} is not a {column} ({choices}){did_you_mean(word, spellings)}")
        mapped[spelling.strip().lower()] = known[folded(word)]
    text = rows.text(column)
    distinct = text.drop_nulls().unique()
    meanings = [mapped.get(spelling.lower()) or known.get(folded(spelling)) for spelling in distinct]
    words = pl.Series(meanings, dtype=pl.String)
    unknown = distinct.filter(words.is_null() & ~means_missing(distinct))
    advice = f"is not a known {column}; say which of {choices} it means with --map '{column}:VALUE=WORD'"
    rows.refuse(text.is_in(unknown.implode()), column, advice)
    return text.replace_strict(distinct, words, default=None, return_dtype=pl.String) if distinct.len() else text
