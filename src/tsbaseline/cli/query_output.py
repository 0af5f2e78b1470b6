"""The result of `sql` as a table, CSV, JSON or Parquet. DuckDB makes the text; rows pass through in batches."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, TextIO, cast

from duckdb.sqltypes import DuckDBPyType

from tsbaseline.cli.terminal import GAP, Screen, Styled, harmless, width_of
from tsbaseline.errors import InputError
from tsbaseline.project.queries import UserQuery
from tsbaseline.store.sqltext import identifier, literal

# Up to this much waits in memory until the store is closed, so that a pager does not keep writers out.
_HELD_BYTES = 32 << 20
_NUMBERS = ("int", "integer", "float", "double", "decimal", "bignum")
_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_PLAIN_NUMBER = r"[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?"


@contextmanager
def destination(file: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that is written only once the result is complete."""
    if file is None:
        with open(sys.stdout.fileno(), "w", _HELD_BYTES, encoding="utf-8", newline="", closefd=False) as stream:
            yield stream
        return
    try:
        if file.is_file() and _is_database(file):
            raise InputError(f"{file} is a DuckDB database and was left as it is; choose another --output")
        beside = None if file.exists() and not file.is_file() else file.resolve().parent
        # A file without a name leaves nothing behind, however the process ends.
        with TemporaryFile("w+", encoding="utf-8", newline="", dir=beside) as stream:
            yield stream
            stream.seek(0)
            with file.open("wb") as target:
                shutil.copyfileobj(cast(BinaryIO, stream.buffer), target)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None


def _is_database(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(12)[8:] == b"DUCK"


def write_result(rows: UserQuery, format: str, text: TextIO) -> None:
    if format == "parquet":
        _write_parquet(rows, text.buffer)
        return
    screen = Screen(text)
    if format == "table":
        _write_table(rows, screen)
        return
    for piece in _csv(rows) if format == "csv" else _json(rows):
        text.write(harmless(piece, keep="\n") if screen.is_terminal else piece)


def _write_parquet(rows: UserQuery, stream: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    if stream.isatty():
        raise InputError("Parquet is not for a terminal; use --output FILE or a pipe")
    batches = rows.arrow_reader()
    try:
        with ParquetWriter(stream, batches.schema, compression="zstd") as writer:
            for batch in batches:
                writer.write_batch(batch)
    except pa.ArrowException as error:
        raise InputError(f"Parquet cannot hold this result: {error}") from None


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


def _write_table(rows: UserQuery, screen: Screen) -> None:
    """Columns are as wide as their longest value so far. Rows too wide for the terminal are written downwards."""
    names, numbers = [harmless(name) for name in rows.columns], [_is_number(kind) for kind in rows.columns.values()]
    batches = rows.batches(", ".join(f"coalesce({name}::VARCHAR, 'NULL')" for name, _ in _columns(rows)))
    widths = [0] * len(names)
    for number, batch in enumerate(chain([next(batches, [])], batches)):
        columns = [list(map(harmless, column)) for column in zip(*([] if number else [names]), *batch, strict=True)]
        widths = [max(width, *map(width_of, column)) for width, column in zip(widths, columns, strict=True)]
        if batch and screen.columns and sum(widths) + len(GAP) * (len(widths) - 1) > screen.columns:
            _write_records(names, batch, screen)
            continue
        padded = map(_padded, columns, widths, numbers)
        lines = [GAP.join(row).rstrip(" ") for row in zip(*padded, strict=True)]
        lines[0] = screen.paint(lines[0], "" if number else "bold")
        screen.write("\n".join(lines))


def _padded(texts: list[str], width: int, to_the_right: bool) -> list[str]:
    if to_the_right:
        return [text.rjust(width) for text in texts]
    return [text + " " * (width - width_of(text)) for text in texts]


def _write_records(names: list[str], batch: list[Any], screen: Screen) -> None:
    labels = screen.aligned([Styled(name, "bold")] for name in names)[0]
    for row in batch:
        screen.write("".join(f"{label}{GAP}{harmless(text)}\n" for label, text in zip(labels, row, strict=True)))
