"""The rows of each run, folded into the versions to store. No I/O.

All runs are folded at once: their rows are sorted by run and order, and running totals stand in for a loop.
"""

import polars as pl

from tsbaseline.ingest.times import INSTANT
from tsbaseline.schedule.instants import Instant
from tsbaseline.store.tables import TASK_RUNS

KEY = list(TASK_RUNS.identity)
# A new row's place in the load; NULL for a stored row.
POSITION = "_position"
# Which write stores a version. The last version of every run is in round 0, those before it in -1, -2 and so on.
ROUND = "_round"
MAX_VERSIONS = 32
# After this many bad rows of one run, its other new rows are refused too.
_MAX_REFOLDS = 8
_OUTCOME = 3

_status, _start, _end, _recorded = pl.col("status"), pl.col("started_at"), pl.col("ended_at"), pl.col("recorded_at")
_index = pl.int_range(pl.len())
_is_stored = pl.col(POSITION).is_null()
_first = pl.col("_run").ne_missing(pl.col("_run").shift())
_last = pl.col("_run").ne_missing(pl.col("_run").shift(-1))
_index_of_last = pl.when(_last).then(_index).backward_fill()
_inferred_status = (
    pl.when(_end.is_not_null())
    .then(pl.lit("success"))
    .when(_start.is_not_null())
    .then(pl.lit("running"))
    .otherwise(pl.lit("queued"))
)


def merge(
    new: pl.DataFrame, stored: pl.DataFrame, cleared: pl.DataFrame, evaluated_until: Instant | None
) -> tuple[pl.DataFrame, pl.Series]:
    """The versions to write, and the positions of the rows left out because an end would come before its start.

    `cleared` holds, of the versions that the stored rows replaced, each run's latest cleared one.
    """
    if cleared.is_empty() and (versions := _one_step(new, stored)) is not None:
        return versions, new[POSITION].clear()
    columns = stored.columns
    rows = pl.concat([stored, _since_clears(new, stored, cleared)], how="diagonal")
    # A run goes by the index of its first row, which is the stored one if there is one.
    rows = rows.with_columns(_run=_index).with_columns(pl.col("_run").min().over(KEY))
    if stored.height:
        rows = _with_news(rows, columns)
    alone = pl.col("_run").is_unique() & _status.ne_missing("cleared")
    single = rows.filter(alone, ~_is_stored).with_columns(_status.fill_null(_inferred_status), pl.lit(0).alias(ROUND))
    done = [single.select(*columns, ROUND)]
    rows = rows.filter(~alone)
    clashing = new[POSITION].clear()
    for refolds in range(_MAX_REFOLDS + 1):
        if rows.is_empty():
            break
        versions = _versions(_in_order(rows), columns, evaluated_until)
        clashes = versions.filter(_end < _start).unique("_run", keep="first")
        in_clash = pl.col("_run").is_in(clashes["_run"].implode())
        done.append(_in_rounds(versions.filter(~in_clash)).select(*columns, ROUND))
        rows = rows.filter(in_clash)
        blamed = clashes["_blamed"] if refolds < _MAX_REFOLDS else rows[POSITION]
        clashing = pl.concat([clashing, blamed.drop_nulls()])
        rows = rows.filter(_is_stored | ~pl.col(POSITION).is_in(clashing.implode()))
    return pl.concat(done, how="vertical_relaxed"), clashing


def _rank(status: pl.Expr) -> pl.Expr:
    return pl.when(status == "queued").then(0).when(status == "running").then(1).otherwise(_OUTCOME)


# A row never undoes one of a higher rank. Success inferred from an end ranks below a stated outcome.
_row_rank = (
    pl.when(_status.is_null() & _end.is_not_null())
    .then(_OUTCOME - 1)
    .otherwise(_rank(_status.fill_null(_inferred_status)))
)


def _one_step(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame | None:
    """The versions, if each run has one new row that comes last and nothing is cleared. Live rows are mostly so."""
    if any((rows["status"] == "cleared").any() for rows in (new, stored)):
        return None
    if new.height > 1 and new[KEY].is_duplicated().any():
        return None
    status, first_round = _status.fill_null(_inferred_status), pl.lit(0).alias(ROUND)
    if stored.is_empty():
        return new[stored.columns].with_columns(status, first_round)
    if new["recorded_at"].count():
        return None
    old = {name: pl.col(f"_old {name}") for name in stored.columns if name not in KEY}
    given = {name: pl.coalesce(name, old[name]) for name in old if new[name].count()}
    given["status"] = (
        pl.when(old["status"].is_null() | (_row_rank >= _rank(old["status"]))).then(status).otherwise(old["status"])
    )
    changes = pl.any_horizontal(value.ne_missing(old[name]) for name, value in given.items())
    before = stored.lazy().rename({name: f"_old {name}" for name in old})
    rows = new.lazy().join(before, KEY, "left", nulls_equal=True, maintain_order="left").filter(changes)
    values = [(old | given).get(name, pl.col(name)).alias(name) for name in stored.columns]
    versions = rows.select(*values, first_round).collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())
    return None if (versions["ended_at"] < versions["started_at"]).any() else versions


def _with_news(rows: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """Leave out the runs whose new rows only repeat the stored one, as most do when a file is loaded again."""
    values = [_status.fill_null(_inferred_status), *(pl.col(name) for name in columns if name not in (*KEY, "status"))]
    repeats = pl.all_horizontal(value.is_null() | value.eq_missing(value.gather("_run")) for value in values)
    news = rows.filter(~(repeats & _is_stored.gather("_run")))["_run"]
    return rows.filter(pl.col("_run").is_in(news.implode()))


def _since_clears(new: pl.DataFrame, stored: pl.DataFrame, cleared: pl.DataFrame) -> pl.DataFrame:
    """Leave out echoes: rows that tell again what happened before a run was cleared, and would undo its rerun."""
    is_clear = _status.eq_missing("cleared")
    clears = pl.concat([cleared, stored.filter(is_clear)]).unique(KEY, keep="last")
    if clears.is_empty():
        return new
    last_time, old_last_time, start_now = pl.max_horizontal(_start, _end), pl.col("_old"), pl.col("_start_now")
    rows = new
    for known in (
        clears.select(*KEY, _cleared_at=_recorded, _old_start=_start, _old=last_time),
        cleared.select(*KEY, _closed_at=_recorded),
        stored.select(*KEY, _start_now=_start, _cleared_now=is_clear),
    ):
        rows = rows.join(known, KEY, "left", nulls_equal=True, maintain_order="left")
    # A clear's stamp may lie after the rerun was recorded.
    of_rerun = ((_start > old_last_time) | ((start_now > old_last_time) & (_end > start_now))).fill_null(False)
    is_old = last_time <= old_last_time
    # A row without times is placed by its neighbours.
    next_start = _start.backward_fill().shift(-1).over(KEY)
    before_known_rerun = (next_start <= start_now) & (next_start > pl.col("_old_start")).fill_null(True)
    old_clear = before_known_rerun | (is_old.forward_fill().over(KEY) & ~pl.col("_cleared_now"))
    rows = rows.with_columns(_echo=_recorded.is_null() & pl.when(is_clear).then(old_clear).otherwise(is_old))
    by_order = pl.col(POSITION) <= pl.when("_echo").then(POSITION).max().over(KEY)
    echo = pl.when(_recorded.is_null()).then(by_order).otherwise((_recorded < pl.col("_closed_at")) & ~of_rerun)
    recorded = pl.when(of_rerun & (_recorded < pl.col("_cleared_at"))).then("_cleared_at").otherwise(_recorded)
    return rows.filter(~echo.fill_null(False)).with_columns(recorded_at=recorded).select(new.columns)


def _latest(value: pl.Expr, restart: pl.Expr = _first) -> pl.Expr:
    """The last value that is not NULL, looking back as far as the last `restart`."""
    return value.gather(pl.when(value.is_not_null() | restart).then(_index).forward_fill())


def _before(value: pl.Expr) -> pl.Expr:
    return pl.when(~_first).then(value.shift())


def _in_order(rows: pl.DataFrame) -> pl.DataFrame:
    """By `recorded_at`; a row without one comes after all that were loaded before it."""
    order = _recorded
    if 0 < rows["recorded_at"].count() < rows.height:
        order = _recorded.fill_null(_recorded.cum_max().forward_fill().over("_run"))
    return rows.sort("_run", order, POSITION)


def _folded(rows: pl.DataFrame, columns: list[str], evaluated_until: Instant | None) -> pl.DataFrame:
    """Each row becomes the state of its run after that row."""
    is_clear = _status.eq_missing("cleared")
    status = _status.fill_null(_inferred_status)
    old_start = _before(_latest(_start))
    rows = rows.with_columns(_rank=_row_rank, _fresh=(_start > old_start).fill_null(_start.is_not_null()) & ~is_clear)
    rows = rows.with_columns(_stirs=~is_clear & (pl.col("_fresh") | (pl.col("_rank") == _OUTCOME)))
    was_cleared = _before(_latest(pl.when(is_clear | pl.col("_stirs")).then(is_clear))).fill_null(False)
    rows = rows.with_columns(_wakes=was_cleared & pl.col("_stirs"), _clears=is_clear & ~was_cleared)
    standing = (_first | pl.col("_wakes")).cum_sum().cast(pl.Int64) * (_OUTCOME + 1) + pl.col("_rank")
    rows = rows.with_columns(
        *(_latest(pl.col(column)) for column in columns if column not in (*KEY, "status", "ended_at", "recorded_at")),
        status=_latest(pl.when(standing == standing.cum_max()).then(status)),
        ended_at=_latest(_end, _first | (pl.col("_wakes") & pl.col("_fresh"))),
        _own_end=_end,
        _stated=_latest(_recorded),
        _blamed=_latest(pl.when(_start.is_not_null() | _end.is_not_null()).then(POSITION)),
    )
    known = pl.max_horizontal(_before(_end), _start, "_stated", pl.lit(evaluated_until, pl.Int64).cast(INSTANT))
    own_end = pl.col("_own_end")
    ends_later = (own_end > _before(_end)).fill_null(own_end.is_not_null())
    stamp = pl.when(ends_later).then(own_end).otherwise(known + pl.duration(microseconds=1))
    recorded = _recorded.fill_null(pl.when(pl.col("_clears") & ~_is_stored).then(stamp))
    if rows["_clears"].any():
        return rows.with_columns(recorded_at=recorded).with_columns(_recorded.cum_max().forward_fill().over("_run"))
    return rows.with_columns(recorded_at="_stated")


def _versions(rows: pl.DataFrame, columns: list[str], evaluated_until: Instant | None) -> pl.DataFrame:
    """The states worth storing: from the stored row on, each clear and the last at each `recorded_at`."""
    states = _folded(rows, columns, evaluated_until)
    here = pl.when(_is_stored).then(_index)
    # For each row, where its run's stored row is, if it has one.
    stored_at = pl.coalesce(_latest(here), _latest(here.reverse(), _last.reverse()).reverse())
    stored = rows.select(pl.col(columns).gather(stored_at), _at=stored_at)
    values = [column for column in columns if column not in (*KEY, "recorded_at")]
    as_stored = pl.all_horizontal(states[column].eq_missing(stored[column]) for column in values)
    # A stamp alone is no change: it would move on with every load.
    as_stored &= stored["_at"].is_not_null() & states["_stated"].eq_missing(stored["recorded_at"])
    states = states.with_columns(_as_stored=as_stored, _too_early=(_index < stored["_at"]).fill_null(False))
    unchanged = pl.col("_as_stored").gather(_index_of_last)
    is_version = _last | _recorded.ne_missing(_recorded.shift(-1)) | pl.col("_clears")
    return states.filter(is_version, ~unchanged, ~pl.col("_too_early"), ~pl.col("_as_stored"))


def _in_rounds(versions: pl.DataFrame) -> pl.DataFrame:
    versions = versions.with_columns((_index - _index_of_last).alias(ROUND))
    if versions.filter(pl.col(ROUND) <= -MAX_VERSIONS).is_empty():
        return versions
    # Keep the last version, then the latest changes of status, then the latest of the rest.
    weight = pl.struct(turns=_last | _status.ne_missing(_before(_status)), index=_index)
    kept = pl.col("_weight").rank("ordinal", descending=True).over("_run") <= MAX_VERSIONS
    return _in_rounds(versions.with_columns(_weight=weight).filter(kept))
