"""Store what was fetched: the edges, the runs, and last how far the site has been read."""

from dataclasses import asdict

import polars as pl

from tsbaseline.config.settings import Settings
from tsbaseline.ingest import ingest
from tsbaseline.ingest.merging import KEY
from tsbaseline.ingest.times import INSTANT, span_of
from tsbaseline.integrations.airflow.records import AirflowImport, Fetched, Position
from tsbaseline.integrations.edges import update_edges
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store
from tsbaseline.store.tables import TASK_RUNS

_MARK = "airflow:"
_STATE = ["status", "queued_at", "started_at", "ended_at"]
_NODE = ["task", "business_time", "run_id"]


def position(store: Store, url: str) -> Position:
    return Position(**(store.mark(_MARK + url) or {}))


def store_fetched(store: Store, settings: Settings, fetched: Fetched, now: Instant) -> AirflowImport:
    url, notes, changed = fetched.url, list(fetched.notes), 0
    with store.atomic():
        edges = update_edges(store, settings, f"airflow:{url}", fetched.upstreams, now, notes.append)
        edges += update_edges(store, settings, f"airflow-assets:{url}", fetched.producers, now, notes.append)
        if fetched.runs.height:
            runs = _beside_stored(_one_row_each(fetched.runs), _stored(store, fetched.runs), fetched.began)
            changed = ingest(store, settings, runs).changed
        store.set_marks({_MARK + url: asdict(fetched.position)})
    return AirflowImport(url, fetched.version, fetched.runs.height, changed, edges, notes)


def _one_row_each(runs: pl.DataFrame) -> pl.DataFrame:
    """A loop's iterations share their key. They are one run, from the first start to the last one's outcome."""
    if not runs[KEY].is_duplicated().any():
        return runs
    in_order = runs.sort("started_at", nulls_last=True)
    return in_order.with_columns(pl.col("queued_at", "started_at").min().over(KEY)).unique(KEY, keep="last")


def _stored(store: Store, runs: pl.DataFrame) -> pl.DataFrame:
    columns = [*KEY, *_STATE]
    rows = store.scan(TASK_RUNS.name, span_of(runs, TASK_RUNS.time), columns=columns)
    with store.lent(runs[_NODE].unique()) as nodes:
        stored = store.frame(f"SELECT {', '.join(columns)} FROM {rows} SEMI JOIN {nodes} USING ({', '.join(_NODE)})")
    return stored.cast({name: runs.schema[name] for name in columns})


def _beside_stored(runs: pl.DataFrame, stored: pl.DataFrame, began: Instant) -> pl.DataFrame:
    """The API shows only how things stand. Stored rows, from polls and live events, show the way there."""
    status, start, end = pl.col("status"), pl.col("started_at"), pl.col("ended_at")
    old_status, old_queued, old_start, old_end = (pl.col(f"{name}_old") for name in _STATE)
    both = runs.join(stored, KEY, "left", nulls_equal=True, suffix="_old", maintain_order="left")
    # A live event can overtake the page, which must then not clear what has since been rerun.
    overtaken = pl.max_horizontal(old_queued, old_start, old_end) >= pl.lit(began, pl.Int64).cast(INSTANT)
    both = both.filter(~((status == "cleared") & overtaken).fill_null(False))
    is_rerun = ((pl.coalesce(start, "queued_at") > old_end) | (old_status == "cleared")).fill_null(False)
    # Each poke of a sensor, and each return from a deferral, can move Airflow's start.
    earliest = pl.when(is_rerun | start.is_null()).then(start).otherwise(pl.min_horizontal(start, old_start))
    both = both.with_columns(started_at=pl.when(start.is_null() & (old_start > end)).then(end).otherwise(earliest))
    both = both.with_columns(queued_at=pl.when((pl.col("queued_at") <= start).fill_null(True)).then("queued_at"))
    # Cleared and under way again between two imports, with the same attempt: as DAG runs and skipped tasks are.
    missed_clears = both.filter(is_rerun, status.is_in(["queued", "running"]), old_status != "cleared")
    # Before it expands, a mapped task has one row without a shard, which Airflow then turns into the first.
    expanded = runs.filter(pl.col("shard").is_not_null()).unique(_NODE).select(*_NODE, "kind")
    placeholders = stored.filter(pl.col("shard").is_null(), ~status.is_in(["success", "skipped"])).join(expanded, _NODE)
    parts = [
        missed_clears.select(*KEY, "kind", status=pl.lit("cleared")),
        both.select(runs.columns),
        placeholders.select(*KEY, "kind", status=pl.lit("skipped")),
    ]
    return pl.concat(parts, how="diagonal")
