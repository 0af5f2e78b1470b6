"""Tables that are kept in memory between calls, and written a task at a time."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from tsbaseline.store import Store, Table
from tsbaseline.store.sqltext import identifier
from tsbaseline.store.tables import TEXT, TIME


def read_rows(store: Store, table: Table, *more: str) -> list[tuple[Any, ...]]:
    """All rows, with the table's columns in order and times as instants."""
    if not store.last_seq(table.name):
        return []
    columns = [*table.columns, *more]
    chosen = (f"epoch_us({identifier(c)})" if table.columns.get(c) == TIME else identifier(c) for c in columns)
    return store.db.execute(f"SELECT {', '.join(chosen)} FROM {store.scan(table.name, columns=columns)}").fetchall()


def replace_rows(
    store: Store, table: Table, rows: Sequence[tuple[Any, ...]], by: Sequence[str], keys: Collection[tuple[Any, ...]]
) -> None:
    """Put `rows` in the place of those whose columns `by` are one of `keys`."""
    replaced = _frame(table, by, list(keys)).rename(lambda column: f"_key_{column}")
    matches = " AND ".join(f"_key_{column} IS NOT DISTINCT FROM {identifier(column)}" for column in by)
    with store.lent(_frame(table, list(table.columns), rows)) as new, store.lent(replaced) as old:
        store.write(table.name, f"FROM {new}", replacing=f"EXISTS (SELECT 1 FROM {old} WHERE {matches})")


def _frame(table: Table, columns: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> pl.DataFrame:
    schema = {column: pl.String if table.columns[column] == TEXT else pl.Int64 for column in columns}
    frame = pl.DataFrame(rows, schema, orient="row")
    return frame.cast({column: pl.Datetime("us", "UTC") for column in columns if table.columns[column] == TIME})
