"""A user's query, with its columns converted inside DuckDB and its rows fetched in batches."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection
from duckdb.sqltypes import DuckDBPyType

from tsbaseline.errors import QueryError
from tsbaseline.store import Store
from tsbaseline.store.sqltext import identifier

_BATCH_ROWS = 20_000
_ARROW_BATCH_ROWS = 250_000


@dataclass(frozen=True)
class UserQuery:
    """`columns` maps the result's names to their types. A repeated name gets a suffix: `a`, `a_1`."""

    db: DuckDBPyConnection
    source: str
    columns: dict[str, DuckDBPyType]

    def batches(self, expressions: str) -> Iterator[list[Any]]:
        # Only `execute` streams rows; a relation first keeps them all.
        self.db.execute(f"SELECT {expressions} {self.source}")
        while batch := self.db.fetchmany(_BATCH_ROWS):
            yield batch

    def arrow_reader(self) -> Any:
        """Intervals become durations, since polars and Parquet take no others."""
        import pyarrow as pa

        intervals = {name for name, kind in self.columns.items() if kind.id == "interval"}
        columns = ", ".join(
            f"epoch_us({identifier(name)}) AS {identifier(name)}" if name in intervals else identifier(name)
            for name in self.columns
        )
        reader = self.db.sql(f"SELECT {columns} {self.source}").to_arrow_reader(_ARROW_BATCH_ROWS)
        duration = pa.duration("us")
        schema = pa.schema(each.with_type(duration) if each.name in intervals else each for each in reader.schema)

        def batches() -> Iterator[Any]:
            try:
                yield from (batch.cast(schema) for batch in reader)
            except (OSError, pa.ArrowException) as error:
                # This is how Arrow passes on an error that the query meets after its first rows.
                raise QueryError(str(error)) from None

        return pa.RecordBatchReader.from_batches(schema, batches())


@contextmanager
def user_query(store: Store, sql: str) -> Iterator[UserQuery]:
    """Valid inside the block, which is a read-only transaction."""
    source = f"FROM ({_without_semicolons(sql)}\n)"
    with ExitStack() as stack:
        try:
            db = stack.enter_context(store.query(f"{source} LIMIT 0", to_read=source))
        except QueryError:
            # The query alone gives the error in the user's own text.
            with store.query(sql) as result:
                result.abort()
            raise
        # DuckDB takes no further statement, not even the rollback, while rows are left unfetched.
        stack.callback(db.abort)
        columns = {name: kind for name, kind, *_ in db.description}
        db.fetchall()
        yield UserQuery(db, source, columns)


def _without_semicolons(sql: str) -> str:
    text = sql.encode(errors="replace")
    for position, kind in reversed(duckdb.tokenize(text.decode())):
        if text[position : position + 1] == b";":
            text = text[:position]
        elif kind != duckdb.token_type.comment:
            break
    return text.decode()
