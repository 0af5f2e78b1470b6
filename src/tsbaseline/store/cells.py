"""Rows with every value as text, for a reader such as a browser, whose numbers would round large integers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from tsbaseline.store.sqltext import identifier
from tsbaseline.store.tables import TIME

_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL\([\d, ]+\)")


@dataclass(frozen=True)
class Heading:
    name: str
    type: str
    is_number: bool


@dataclass(frozen=True)
class Cells:
    """Times with a zone are ISO 8601 in UTC. `more` says that rows were left off."""

    columns: list[Heading]
    rows: list[list[str | None]]
    more: bool


def holds_numbers(kind: str) -> bool:
    return bool(_NUMBER.fullmatch(kind))


def first_cells(db: DuckDBPyConnection, columns: Mapping[str, str], source: str, most: int) -> Cells:
    """`source` is the rest of a query after its SELECT list."""

    def text(name: str, kind: str) -> str:
        return f"strftime({name} AT TIME ZONE 'UTC', '%Y-%m-%dT%H:%M:%S.%fZ')" if kind == TIME else f"{name}::VARCHAR"

    texts = ", ".join(text(identifier(name), kind) for name, kind in columns.items())
    rows = [row for (row,) in db.execute(f"SELECT [{texts}] {source} LIMIT {most + 1}").fetchall()]
    headings = [Heading(name, kind, holds_numbers(kind)) for name, kind in columns.items()]
    return Cells(headings, rows[:most], len(rows) > most)
