"""Which columns and time ranges a user's query reads, as DuckDB's own planner works them out."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from duckdb import DuckDBPyConnection

from tsbaseline.store.protocol import Range, Table
from tsbaseline.store.sqltext import literal
from tsbaseline.store.tables import TIME, VIEWS

Need = tuple[str, list[str], list[Range]]
# How far the start and the end of a range lie after the constant that a time is compared with.
_BOUNDS = {
    "COMPARE_EQUAL": (0, 1),
    "COMPARE_GREATERTHAN": (1, None),
    "COMPARE_GREATERTHANOREQUALTO": (0, None),
    "COMPARE_LESSTHAN": (None, 0),
    "COMPARE_LESSTHANOREQUALTO": (None, 1),
}


def needs_of(db: DuckDBPyConnection, sql: str, mirrors: Mapping[str, Table]) -> list[Need]:
    """`mirrors` maps the local tables behind the users' views, as SCHEMA.NAME, to their definitions."""
    # Otherwise the planner would answer from what it knows of the local tables, which is not yet all.
    db.execute("SET disabled_optimizers = 'statistics_propagation'")
    try:
        [(text,)] = db.execute(f"SELECT json_serialize_plan({literal(sql)}, optimize := true)").fetchall()
    finally:
        db.execute("RESET disabled_optimizers")
    plan = json.loads(text)
    if not plan["error"]:
        return list(_scans(plan["plans"], mirrors))
    if plan.get("error_type") in ("parser", "catalog") or (
        plan.get("error_type") == "binder" and "pivot" not in sql.lower()
    ):
        return []
    # A PIVOT has no plan before it has read its values. It gets the whole of each table that it mentions.
    mentioned = sql.lower() + "".join(f" {source}" for view, source in VIEWS.items() if view in sql.lower())
    return [(name, list(table.columns), []) for name, table in mirrors.items() if table.name.lower() in mentioned]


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
            ranges = [part for each in filters for part in _ranges(columns[each["key"]], each["value"])]
            yield name, read or [table.time], ranges
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _scans(child, mirrors)


def _ranges(column: str, test: Mapping[str, Any]) -> Iterator[Range]:
    if test["filter_type"].endswith("CONJUNCTION_AND"):
        for part in test["child_filters"]:
            yield from _ranges(column, part)
    elif test.get("comparison_type") in _BOUNDS and test["constant"]["type"]["id"] == TIME:
        value = test["constant"].get("value")
        if isinstance(value, int) and abs(value) < 1 << 62:
            yield Range(column, *(None if step is None else value + step for step in _BOUNDS[test["comparison_type"]]))
