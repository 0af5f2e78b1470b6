"""An empty database whose tables are streams of the service's rows. It lives for one query."""

import json
import re
import resource
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from multiprocessing.connection import Connection
from typing import Any
from weakref import ref

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from tsbaseline.errors import QueryError
from tsbaseline.server.sandbox.wire import MORE, SCAN
from tsbaseline.store import Range, Table
from tsbaseline.store.sqltext import identifier, identifiers
from tsbaseline.store.tdengine.needs import Need, needs_of
from tsbaseline.store.workspace import define_views, read_only_query

# These could only touch the throwaway database. They are refused so that nobody takes them to have worked.
_ACTING = re.compile(
    rb'"?((force_)?checkpoint|(en|dis)able_(logging|profiling)|truncate_duckdb_logs|\w+_grammar_extension'
    rb'|\w+_external_resource(_type)?)"?\s*\(',
    re.IGNORECASE,
)


@contextmanager
def _without_files() -> Iterator[None]:
    """The kernel opens no file or socket meanwhile, whatever DuckDB's own switch overlooks."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


class _Scan:
    """The service runs one scan at a time, so one that is interrupted by another takes its remaining rows at once."""

    def __init__(self, link: Connection, request: bytes) -> None:
        self._link, self._request, self._ended = link, request, False
        self.ready: deque[Any] = deque()

    def fetch(self) -> bool:
        if not self._ended:
            self._link.send_bytes(self._request)
            self._request, answer = MORE, self._link.recv_bytes()
            self._ended = not answer
            self.ready.extend(pa.ipc.open_stream(answer) if answer else ())
        return not self._ended


class _Rows:
    """What DuckDB reads as a table, any number of times."""

    def __init__(self, borrowed: "Borrowed", schema: Any, request: tuple[str, list[str], list[Range]]) -> None:
        self._borrowed, self._schema, self._request = borrowed, schema, request

    def __arrow_c_schema__(self) -> Any:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        batches = (batch.cast(self._schema) for batch in self._borrowed.batches(*self._request))
        return pa.RecordBatchReader.from_batches(self._schema, batches).__arrow_c_stream__()


class Borrowed:
    def __init__(self, db: DuckDBPyConnection, link: Connection, tables: list[Table]) -> None:
        self._db, self._link, self._prepared = db, link, False
        self._tables = {f"tsb_shapes.t{number}": table for number, table in enumerate(tables)}
        self._latest: ref[_Scan] | None = None

    def batches(self, name: str, columns: list[str], ranges: list[Range]) -> Iterator[Any]:
        request = SCAN + json.dumps([name, columns, [astuple(part) for part in ranges]]).encode()
        earlier = self._latest and self._latest()
        while earlier and earlier.fetch():
            pass
        del earlier
        scan = _Scan(self._link, request)
        self._latest = ref(scan)
        while scan.ready or scan.fetch():
            while scan.ready:
                yield scan.ready.popleft()

    @contextmanager
    def query(self, sql: str, *, to_read: str | None = None) -> Iterator[DuckDBPyConnection]:
        if not self._prepared:
            self._prepared = True
            self._prepare(to_read or sql)
        text = sql.encode()
        for place, _ in duckdb.tokenize(sql):
            if call := _ACTING.match(text, place):
                raise QueryError(f"only a read-only query is allowed, and {call[1].decode()}() changes things")
        with _without_files(), read_only_query(self._db, sql) as result:
            yield result

    def _prepare(self, sql: str) -> None:
        """Plan the query over empty tables, to borrow only the columns and the time range that it reads."""
        db = self._db
        db.execute("CREATE SCHEMA tsb_shapes; CREATE SCHEMA tsb_rows")
        for shape, table in self._tables.items():
            listed = ", ".join(f"{identifier(column)} {kind}" for column, kind in table.columns.items())
            db.execute(f"CREATE TABLE {shape} ({listed})")
            define_views(db, table, shape, replace=True)
        with _without_files():
            needs = needs_of(db, sql, self._tables) if self._tables else []
        for shape, table in self._tables.items():
            columns, ranges = _covering(table, [need for need in needs if need[0] == shape])
            schema = db.sql(f"SELECT {identifiers(columns)} FROM {shape}").to_arrow_table().schema
            name = shape.partition(".")[2]
            db.execute("USE tsb_rows")
            db.from_arrow(_Rows(self, schema, (table.name, columns, ranges))).create_view(name)
            db.execute(f"USE main; DROP TABLE {shape}")
            define_views(db, table, f"(SELECT {table.cast_from(columns)} FROM tsb_rows.{name})", replace=True)
        db.execute("SET lock_configuration = true")


def _covering(table: Table, needs: list[Need]) -> tuple[list[str], list[Range]]:
    """One scan that holds the rows of all that the query makes of the table."""
    if not needs:
        return list(table.columns), []
    columns = list(dict.fromkeys(column for _, read, _ in needs for column in read))
    ranges = needs[0][2]
    for _, _, others in needs[1:]:
        ranges = [_spanning(one, other) for one in ranges for other in others if one.column == other.column]
    return columns, [part for part in ranges if (part.start, part.end) != (None, None)]


def _spanning(one: Range, other: Range) -> Range:
    start = None if one.start is None or other.start is None else min(one.start, other.start)
    return replace(one, start=start, end=None if one.end is None or other.end is None else max(one.end, other.end))
