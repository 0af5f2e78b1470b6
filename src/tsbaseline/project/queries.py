"""A user's query, with its columns converted inside DuckDB and its rows fetched in batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection
from duckdb.sqltypes import DuckDBPyType

from tsbaseline.errors import QueryError
from tsbaseline.store import Store
from tsbaseline.store.sqltext import identifier

_ARROW_BATCH_ROWS = 250_000


class UserQuery:
    """`columns` maps the result's names to their types. A repeated name gets a suffix: `a`, `a_1`."""

    def __init__(self, store: Store, sql: str) -> None:
        self._store, self._subquery = store, f"({_without_semicolons(sql)}\n)"
        try:
            with self._executed(f"FROM {self._subquery} LIMIT 0") as result:
                self.columns: dict[str, DuckDBPyType] = {name: kind for name, kind, *_ in result.description}
        except QueryError:
            # The query alone gives the error in the user's own text.
            with self._executed(sql):
                raise

    @contextmanager
    def selecting(self, expressions: str) -> Iterator[DuckDBPyConnection]:
        with self._executed(f"SELECT {expressions} FROM {self._subquery}") as result:
            yield result

    @contextmanager
    def as_arrow(self) -> Iterator[Any]:
        """A record batch reader. Intervals become durations, since polars and Parquet take no others."""
        import pyarrow as pa

        intervals = {name for name, kind in self.columns.items() if kind.id == "interval"}
        expressions = (
            f"epoch_us({identifier(name)}) AS {identifier(name)}" if name in intervals else identifier(name)
            for name in self.columns
        )
        with self.selecting(", ".join(expressions)) as result:
            reader = result.to_arrow_reader(_ARROW_BATCH_ROWS)
            fields = [each.with_type(pa.duration("us")) if each.name in intervals else each for each in reader.schema]
            schema = pa.schema(fields)
            yield pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in _batches(reader)))

    @contextmanager
    def _executed(self, sql: str) -> Iterator[DuckDBPyConnection]:
        with self._store.query(sql) as result:
            try:
                yield result
            finally:
                # DuckDB takes no further statement while rows are left unfetched.
                result.abort()


def _batches(reader: Any) -> Iterator[Any]:
    try:
        yield from reader
    except OSError as error:
        # This is how Arrow passes on an error that the query meets after its first rows.
        raise QueryError(str(error)) from None


def _without_semicolons(sql: str) -> str:
    text = sql.encode(errors="replace")
    for position, kind in reversed(duckdb.tokenize(text.decode())):
        if text[position : position + 1] == b";":
            text = text[:position]
        elif kind != duckdb.token_type.comment:
            break
    return text.decode()
