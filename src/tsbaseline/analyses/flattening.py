"""Rewrite a plain query over one window so that it covers many, with GROUP BY and PARTITION BY in place of LATERAL.

Plain means a chain of SELECTs, each reading only the one before it, back to `window_rows`. Every SELECT is made to
pass on some carried columns, and to group and partition by those among them that tell the windows apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import duckdb

from tsbaseline.analyses.statements import WINDOW_BOUNDS, WINDOW_ROWS, Node, text_of, tree_of

# DuckDB runs queries that are nested more deeply than it can print.
_UNPRINTABLE = (RecursionError, duckdb.SerializationException, duckdb.ProgrammingError, duckdb.NotSupportedError)
_NOT_PLAIN = ("SUBQUERY", "POSITIONAL_REFERENCE")


@dataclass(frozen=True)
class Carried:
    name: str
    # Its SQL in the first SELECT.
    value: str
    is_key: bool


def hidden(name: str) -> str:
    """The name under which a column is carried. No plain query uses such a name."""
    return f"_carried_{name}"


@lru_cache(maxsize=4096)
def is_plain(text: str) -> bool:
    try:
        tree = tree_of(text)
        # The rewritten query is DuckDB's own print of the tree, so that print must mean the same.
        return bool(_chain(tree)) and _without_positions(tree_of(text_of(tree))) == _without_positions(tree)
    except _UNPRINTABLE:
        return False


@lru_cache(maxsize=4096)
def flattened(text: str, carried: tuple[Carried, ...], *, totals: bool) -> str | None:
    """The plain query `text`, returning `carried` after its own columns.

    `totals` says that its first SELECT is an aggregate without GROUP BY. Any other such SELECT will not bind, as it
    must not: it gives a row even for a window of which no rows are left, and GROUP BY would not.
    """
    tree = tree_of(text)
    chain = _chain(tree)
    first = chain[0]
    if totals and (first.get("where_clause") or first["group_expressions"] or _stars(first)):
        return None
    for select in chain:
        values = [_expression(column.value) if select is first else _column(column.name) for column in carried]
        _carry(select, carried, values, totals=totals and select is first)
    try:
        return text_of(tree)
    except _UNPRINTABLE:
        return None


def is_column(expression: str) -> bool:
    return bool(_expression(expression)["class"] == "COLUMN_REF")


def _carry(select: Node, carried: Sequence[Carried], values: list[Node], *, totals: bool) -> None:
    keys = [value for column, value in zip(carried, values, strict=True) if column.is_key]
    by_name = {column.name: value for column, value in zip(carried, values, strict=True)}
    for item in select["select_list"]:
        if _is_bound(item):
            item["alias"] = item["alias"] or item["column_names"][0]
    for node in list(_expressions(select)):
        if node["class"] == "WINDOW":
            node["partitions"] = [*keys, *node["partitions"]]
        elif _is_bound(node):
            value = by_name[hidden(node["column_names"][0].lower())] | {"alias": node["alias"]}
            node.clear()
            node.update(value)
    for star in _stars(select):
        star["exclude_list"] += list(by_name)
    if totals or select["group_expressions"]:
        select["group_expressions"] += keys if totals else values
        select["group_sets"] = [list(range(len(select["group_expressions"])))] if select["group_expressions"] else []
    select["select_list"] += [value | {"alias": name} for name, value in by_name.items()]


def _chain(tree: Node) -> list[Node]:
    """The SELECTs from the first to the last; none if the query is not plain."""
    select = tree["statements"][0]["node"]
    entries = list(select.get("cte_map", {}).get("map", ()))
    chain: list[Node] = []
    while _is_plain_select(select) and not (chain and select["cte_map"]["map"]):
        chain.insert(0, select)
        source = select["from_table"]
        if source["type"] == "SUBQUERY":
            select = source["subquery"]["node"]
        elif entries and entries[-1]["key"].lower() == source["table_name"].lower():
            select = entries.pop()["value"]["query_node"]
        else:
            return chain if source["table_name"].lower() == WINDOW_ROWS and not entries else []
    return []


def _is_plain_select(select: Node) -> bool:
    if select["type"] != "SELECT_NODE" or select["modifiers"] or select.get("sample"):
        return False
    source = select["from_table"]
    if source["type"] not in ("BASE_TABLE", "SUBQUERY") or source.get("sample") or source["column_name_alias"]:
        return False
    if select["aggregate_handling"] != "STANDARD_HANDLING" or len(select["group_sets"]) > 1:
        return False
    # A table's name stands for its whole row, which would show the carried columns; so would a star in an expression.
    tables = {source["alias"].lower(), source.get("table_name", "unnamed_subquery").lower()}
    stars = _stars(select)
    for node in _expressions(select):
        path = [name.lower() for name in node.get("column_names", ())]
        if node["class"] in _NOT_PLAIN or node["alias"].startswith("_") or (len(path) == 1 and path[0] in tables):
            return False
        if any(name.startswith("_") for name in path) and not _is_bound(node):
            return False
        if node["class"] == "STAR" and (node["columns"] or not any(node is star for star in stars)):
            return False
    return True


def _stars(select: Node) -> list[Node]:
    return [item for item in select["select_list"] if item["class"] == "STAR"]


def _is_bound(node: Node) -> bool:
    path = node.get("column_names", ())
    return len(path) == 1 and path[0].lower() in WINDOW_BOUNDS


def _expressions(tree: Any) -> Iterator[Node]:
    """The expressions of one SELECT, those within others included."""
    if isinstance(tree, dict):
        if "class" in tree:
            yield tree
        tree = [value for key, value in tree.items() if key not in ("cte_map", "from_table")]
    if isinstance(tree, list):
        for child in tree:
            yield from _expressions(child)


def _column(name: str) -> Node:
    return _expression("name") | {"column_names": [name]}


@lru_cache(maxsize=4096)
def _expression(text: str) -> Node:
    node: Node = tree_of(f"SELECT {text}")["statements"][0]["node"]["select_list"][0]
    return node


def _without_positions(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _without_positions(value) for key, value in tree.items() if not key.startswith("query_location")}
    return [_without_positions(child) for child in tree] if isinstance(tree, list) else tree
