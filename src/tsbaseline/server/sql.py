"""Read-only SQL, and the tables that it sees."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.types import Receive, Scope, Send

from tsbaseline.server.auth import may_read
from tsbaseline.server.parameters import Running, json_routes, known, reading_routes
from tsbaseline.server.sandbox.pool import visible_columns, visible_tables
from tsbaseline.server.sandbox.wire import Format
from tsbaseline.store import Store
from tsbaseline.store.tables import VIEWS
from tsbaseline.store.unfinished import refuse_unfinished

_ARROW = "application/vnd.apache.arrow.stream"
_CELLS = "application/vnd.tsbaseline.cells+json"
_MEDIA: dict[Format, str] = {"json": "application/json", "csv": "text/csv", "arrow": _ARROW, "cells": _CELLS}

router = APIRouter()
_queries = json_routes("SQL", may_read)
_tables = reading_routes("SQL")


class Sql(BaseModel):
    model_config = ConfigDict(extra="forbid")

    query: str = Field(min_length=1, description="One read-only query in DuckDB's dialect")


def _chosen_format(accept: str) -> Format:
    weights = {}
    for media, *options in (part.split(";") for part in accept.replace(" ", "").lower().split(",")):
        try:
            weights[media] = next((float(option[2:]) for option in options if option.startswith("q=")), 1.0)
        except ValueError:
            raise HTTPException(400, "Accept: q must be a number") from None

    def preference(format: Format) -> tuple[float, bool]:
        media = _MEDIA[format]
        ranges = (media, media.partition("/")[0] + "/*", "*/*")
        return next((weights[each] for each in ranges if each in weights), 0), media in weights

    best = max(_MEDIA, key=preference)
    if not preference(best)[0] > 0:
        raise HTTPException(406, f"Accept must allow one of {', '.join(_MEDIA.values())}")
    return best


class _Result(Response):
    """Runs the query as it is sent, so that one slot covers both, and results cannot pile up for slow readers."""

    def __init__(self, request: Request, sql: str, format: Format) -> None:
        super().__init__(media_type=_MEDIA[format], headers={"Vary": "Accept"})
        self._state, self._sql, self._format = request.app.state, sql, format

    def _run(self) -> list[bytes]:
        service = self._state.service
        with service.reading() as store:
            refuse_unfinished(store)
            pieces: list[bytes] = self._state.sandbox.run(store, service.settings, self._sql, self._format)
        return pieces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._state.sql_slots.one():
            pieces = await asyncio.to_thread(self._run)
            self.headers["Content-Length"] = str(sum(map(len, pieces)))
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            for piece in pieces:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
            await send({"type": "http.response.body"})


@_queries.post(
    "/sql",
    response_model=list[dict[str, object]],
    responses={200: {"description": "The whole result", "content": {"text/csv": {}, _ARROW: {}, _CELLS: {}}}},
)
async def run_sql(request: Request, sql: Sql, accept: Annotated[str, Header()] = "*/*") -> Response:
    """One read-only query, answered as JSON, CSV or Arrow. A result over a limit is refused, never cut.

    The cells type is for showing: the columns, and the first 10,000 rows as text, with `more` if there are others.
    """
    return _Result(request, sql.query, _chosen_format(accept or "*/*"))


@dataclass(frozen=True)
class Column:
    name: str
    type: str


@dataclass(frozen=True)
class TableShape:
    name: str
    kind: Annotated[str, Field(description="input, derived, view or external")]
    time: str
    key: tuple[str, ...] | None
    columns: list[Column]


def _shapes(store: Store) -> dict[str, TableShape]:
    tables, shapes = visible_tables(store), {}
    for name in sorted([*tables, *VIEWS]):
        table = tables[VIEWS.get(name, name)]
        kind = "external" if name in store.external else "derived" if table.owner else "input"
        columns = [Column(*each) for each in visible_columns(table).items()]
        shapes[name] = TableShape(name, "view" if name in VIEWS else kind, table.time, table.key, columns)
    return shapes


@_tables.get("/tables")
def list_tables(service: Running) -> list[TableShape]:
    """The tables and views that SQL can read, with their columns."""
    with service.reading() as store:
        return list(_shapes(store).values())


@_tables.get("/tables/{table:name}")
def get_table(service: Running, table: str) -> TableShape:
    """One table's columns."""
    with service.reading() as store:
        shapes = _shapes(store)
    return shapes[known("table", table, shapes)]


router.include_router(_queries)
router.include_router(_tables)
