"""Which columns and time ranges a user's query reads, as DuckDB's own planner works them out."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from duckdb import DuckDBPyConnection, tokenize

from tsbaseline.schedule.instants import NEVER
from tsbaseline.store.protocol import Range, Table
from tsbaseline.store.sqltext import literal
from tsbaseline.store.tables import TIME, VIEWS

Need = tuple[str, list[str], list[Range]]
_ALWAYS = (-NEVER, NEVER)
_MISTAKES = ("parser", "catalog", "binder")
_PIVOTS = (b"pivot", b"pivot_wider")
_WORD = re.compile(rb"\w+|.")
# How far the start and the end of a range lie after the constant that a time is compared with.
_BOUNDS = {
    "COMPARE_EQUAL": (0, 1),
    "COMPARE_GREATERTHAN": (1, None),
    "COMPARE_GREATERTHANOREQUALTO": (0, None),
    "COMPARE_LESSTHAN": (None, 0),
    "COMPARE_LESSTHANOREQUALTO": (None, 1),
}


def mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE))


def needs_of(db: DuckDBPyConnection, sql: str, mirrors: Mapping[str, Table]) -> list[Need]:
    """`mirrors` maps the local tables behind the users' views, as SCHEMA.NAME, to their definitions."""
    plan = _plan(db, sql)
    if not plan["error"]:
        return list(_scans(plan["plans"], mirrors))
    words = _words(sql)
    if plan.get("error_type") == "parser" or not any(word in _PIVOTS for _, word in words):
        # Running it gives the user this same error.
        return [] if plan.get("error_type") in _MISTAKES else _whole(sql, mirrors)
    # A PIVOT has no plan before it has read its values, but a subquery that it turns has one.
    needs: list[Need] = []
    rest = bytearray(sql.encode(errors="replace"))
    for start, end in _turned_subqueries(words):
        inner = _plan(db, rest[start:end].decode())
        if not inner["error"]:
            needs += _scans(inner["plans"], mirrors)
            rest[start:end] = b" " * (end - start)
    return needs + _whole(rest.decode(), mirrors)


def _plan(db: DuckDBPyConnection, sql: str) -> Any:
    # Otherwise the planner would answer from what it knows of the local tables, which is not yet all.
    db.execute("SET disabled_optimizers = 'statistics_propagation'")
    try:
        [(text,)] = db.execute(f"SELECT json_serialize_plan({literal(sql)}, optimize := true)").fetchall()
    finally:
        db.execute("RESET disabled_optimizers")
    # DuckDB writes the constants nan and inf as words that are not JSON.
    return json.loads(re.sub(r'(?<=[^\\]"value":)-?(nan|inf)\w*', "null", text, flags=re.IGNORECASE))


def _whole(sql: str, mirrors: Mapping[str, Table]) -> list[Need]:
    sql += "".join(f" {source}" for view, source in VIEWS.items() if mentions(sql, view))
    return [(name, list(table.columns), []) for name, table in mirrors.items() if mentions(sql, table.name)]


def _words(sql: str) -> list[tuple[int, bytes]]:
    """Each token's place in bytes, and the word or sign that it begins with."""
    text = sql.encode(errors="replace")
    found = (_WORD.match(text, place) for place, _ in tokenize(text.decode()))
    return [(word.start(), word[0].lower()) for word in found if word]


def _turned_subqueries(words: list[tuple[int, bytes]]) -> Iterator[tuple[int, int]]:
    opened: list[int | None] = []
    for (_, before), (place, word) in pairwise([(0, b""), *words]):
        if word == b"(":
            opened.append(place + 1 if before in _PIVOTS else None)
        elif word == b")" and opened and (start := opened.pop()) is not None:
            yield start, place


def _scans(node: Any, mirrors: Mapping[str, Table]) -> Iterator[Need]:
    if isinstance(node, dict) and node.get("type") == "LOGICAL_GET":
        data = node.get("function_data") or {}
        if table := mirrors.get(name := f"{data.get('schema')}.{data.get('table')}"):
            names = node["names"]
            read = [
                names[each["index"]] if each["index"] < len(names) else table.time for each in node["column_indexes"]
            ]
            filters = node["table_filters"].get("filters", [])
            columns = read if node.get("table_filters_by_projection") else names
            ranges = [part for each in filters for part in _range(columns[each["key"]], each["value"])]
            yield name, read or [table.time], ranges
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _scans(child, mirrors)


def _range(column: str, test: Mapping[str, Any]) -> list[Range]:
    start, end = _span(test)
    bounded = Range(column, None if start == -NEVER else start, None if end == NEVER else end)
    return [] if (start, end) == _ALWAYS else [bounded]


def _span(test: Mapping[str, Any]) -> tuple[int, int]:
    """A `[start, end)` outside which no time passes the filter."""
    kind = test["filter_type"].removeprefix("LEGACY_")
    if kind == "OPTIONAL_FILTER" and test.get("child_filter"):
        return _span(test["child_filter"])
    if kind == "CONSTANT_COMPARISON":
        return _compared(test["comparison_type"], test["constant"])
    if kind == "IN_FILTER":
        spans = [_compared("COMPARE_EQUAL", value) for value in test["values"]]
    elif kind in ("CONJUNCTION_AND", "CONJUNCTION_OR"):
        spans = [_span(part) for part in test["child_filters"]]
    else:
        return _ALWAYS
    starts, ends = zip(*spans, strict=True)
    return (max(starts), min(ends)) if kind == "CONJUNCTION_AND" else (min(starts), max(ends))


def _compared(comparison: str, constant: Mapping[str, Any]) -> tuple[int, int]:
    value = constant.get("value")
    if constant["type"]["id"] != TIME or not isinstance(value, int) or abs(value) >= NEVER:
        return _ALWAYS
    first, last = _BOUNDS.get(comparison, (None, None))
    return -NEVER if first is None else value + first, NEVER if last is None else value + last
