"""Rows of `task_runs`: brought into the stored form, merged, and written."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from tsbaseline.errors import InputError, did_you_mean
from tsbaseline.ingest.columns import ColumnTypes
from tsbaseline.ingest.headers import Layout, folded, word_mapping
from tsbaseline.ingest.job import Job
from tsbaseline.ingest.merging import POSITION, ROUND
from tsbaseline.ingest.number_spellings import read_counts
from tsbaseline.ingest.rows import Rows, blanked, filled, means_missing, or_else
from tsbaseline.ingest.run_spellings import HEADERS, KINDS, STATUSES
from tsbaseline.ingest.stored_runs import merged, write_versions
from tsbaseline.ingest.times import midnight, read_times
from tsbaseline.store.tables import TASK_RUNS

# Airflow's run ids, such as scheduled__2026-03-01T00:00:00+00:00.
_RUN_ID = r"^(scheduled|manual|backfill|dataset_triggered|asset_triggered)__([0-9]{4}-[0-9T:.+-]+Z?)"


def load_runs(job: Job) -> int:
    read, types = read_runs(job)
    if not read:
        return 0
    good = [rows.good(runs.with_columns(_source=source, _row=rows.numbers)) for source, (rows, runs) in enumerate(read)]
    new = pl.concat(good, how="diagonal_relaxed").with_row_index(POSITION)
    versions, clashing, stored = merged(job.store, new, types)
    for source, (rows, _) in enumerate(read):
        refuse_clashes(rows, new.filter(pl.col(POSITION).is_in(clashing.implode()), _source=source)["_row"])
        job.rejects.collect(rows)
    job.rejects.close()
    types.define(TASK_RUNS, job.note)
    write_versions(job.store, versions, stored)
    return int((versions[ROUND] == 0).sum())


def read_runs(job: Job) -> tuple[list[tuple[Rows, pl.DataFrame]], ColumnTypes]:
    required = [("task", "dag_id"), ("business_time", "business_date", "run_id")]
    stored_columns = job.store.tables[TASK_RUNS.name].columns
    headers = HEADERS | {"dag_id": "", "max_tries": ""}
    layout = Layout(headers, required, job.options.mapping, stored=stored_columns, worded=("status", "kind"))
    types = ColumnTypes(job.store, TASK_RUNS.name, job.options.text_columns)
    return job.read_all(layout, partial(_normalised, job, types), types), types


def refuse_clashes(rows: Rows, numbers: pl.Series) -> None:
    where = rows.numbers.is_in(numbers.implode())
    advice = "in another row of the same run; a rerun needs its own attempt, or a 'cleared' row before it"
    rows.refuse(where & rows["started_at"].is_not_null(), "started_at", f"is after the end given {advice}")
    rows.refuse(where, "ended_at", f"is before the start given {advice}")


def _normalised(job: Job, types: ColumnTypes, rows: Rows) -> pl.DataFrame:
    """Status stays NULL where the row has none: merging infers it, so that it cannot undo a stated one."""
    column = "task" if "task" in rows else "dag_id"
    task = job.task_names(rows, column)
    rows.require(column, task)
    run_id = rows.text("run_id")
    kind = _words(job, rows, "kind", KINDS)
    time_in_run_id = filled(None, len(rows), pl.String)
    if run_id.count():
        kind_in_run_id, time_in_run_id = run_id.str.extract_groups(_RUN_ID).struct.unnest()
        kind = or_else(kind, kind_in_run_id.str.replace(".+_triggered", "scheduled"))
    kind = or_else(kind, "scheduled")
    business_time, business_date = _business_time(job, rows, time_in_run_id)
    started, ended = read_times(rows, "started_at"), read_times(rows, "ended_at")
    ended_at = ended.instant
    if (too_early := ended_at < started.instant).any():
        # 02:50 to 02:10 on the night the clocks go back took twenty minutes.
        ended_at = blanked(ended.second, ~too_early.fill_null(False)).fill_null(ended_at)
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
    attempt = or_else(read_counts(rows, "attempt"), 1)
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
        "run_id": or_else(run_id, kind),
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
        instant = or_else(midnight(date, job.settings.timezone), instant)
    if column != "run_id" and instant.has_nulls() and in_run_id.count():
        instant = instant.fill_null(read_times(rows, "run_id", blanked(in_run_id, instant.is_not_null())).instant)
    if instant.has_nulls():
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
    if not text.count():
        return text
    distinct = (text.drop_nulls() if text.has_nulls() else text).unique()
    meanings = [mapped.get(spelling.lower()) or known.get(folded(spelling)) for spelling in distinct]
    if meanings == distinct.to_list():
        return text
    words = pl.Series(meanings, dtype=pl.String)
    if words.has_nulls():
        unknown = distinct.filter(words.is_null() & ~means_missing(distinct))
        advice = f"is not a known {column}; say which of {choices} it means with --map '{column}:VALUE=WORD'"
        rows.refuse(text.is_in(unknown.implode()), column, advice)
    return text.replace_strict(distinct, words, default=None, return_dtype=pl.String)
