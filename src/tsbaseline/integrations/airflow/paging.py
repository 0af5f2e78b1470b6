"""Whole lists from an API whose rows move while they are read. A list is complete, or an error."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from tsbaseline.integrations.airflow.client import AirflowError, Client, Row
from tsbaseline.schedule.instants import SECOND, Instant, to_datetime

# Airflow's default cap. A server with a lower one sends fewer.
PAGE = 100
_PASSES = 3
_MOST_PIECES = 8
_KEYS = {
    "dags": ("dag_id",),
    "tasks": ("task_id",),
    "assets": ("id",),
    "datasets": ("id",),
    "dag_runs": ("dag_id", "dag_run_id"),
    "task_instances": ("dag_id", "dag_run_id", "task_id"),
}


def key_of(row: Row, name: str) -> tuple[Any, ...]:
    # Not a task instance's id, which changes with each try. Regions tell a loop's iterations apart.
    return *(row[key] for key in _KEYS[name]), row.get("map_index"), row.get("region_id"), row.get("region_index")


def rows_in(client: Client, answer: Row, name: str) -> list[Row]:
    rows, keys = answer.get(name), _KEYS[name]
    if isinstance(rows, list) and all(
        isinstance(row, dict) and all(isinstance(row.get(key), str | int) for key in keys) for row in rows
    ):
        return rows
    raise AirflowError(f"{client.url} sent a page without a proper list of {name}", 200)


def _page(client: Client, path: str, name: str, params: Row) -> tuple[list[Row], int]:
    answer = client.get(path, limit=PAGE, **params)
    if not isinstance(total := answer.get("total_entries"), int):
        raise AirflowError(f"{client.url} sent a page of {name} without total_entries")
    return rows_in(client, answer, name), total


def listed(client: Client, path: str, name: str, **params: Any) -> list[Row]:
    """By offset. Pages overlap by a row, which shows whether the rows before them have shifted."""
    for _ in range(_PASSES):
        found: dict[tuple[Any, ...], Row] = {}
        offset, joined = 0, True
        while True:
            rows, total = _page(client, path, name, params | {"offset": offset})
            joined &= not offset or (bool(rows) and key_of(rows[0], name) in found)
            found |= {key_of(row, name): row for row in rows}
            if offset + len(rows) >= total or len(rows) < 2:
                break
            offset += len(rows) - 1
        if joined and len(found) >= total:
            return list(found.values())
    raise AirflowError(f"{client.url} counts {total} {name}, but its pages kept shifting or ended early; try again")


def updated(client: Client, path: str, name: str, since: Instant, now: Instant) -> Iterator[Row]:
    """All that changed from `since` to `now`, some of it twice. What changes meanwhile is left to the next import."""
    order = {} if (client.version, name) == (2, "task_instances") else {"order_by": "id"}
    if client.version == 3:
        params = {"limit": PAGE, "updated_at_gte": _text(since), **order}
        answer, cursors = client.get(path, cursor="", **params), set()
        # Early releases know no cursors.
        while "next_cursor" in answer:
            yield from rows_in(client, answer, name)
            if not (cursor := answer["next_cursor"]):
                return
            if str(cursor) in cursors:
                raise AirflowError(f"{client.url} keeps sending the same page of {name}")
            cursors.add(str(cursor))
            answer = client.get(path, cursor=cursor, **params)
    yield from _windows(client, path, name, order, since, None, now)


def _windows(
    client: Client, path: str, name: str, order: Row, start: Instant, end: Instant | None, now: Instant
) -> Iterator[Row]:
    """Narrow the time until one page holds it. Airflow 2 has no steady order of task instances to page through."""
    params = order | {"updated_at_gte": _text(start)} | ({} if end is None else {"updated_at_lte": _text(end)})
    rows, total = _page(client, path, name, params)
    width = (now if end is None else end) - start
    if len(rows) >= total:
        yield from rows
    elif not rows or width <= SECOND // 1000:
        yield from _tied(client, path, name, params)
    else:
        pieces = min(total // len(rows) + 1, _MOST_PIECES)
        bounds = [start + width * index // pieces for index in range(pieces)]
        for first, last in pairwise([*bounds, now if end is None else end]):
            yield from _windows(client, path, name, order, first, last, now)


def _tied(client: Client, path: str, name: str, params: Row) -> list[Row]:
    """More rows than a page were written in one moment. Without an order, pages are gathered until all have shown."""
    if "order_by" in params:
        return listed(client, path, name, **params)
    found: dict[tuple[Any, ...], Row] = {}
    for overlap in range(_PASSES):
        offset, total = 0, 1
        while offset < total:
            rows, total = _page(client, path, name, params | {"offset": offset})
            found |= {key_of(row, name): row for row in rows}
            offset += max(len(rows) >> overlap, 1) if rows else total
        if len(found) >= total:
            return list(found.values())
    raise AirflowError(f"{client.url} counts {total} {name}, but its pages hold only {len(found)}; try again")


def _text(instant: Instant) -> str:
    return to_datetime(instant).isoformat()
