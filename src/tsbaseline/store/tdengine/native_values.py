"""The values that either connector returns, as polars columns."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

# The server's types by DuckDB's and polars' names. All others are text, apart from times and decimals.
PLAIN_TYPES = {
    "BOOL": ("BOOLEAN", "Boolean"),
    "FLOAT": ("FLOAT", "Float32"),
    "DOUBLE": ("DOUBLE", "Float64"),
    "BIGINT UNSIGNED": ("UBIGINT", "UInt64"),
    **dict.fromkeys(["VARBINARY", "GEOMETRY", "BLOB"], ("BLOB", "Binary")),
    **dict.fromkeys(["TINYINT", "SMALLINT", "INT", "BIGINT"], ("BIGINT", "Int64")),
    **dict.fromkeys(["TINYINT UNSIGNED", "SMALLINT UNSIGNED", "INT UNSIGNED"], ("BIGINT", "Int64")),
}


def series_of(values: Sequence[Any], kind: str) -> "pl.Series":
    import polars as pl

    if kind == "TIMESTAMP":
        return _times(values)
    if digits := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", kind):
        return pl.Series(values, dtype=pl.Decimal(int(digits[1]), int(digits[2])))
    if kind.startswith("DECIMAL"):
        return pl.Series(values, dtype=None if any(value is not None for value in values) else pl.Decimal(38, 0))
    return pl.Series(values, dtype=getattr(pl, PLAIN_TYPES[kind][1]) if kind in PLAIN_TYPES else pl.String)


def _times(values: Sequence[Any]) -> "pl.Series":
    """In microseconds, unless that would cut a value. Connections are in UTC, whatever the process's zone."""
    import polars as pl

    times = pl.Series(values)
    if times.dtype == pl.String:
        unit: Any = "ns" if times.str.contains(r"\.\d{9}").any() else "us"
        return times.str.to_datetime("%Y-%m-%d %H:%M:%S%.f UTC", time_unit=unit, time_zone="UTC")
    if times.dtype.is_integer():
        # The native connector gives numbers for a database in nanoseconds only.
        return times.cast(pl.Datetime("ns", "UTC")).dt.cast_time_unit("ns" if (times % 1000 != 0).any() else "us")
    return times.cast(pl.Datetime("us", "UTC"))


def unused_name(name: str, taken: Sequence[str]) -> str:
    """DuckDB ignores the case of names."""
    lower = {each.lower() for each in taken}
    return next(each for each in (name, *(f"{name}_{n + 1}" for n in range(len(taken)))) if each.lower() not in lower)
