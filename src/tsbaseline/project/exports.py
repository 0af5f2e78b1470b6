"""A query's result as pieces of CSV, JSON or Parquet, or as the cells of a table. DuckDB makes the text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from duckdb.sqltypes import DuckDBPyType

from tsbaseline.errors import InputError
from tsbaseline.project.queries import UserQuery, user_query
from tsbaseline.store import Store
from tsbaseline.store.sqltext import identifier, literal

_NUMBERS = ("int", "integer", "float", "double", "decimal", "bignum")
_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_PLAIN_NUMBER = r"[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?"


def exported(store: Store, query: str, format: str, *, native: bool) -> Iterator[Any]:
    writers = {"table": _table, "csv": _csv, "json": _json, "parquet": _parquet}
    if format not in writers:
        raise InputError(f"there is no format {format!r}; there are: {', '.join(writers)}")
    with _rows_of(store, query, native=native) as rows:
        yield from writers[format](rows)


@contextmanager
def _rows_of(store: Store, query: str, *, native: bool) -> Iterator[UserQuery]:
    if native:
        from tsbaseline.store.tdengine.native import native_query

        with store.lent(native_query(store, query)) as name:
            rows = store.db.sql(f"FROM {name}")
            yield UserQuery(store.db, f"FROM {name}", dict(zip(rows.columns, rows.types, strict=True)))
    else:
        with user_query(store, query) as result:
            yield result


def _table(rows: UserQuery) -> Iterator[Any]:
    """First whether each column holds numbers, by name; then batches, each a list of columns of text."""
    yield {name: _is_number(kind) for name, kind in rows.columns.items()}
    for batch in rows.batches(", ".join(f"coalesce({name}::VARCHAR, 'NULL')" for name, _ in _columns(rows))):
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


def _columns(rows: UserQuery) -> list[tuple[str, DuckDBPyType]]:
    return [(identifier(name), kind) for name, kind in rows.columns.items()]


def _is_number(kind: DuckDBPyType) -> bool:
    return kind.id.endswith(_NUMBERS)


def _portable(value: str, kind: DuckDBPyType) -> str:
    """SQL for `value` with times as ISO 8601 text and nothing that JSON cannot hold, however deeply nested."""
    if kind.id.startswith("timestamp"):
        return rf"regexp_replace(replace({value}::VARCHAR, ' ', 'T'), '(:[0-9.]+[+-]\d\d)$', '\1:00')"
    if kind.id in ("float", "double"):
        return f"if(isfinite({value}), {value}, NULL)"
    if kind.id not in ("list", "array", "struct", "tuple", "map"):
        return value
    children = cast(list[tuple[str, DuckDBPyType]], kind.children)
    if kind.id in ("struct", "tuple"):
        parts = (
            (f"{identifier(name)} := " if kind.id == "struct" else "")
            + _portable(f"struct_extract_at({value}, {number})", child)
            for number, (name, child) in enumerate(children, 1)
        )
        return f"if({value} IS NULL, NULL, {'struct_pack' if kind.id == 'struct' else 'row'}({', '.join(parts)}))"
    items, child = (f"map_values({value})", children[1][1]) if kind.id == "map" else (value, children[0][1])
    converted = f"list_transform({items}, lambda item: {_portable('item', child)})"
    return f"map(map_keys({value}), {converted})" if kind.id == "map" else converted


def _json(rows: UserQuery) -> Iterator[str]:
    fields = ", ".join(f"{name} := {_portable(name, kind)}" for name, kind in _columns(rows))
    opening = "["
    for batch in rows.batches(f"to_json(struct_pack({fields}))"):
        yield opening + ",\n ".join([line for (line,) in batch])
        opening = ",\n "
    yield "[]\n" if opening == "[" else "]\n"


def _csv_text(text: str) -> str:
    """SQL for a CSV field. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    is_formula = f"regexp_matches({text}, '{_FORMULA}') AND NOT regexp_full_match({text}, '{_PLAIN_NUMBER}')"
    safe = f"if({is_formula}, '''' || {text}, {text})"
    return rf"""if(regexp_matches({text}, '[",;\t\r\n]|^$'), '"' || replace({safe}, '"', '""') || '"', {safe})"""


def _csv(rows: UserQuery) -> Iterator[str]:
    def line(fields: list[str]) -> str:
        return "concat(" + ", ',', ".join(fields) + ")"

    def field(name: str, kind: DuckDBPyType) -> str:
        if kind.id.startswith("timestamp"):
            return _portable(name, kind)
        return f"{name}::VARCHAR" if _is_number(kind) else _csv_text(f"({name}::VARCHAR)")

    [(header,)] = rows.db.execute("SELECT " + line([_csv_text(literal(name)) for name in rows.columns])).fetchall()
    yield header + "\n"
    for batch in rows.batches(line([field(name, kind) for name, kind in _columns(rows)])):
        # An empty line would be skipped by whoever reads it.
        yield "\n".join([text or '""' for (text,) in batch]) + "\n"
