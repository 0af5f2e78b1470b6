"""The inputs of baselines, taken out of one store and put into another."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store, Table
from tsbaseline.store.protocol import LAST_SEQ
from tsbaseline.store.slices import Rows
from tsbaseline.store.snapshots import held_still
from tsbaseline.store.sqltext import identifier
from tsbaseline.store.tables import BASELINE_INSTANCES, DATASETS, DEPENDENCIES, EXTENSIONS, TASK_RUNS, TEXT

_ROWS_AT_ONCE = 500_000


@dataclass(frozen=True)
class StoredTable:
    """Each part says whether its rows are replaced ones."""

    definition: dict[str, Any]
    last_seq: int
    parts: list[tuple[bool, pl.DataFrame]]


@dataclass(frozen=True)
class History:
    """`graphs` are the earlier writes to `dependencies`, each with the last time that a plan was made by it."""

    tables: list[StoredTable]
    graphs: list[tuple[int, Instant]]


def read_history(store: Store) -> History:
    with held_still(store):
        instances = store.scan(BASELINE_INSTANCES.name, columns=["planned_at", "_graph_seq"])
        graphs = store.db.execute(
            f"""SELECT _graph_seq, epoch_us(max(planned_at)) FROM {instances}
            WHERE _graph_seq BETWEEN 1 AND {store.last_seq(DEPENDENCIES.name) - 1} GROUP BY 1 ORDER BY 1"""
        ).fetchall()
        return History([_read(store, table) for table in (TASK_RUNS, DEPENDENCIES, DATASETS, EXTENSIONS)], graphs)


def _read(store: Store, built_in: Table) -> StoredTable:
    table, parts = store.tables[built_in.name], []
    for removed in (False, True):
        rows = Rows(store, table, removed=removed)
        # A frame would not hold every type of a user's own columns exactly.
        own = table.columns.keys() - built_in.columns.keys()
        columns = ", ".join(
            f"{identifier(name)}::{TEXT if name in own else kind} AS {identifier(name)}"
            for name, kind in rows.columns.items()
        )
        for part in rows.slices(_ROWS_AT_ONCE):
            with rows.read(part) as relation:
                parts.append((removed, store.frame(f"SELECT {columns} FROM {relation}")))
    return StoredTable(asdict(table), store.last_seq(table.name), parts)


def restore(history: History, scratch: Store) -> None:
    with scratch.atomic():
        for stored in history.tables:
            table = scratch.define(Table.from_json(stored.definition))
            for removed, frame in stored.parts:
                with scratch.lent(frame) as lent:
                    scratch.backend.restore(table, lent, removed=removed, after=0)
            scratch.set_marks({LAST_SEQ + table.name: stored.last_seq})
