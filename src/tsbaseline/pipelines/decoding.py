"""Messages and text as rows of a schema. A row is read the same whichever others share its batch."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, cast

import orjson
import polars as pl
import pyarrow as pa
import pyarrow.json

from tsbaseline.ingest.columns import POLARS_TYPES
from tsbaseline.ingest.frames import shown
from tsbaseline.ingest.number_spellings import parse_numbers
from tsbaseline.ingest.options import Options
from tsbaseline.ingest.records import EXACT_IN_A_DOUBLE, as_text
from tsbaseline.ingest.rows import Habit, Spelling, blanked, means_missing, text_of
from tsbaseline.ingest.sources import Source
from tsbaseline.ingest.time_spellings import AMBIGUOUS_ORDER
from tsbaseline.ingest.times import INSTANT, parse_times
from tsbaseline.schedule.instants import SECOND

MAX_MESSAGE_BYTES = 16 * 2**20
# What Python's datetime can hold in any zone: the engine would fail on a row beyond it.
FIRST_TIME, LAST_TIME = -62135510400_000000, 253402128000_000000
# The rows that fit, in their order; and for each one that does not, its index and the reason.
Decoded = tuple[pl.DataFrame, dict[int, str]]

_WORTH_A_TABLE = 200
_TYPES = {name.lower(): kind for name, kind in POLARS_TYPES.items()} | {"text": pl.String(), "timestamp": INSTANT}
_PLAIN: dict[type, type[pl.DataType]] = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
# Python's and Java's writers put these in JSON. Strings are matched too, so that their contents are passed over.
_STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)


class _NoHabit(Habit):
    """Where a batch ends is chance, so one row must not settle how another is read."""

    def see(self, way: str) -> None:
        pass


def decode_json(messages: Sequence[bytes | None], schema: Mapping[str, str], zone: str) -> Decoded:
    """Each message is one JSON object. Fields that it lacks are NULL, and those that the schema lacks are left out."""
    rejects: dict[int, str] = {}
    if (cells := _if_uniform(cast(Sequence[bytes], messages), schema)) is None:
        records, rejects = _objects(messages)
        cells = pl.DataFrame([_column(name, records, rejects) for name in schema])
    if all(column.has_nulls() for column in cells):
        for index in cells.select(pl.all_horizontal(pl.all().is_null())).to_series().arg_true():
            rejects.setdefault(index, "the message has a value for none of the schema's columns")
    return _conformed(cells, schema, zone, rejects)


def conform(frame: pl.DataFrame, schema: Mapping[str, str], zone: str) -> Decoded:
    """The schema's columns of `frame`, in their types. Times without an offset are in `zone`."""
    return _conformed(frame, schema, zone, {})


def _if_uniform(messages: Sequence[bytes], schema: Mapping[str, str]) -> pl.DataFrame | None:
    """The cheap case: one-line objects whose fields all have the types that they have in the first.

    Arrow reads these on several cores, and refuses any value of another type instead of converting it.
    """
    if len(messages) < _WORTH_A_TABLE:
        return None
    with suppress(TypeError, ValueError, pa.ArrowException):
        lines, joints = b"\n".join(messages), len(messages) - 1
        # No JSON value holds "}{", so each message is then at least one row, and the count of rows tells the rest.
        if not (lines.count(b"\n") == lines.count(b"}\n{") == joints and lines[:1] + lines[-1:] == b"{}"):
            return None
        if max(map(len, messages)) > MAX_MESSAGE_BYTES or not (lines.isascii() or lines.decode()):
            return None
        first = orjson.loads(messages[0])
        fields = pa.schema([(name, _arrow_type(word.lower(), first.get(name))) for name, word in schema.items()])
        options = pyarrow.json.ParseOptions(explicit_schema=fields, unexpected_field_behavior="ignore")
        table = pyarrow.json.read_json(pa.BufferReader(lines), parse_options=options)
        if table.num_rows == len(messages):
            return pl.DataFrame(table)
    return None


def _arrow_type(word: str, example: Any) -> Any:
    if isinstance(example, str):
        return pa.string()
    if word == "double":
        return pa.float64()
    if isinstance(example, bool) or word == "boolean":
        return pa.bool_()
    return pa.int64() if isinstance(example, int) or word == "bigint" else pa.string()


def _objects(messages: Sequence[bytes | None]) -> tuple[list[dict[str, Any]], dict[int, str]]:
    """A dict for every message, and an empty one for those refused."""
    whole = cast(Sequence[bytes], messages)
    with suppress(TypeError, orjson.JSONDecodeError):
        if max(map(len, whole), default=0) <= MAX_MESSAGE_BYTES:
            records = list(map(orjson.loads, whole))
            if set(map(type, records)) <= {dict}:
                return records, {}
    read = list(map(_object_or_reason, messages))
    rejects = {index: one for index, one in enumerate(read) if isinstance(one, str)}
    return [{} if isinstance(one, str) else one for one in read], rejects


def _object_or_reason(message: bytes | None) -> dict[str, Any] | str:
    if message is None:
        return "the message is a tombstone: it has no value"
    if len(message) > MAX_MESSAGE_BYTES:
        return f"the message has {len(message):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
    if b"NaN" in message or b"Infinity" in message:
        message = _STRING_OR_NOT_FINITE.sub(lambda found: found[1] or b"null", message)
    try:
        record = orjson.loads(message)
    except orjson.JSONDecodeError as error:
        return f"the message is not one JSON object: {error}" if message.strip() else "the message is empty"
    return record if isinstance(record, dict) else "the message is JSON, but not an object with named values"


def _column(name: str, records: list[dict[str, Any]], rejects: dict[int, str]) -> pl.Series:
    """Values of one plain type keep it. Anything else becomes text, which loses nothing."""
    values: list[Any] = list(map(dict.get, records, repeat(name)))
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 and (kind := _PLAIN.get(*kinds)):
        column = pl.Series(name, values, kind, strict=False)
        # Only whole numbers past 64 bits do not fit.
        if not column.has_nulls() or column.null_count() == values.count(None):
            return column
    elif kinds == {int, float}:
        column = pl.Series(name, values, pl.Float64, strict=False)
        if (column.abs() < EXACT_IN_A_DOUBLE).all():
            return column
    for index, value in enumerate(values if kinds else ()):
        try:
            values[index] = as_text(int(value) if type(value) is float and _is_small_and_whole(value) else value)
        except RecursionError:
            values[index], rejects[index] = None, f"column {shown(name)}: the value is nested too deeply"
    return pl.Series(name, values, pl.String)


def _is_small_and_whole(number: float) -> bool:
    return number.is_integer() and abs(number) < EXACT_IN_A_DOUBLE


def _conformed(cells: pl.DataFrame, schema: Mapping[str, str], zone: str, rejects: dict[int, str]) -> Decoded:
    options = Options(zone, {}, (), None)
    spelling = Spelling(options, Source("stream", options, format="jsonl"))
    spelling.date_order = spelling.decimal = _NoHabit(None)
    columns = []
    for name, word in schema.items():
        kind = _TYPES[word.lower()]
        given = cells[name] if name in cells.columns else pl.Series(dtype=kind).clear(cells.height)
        values, reason = _typed(given, kind, spelling)
        if values.null_count() > given.null_count():
            text = text_of(given)
            trimmed = text.str.strip_chars()
            for index in (values.is_null() & ~means_missing(trimmed) & (trimmed != "")).arg_true():
                why = reason if isinstance(reason, str) else reason[index]
                rejects.setdefault(index, f"column {shown(name)}: {shown(text[index])} {why}")
        columns.append(values.alias(name))
    rows = pl.DataFrame(columns)
    if rejects:
        rows = rows.filter(pl.repeat(True, rows.height, eager=True).scatter(sorted(rejects), False))
    return rows, dict(sorted(rejects.items()))


def _typed(given: pl.Series, kind: pl.DataType, spelling: Spelling) -> tuple[pl.Series, str | pl.Series]:
    """The values as `kind`, NULL where they cannot be; and why not."""
    if given.dtype == kind:
        return (given.fill_nan(None) if kind == pl.Float64 else given), ""
    if not given.count():
        return pl.Series(dtype=kind).clear(len(given)), ""
    if kind == pl.String:
        return text_of(given), ""
    if given.dtype == pl.Int64 and kind == pl.Float64:
        return given.cast(kind), ""
    if kind == INSTANT and given.dtype == pl.Int64 and (instants := _unix_times(given)) is not None:
        return instants, ""
    text = given if given.dtype in (pl.Date, pl.Datetime) and kind.is_temporal() else text_of(given).str.strip_chars()
    if kind.is_temporal():
        times = parse_times(text, spelling)
        why = times.fault.replace(AMBIGUOUS_ORDER, "could be day first or month first; write it as 2026-03-01")
        return (times.instant if kind == INSTANT else times.date), why.fill_null("is not a date without a time")
    if kind == pl.Boolean:
        truth = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        return truth, "is not true or false"
    return _numbers(text, kind, spelling), "is not a number" if kind == pl.Float64 else "is not a 64-bit whole number"


def _unix_times(counts: pl.Series) -> pl.Series | None:
    """The cheap case of what `parse_times` reads: all in seconds, all in milliseconds or all in microseconds."""
    least, most = cast(int, counts.min()), cast(int, counts.max())
    for per_second in (1, 1000, SECOND):
        if 10**8 * per_second <= least and most <= 5 * 10**9 * per_second:
            return (counts * (SECOND // per_second)).cast(INSTANT)
    return None


def _numbers(text: pl.Series, kind: pl.DataType, spelling: Spelling) -> pl.Series:
    numbers = text.cast(kind, strict=False)
    if numbers.null_count() > text.null_count():
        spelled, _ = parse_numbers(blanked(text, numbers.is_not_null()), spelling)
        if kind == pl.Int64 and spelled.dtype == pl.Float64:
            spelled = blanked(spelled, (spelled != spelled.floor()) | (spelled.abs() >= EXACT_IN_A_DOUBLE))
        numbers = numbers.fill_null(spelled.cast(kind, strict=False))
    return numbers.fill_nan(None) if kind == pl.Float64 else numbers
