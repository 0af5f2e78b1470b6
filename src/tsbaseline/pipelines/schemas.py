"""The types of a stream's columns, as polars and DuckDB know them, and how streams are joined."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from tsbaseline.errors import ConfigError, did_you_mean
from tsbaseline.pipelines.api import Schema
from tsbaseline.store.tables import TEXT, TIME

if TYPE_CHECKING:
    import polars as pl

SQL_TYPES = {
    "timestamp": TIME,
    "date": "DATE",
    "text": TEXT,
    "double": "DOUBLE",
    "bigint": "BIGINT",
    "boolean": "BOOLEAN",
}
_WORDS = {kind: word for word, kind in SQL_TYPES.items()} | {"FLOAT": "double"}
NUMBERS = frozenset(("bigint", "double"))


def word_for(sql_type: str) -> str:
    """Lists, structures and all else that has no word travel as text."""
    if sql_type.endswith("]"):
        return "text"
    if sql_type.startswith("TIMESTAMP"):
        return "timestamp"
    if sql_type.startswith("DECIMAL"):
        return "double"
    return "bigint" if sql_type.endswith(("INT", "INTEGER")) else _WORDS.get(sql_type, "text")


def schema_of(columns: Mapping[str, str]) -> Schema:
    """Of a stored table's columns, those that users see."""
    return {name: word_for(kind) for name, kind in columns.items() if not name.startswith("_")}


def sql_columns(schema: Schema) -> dict[str, str]:
    return {name: SQL_TYPES[word] for name, word in schema.items()}


@cache
def _polars_types() -> "dict[str, pl.DataType]":
    import polars as pl

    return {
        "timestamp": pl.Datetime("us", "UTC"),
        "date": pl.Date(),
        "text": pl.String(),
        "double": pl.Float64(),
        "bigint": pl.Int64(),
        "boolean": pl.Boolean(),
    }


def polars_schema(schema: Schema) -> "dict[str, pl.DataType]":
    return {name: _polars_types()[word] for name, word in schema.items()}


def widened(frame: "pl.DataFrame", schema: Schema) -> "pl.DataFrame":
    """The frame with just these columns and types; those that it lacks are NULL."""
    import polars as pl

    wanted = polars_schema(schema)
    if list(frame.schema.items()) == list(wanted.items()):
        return frame
    given = {name.lower(): frame[name] for name in frame.columns}
    absent = pl.Series([None]).new_from_index(0, frame.height)
    return pl.DataFrame({name: given.get(name.lower(), absent).cast(kind) for name, kind in wanted.items()})


def joined(inputs: Mapping[str, Schema]) -> Schema:
    """The columns of all the streams, matched by name. Whole numbers meet fractions as fractions."""
    found: dict[str, tuple[str, str, str]] = {}
    for node, schema in inputs.items():
        for column, word in schema.items():
            name, before, giver = found.setdefault(column.lower(), (column, word, node))
            if {before, word} == NUMBERS:
                found[column.lower()] = name, "double", giver if before == "double" else node
            elif before != word:
                raise ConfigError(
                    f"column {name!r} is {before} from {giver} but {word} from {node}; cast one in a sql step"
                )
    return {name: word for name, word, _ in found.values()}


def column_named(name: str, schema: Schema) -> str:
    """The schema's own spelling of a column."""
    for column in schema:
        if column.lower() == name.lower():
            return column
    hint = did_you_mean(name, schema) or f"; there are: {', '.join(schema)}"
    raise ConfigError(f"there is no column {name!r}{hint}")
