"""Rows of `dependencies`: whole lists of upstreams, each replacing the stored one of its task and time."""

from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from tsbaseline.ingest.cycles import refuse_cycles
from tsbaseline.ingest.frames import Note, counted, shown
from tsbaseline.ingest.headers import Layout
from tsbaseline.ingest.job import Job
from tsbaseline.ingest.rows import Rows, means_missing
from tsbaseline.ingest.times import INSTANT, read_times
from tsbaseline.schedule.durations import Duration
from tsbaseline.store import Store
from tsbaseline.store.tables import DEPENDENCIES

_HEADERS = {
    "task": "downstream downstream_task downstream_task_id task_id task_name job job_name child model node target to",
    "upstream": "upstream_task upstream_task_id upstream_id upstream_job upstreams upstream_task_ids depends_on "
    "dependency dependencies parent predecessor needs requires source from",
    "offset": "",
    "ts": "valid_from effective_from since timestamp",
}
_COLUMNS = list(DEPENDENCIES.columns)
_LIST = ["task", "ts"]
_LONE_CELL = "stands alone on its line; remove it, or add an empty cell if it is a task without upstreams"


def load_dependencies(job: Job) -> int:
    read = read_dependencies(job)
    for rows, _ in read:
        job.rejects.collect(rows)
    if not read:
        return 0
    new = pl.concat(rows.good(edges).explode("upstream", empty_as_null=True) for rows, edges in read)
    stored = _stored(job.store)
    if job.rejects.count:
        # A list that lost a bad row is not whole, so it only adds to the stored one.
        bad = pl.concat(edges.filter(rows.bad()) for rows, edges in read)
        new = pl.concat([new, stored.join(new.join(bad, "task", "semi"), _LIST, "semi", nulls_equal=True)])
    added, dropped = _replace(job.store, new, stored, job.rejects.close)
    _note_dropped(dropped, job.note)
    _note_unconnected(added, pl.concat([new, stored]), stored, job.note)
    return max(added.height, dropped.height)


def read_dependencies(job: Job) -> list[tuple[Rows, pl.DataFrame]]:
    layout = Layout(_HEADERS, [("task",), ("upstream",)], job.options.mapping, stored=["dag_id"])
    for source in job.sources:
        # A footer would become a task, and a line that was cut short would empty its task's list.
        source.lone_cell_fault = _LONE_CELL
    return job.read_all(layout, partial(_normalised, job))


def replace_lists(store: Store, rows: pl.DataFrame, sender: str, notes: Sequence[Note]) -> pl.Series:
    """Of each list, the last sender's counts. Returns a sender, which is an index of `notes`, for each changed edge."""
    rows = rows.filter(pl.col(sender) == pl.col(sender).max().over(_LIST))
    added, dropped = _replace(
        store, rows[_COLUMNS].explode("upstream", empty_as_null=True), _stored(store), lambda: None
    )
    senders = rows[[*_LIST, sender]].unique()
    added, dropped = (edges.join(senders, _LIST, nulls_equal=True) for edges in (added, dropped))
    for (index,), edges in dropped.group_by(sender):
        _note_dropped(edges, notes[index])
    # An edge that took the place of another is one change.
    numbered = (edges.select(sender, _nth=pl.int_range(pl.len()).over(sender)) for edges in (added, dropped))
    return pl.concat(numbered).unique()[sender]


def _stored(store: Store) -> pl.DataFrame:
    return store.frame(f"FROM {store.scan(DEPENDENCIES.name, columns=_COLUMNS)}").cast({"ts": INSTANT})


def _replace(
    store: Store, new: pl.DataFrame, stored: pl.DataFrame, before_writing: Callable[[], None]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the edges added and those dropped."""
    has_upstream = pl.col("upstream").is_not_null()
    new = new.with_columns(offset=pl.when(has_upstream).then("offset")).unique(maintain_order=True)
    new = new.filter(has_upstream | ~has_upstream.any().over(_LIST))

    added = _without(new, stored, _COLUMNS)
    dropped = _without(stored.join(new, _LIST, "semi", nulls_equal=True), new, _COLUMNS)
    changed = pl.concat([added, dropped]).select(_LIST).unique()
    written = new.join(changed, _LIST, "semi", nulls_equal=True, maintain_order="left")
    if changed.height:
        refuse_cycles(pl.concat([_without(stored, changed, _LIST), written]))
    before_writing()
    if changed.is_empty():
        return added, dropped
    with store.lent(written) as edges, store.lent(changed.rename({"task": "_task", "ts": "_ts"})) as lists:
        replacing = f"EXISTS (SELECT 1 FROM {lists} WHERE _task = task AND _ts IS NOT DISTINCT FROM ts)"
        store.write(DEPENDENCIES.name, f"FROM {edges}", replacing=replacing)
    return added, dropped


def _note_dropped(dropped: pl.DataFrame, note: Note) -> None:
    if lost := dropped.drop_nulls("upstream").sort(_COLUMNS).rows():
        note(
            f"The new lists dropped {counted(len(lost), 'stored edge')}, "
            f"such as {shown(lost[0][0])} on {shown(lost[0][1])}."
        )


def _note_unconnected(added: pl.DataFrame, edges: pl.DataFrame, stored: pl.DataFrame, note: Note) -> None:
    """A spreadsheet's footer looks just like a task without upstreams."""
    alone = _without(added.filter(pl.col("upstream").is_null()), stored, ["task"])
    if alone.height:
        edges = edges.drop_nulls("upstream")
        alone = _without(alone, pl.concat([edges.select("task"), edges.select(task="upstream")]), ["task"])
    if names := alone["task"].unique().sort().to_list():
        note(f"No edge leads to or from {counted(len(names), 'new task')}, such as {shown(names[0])}.")


def _without(rows: pl.DataFrame, others: pl.DataFrame, on: list[str]) -> pl.DataFrame:
    return rows.join(others, on, "anti", nulls_equal=True)


def _normalised(job: Job, rows: Rows) -> pl.DataFrame:
    """Each row has a list of upstreams, since JSON and Parquet can give several at once."""
    task = job.task_names(rows, "task")
    rows.require("task", task)
    if others := rows.others([*_COLUMNS, "dag_id"]):
        rows.note(f"{rows.source}: dependencies has no place for {', '.join(map(shown, others))}; left out.")
    upstream = rows["upstream"]
    if upstream.dtype == pl.List:
        upstream = upstream.cast(pl.List(pl.String))
    else:
        text = pl.lit(rows.text("upstream"))
        is_list = text.str.contains(r'^\[\s*("([^"\\\p{Cc}]|\\["\\/])*"(\s*,\s*"([^"\\\p{Cc}]|\\["\\/])*")*)?\s*\]$')
        listed = pl.when(is_list).then(text).str.json_decode(pl.List(pl.String))
        upstream = pl.select(pl.when(is_list).then(listed).otherwise(pl.concat_list(text))).to_series()
    if job.names_need_dag(rows):
        upstream = _in_dag(upstream, rows.text("dag_id"))
    return pl.DataFrame(
        {"task": task, "upstream": upstream, "offset": _offsets(rows), "ts": read_times(rows, "ts").instant}
    )


def _in_dag(upstreams: pl.Series, dag: pl.Series) -> pl.Series:
    edges = pl.select(name=upstreams, prefix=(dag + ".").fill_null("")).with_row_index()
    edges = edges.explode("name", empty_as_null=True)
    return edges.group_by("index", maintain_order=True).agg(name=pl.col("prefix") + pl.col("name"))["name"]


def _offsets(rows: Rows) -> pl.Series:
    text = rows.text("offset")
    distinct = text.unique()
    offsets, faults = {}, {}
    for spelling in distinct.filter(~means_missing(distinct)):
        try:
            offset = Duration.parse(spelling.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            faults[spelling] = "is not an offset; write a number and one of s m h d w mo y, as '-1d'"
            continue
        if offset.about > 0:
            faults[spelling] = f"points at a later period; an earlier one is written '-{offset}'"
        elif offset:
            offsets[spelling] = str(offset)
    reasons = text.replace_strict(faults, default=None, return_dtype=pl.String)
    rows.refuse(reasons.is_not_null(), "offset", reasons)
    return text.replace_strict(offsets, default=None, return_dtype=pl.String)
