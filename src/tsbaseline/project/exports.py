"""A query's result as pieces of CSV, JSON or Parquet, or as the cells of a table. DuckDB makes the text."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tsbaseline.errors import InputError
from tsbaseline.project.queries import UserQuery, csv_pieces, is_number, json_pieces, typed_columns, user_query
from tsbaseline.store import Store


def exported(store: Store, query: str, format: str, *, native: bool) -> Iterator[Any]:
    writers = {"table": _table, "csv": csv_pieces, "json": json_pieces, "parquet": _parquet}
    if format not in writers:
        raise InputError(f"there is no format {format!r}; there are: {', '.join(writers)}")
    with _rows_of(store, query, native=native) as rows:
        yield from writers[format](rows)


@contextmanager
def _rows_of(store: Store, query: str, *, native: bool) -> Iterator[UserQuery]:
    if native:
        from tsbaseline.store.tdengine.native import native_query

        with store.lent(native_query(store, query)) as name, ExitStack() as cleanup:
            rows = store.db.sql(f"FROM {name}")
            yield UserQuery(store.db, f"FROM {name}", dict(zip(rows.columns, rows.types, strict=True)), cleanup)
    else:
        with user_query(store, query) as result:
            yield result


def _table(rows: UserQuery) -> Iterator[Any]:
    """First whether each column holds numbers, by name; then batches, each a list of columns of text."""
    yield {name: is_number(kind) for name, kind in rows.columns.items()}
    for batch in rows.batches(", ".join(f"coalesce({name}::VARCHAR, 'NULL')" for name, _ in typed_columns(rows))):
        yield list(zip(*batch, strict=True))


def _parquet(rows: UserQuery) -> Iterator[bytes]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    batches, written = rows.arrow_reader(), io.BytesIO()
    try:
        # The writer counts its bytes itself, so they can be taken away as it goes.
        with ParquetWriter(written, batches.schema, compression="zstd") as writer:
            for batch in batches:
                writer.write_batch(batch)
                yield written.getvalue()
                written.seek(0)
                written.truncate()
    except pa.ArrowException as error:
        raise InputError(f"Parquet cannot hold this result: {error}") from None
    yield written.getvalue()
