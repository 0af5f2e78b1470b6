"""The process that runs queries, one at a time, under limits that the kernel keeps."""

import io
import json
import os
import resource
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from tsbaseline.errors import QueryError, TsbaselineError
from tsbaseline.project.queries import UserQuery, csv_pieces, json_pieces, user_query
from tsbaseline.server.sandbox.borrowed import Borrowed
from tsbaseline.server.sandbox.wire import DONE, FAILED, RESULT, Job
from tsbaseline.store import Table
from tsbaseline.store.cells import first_cells
from tsbaseline.store.sqltext import literal
from tsbaseline.store.workspace import open_workspace

_MB = 1 << 20
_LONGEST_ERROR = 4000
_MOST_CELL_ROWS = 10_000
# A process that has grown by more than this gives the memory back by ending.
_KEPT_BYTES = 128 * _MB
_PREVIEWS = "tsbaseline.server.sandbox.previews"
_USAGE = Path("/proc/self/statm")
_NO_MEMORY = ("Out of Memory Error", "bad_alloc", "MemoryError", "failed to allocate", "alloc of size")


@dataclass(frozen=True)
class _Counted(UserQuery):
    most: int = 0

    def batches(self, expressions: str) -> Iterator[list[Any]]:
        return self.within_limit(super().batches(expressions))

    def within_limit(self, batches: Iterator[Any]) -> Iterator[Any]:
        rows = 0
        for batch in batches:
            rows += len(batch)
            if rows > self.most:
                raise QueryError(f"the result has more than {self.most} rows (server.sql_max_rows); add a LIMIT")
            yield batch


def _arrow_pieces(rows: _Counted) -> Iterator[bytes]:
    reader, sink = rows.arrow_reader(), io.BytesIO()
    with pa.ipc.new_stream(sink, reader.schema) as writer:
        for batch in rows.within_limit(reader):
            writer.write_batch(batch)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _pieces(rows: _Counted, job: Job) -> Iterator[bytes]:
    if job.format == "cells":
        columns = {name: str(kind) for name, kind in rows.columns.items()}
        cells = first_cells(rows.db, columns, rows.source, min(_MOST_CELL_ROWS, job.max_rows))
        return iter([json.dumps(cells, default=vars).encode()])
    text = csv_pieces if job.format == "csv" else json_pieces
    return _arrow_pieces(rows) if job.format == "arrow" else map(str.encode, text(rows))


def _send(link: Connection, pieces: Iterable[bytes], job: Job) -> None:
    size = 0
    for piece in pieces:
        size += len(piece)
        if size > job.max_result_mb * _MB:
            raise QueryError(f"the result is larger than {job.max_result_mb} MB (server.sql_max_result_mb)")
        for start in range(0, len(piece), _MB):
            link.send_bytes(RESULT + piece[start : start + _MB])


def _answer(db: DuckDBPyConnection, link: Connection, job: Job) -> None:
    if job.trial:
        _send(link, [import_module(_PREVIEWS).previewed(Borrowed(db, link, []), job)], job)
        return
    db.execute(f"SET TimeZone = {literal(job.timezone)}; SET memory_limit = '{job.memory_mb}MiB'")
    with user_query(Borrowed(db, link, [Table(**table) for table in job.tables]), job.sql) as query:
        _send(link, _pieces(_Counted(query.db, query.source, query.columns, query.cleanup, job.max_rows), job), job)


def _allocated() -> int | None:
    """Only Linux says, and only there does the limit cover all memory."""
    return int(_USAGE.read_text().split()[5]) * resource.getpagesize() if _USAGE.exists() else None


def _empty_database() -> DuckDBPyConnection:
    return open_workspace(None, timezone="UTC", read_only=False, memory_limit=None, spill="", threads=1)


def _load_lazy_imports() -> None:
    """No file can be opened while a query runs."""
    import_module("pyarrow.compute")
    with closing(_empty_database()) as db:
        db.from_arrow(db.sql("SELECT now(), 'a'").to_arrow_reader().read_all()).fetchall()


def main(link: Connection) -> None:
    os.nice(5)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _load_lazy_imports()
    at_rest = _allocated()
    while True:
        with closing(_empty_database()) as db:
            job = Job(**json.loads(link.recv_bytes()))
            if at_rest:
                hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
                if job.trial and _PREVIEWS not in sys.modules:
                    # The engine's code is no part of what a preview may use.
                    resource.setrlimit(resource.RLIMIT_DATA, (hard, hard))
                    before = _allocated() or 0
                    import_module(_PREVIEWS)
                    at_rest += (_allocated() or 0) - before
                most = at_rest + job.memory_mb * _MB
                resource.setrlimit(resource.RLIMIT_DATA, (most if hard < 0 else min(most, hard), hard))
            # The signal's default action ends the process, also one whose service is gone.
            signal.setitimer(signal.ITIMER_REAL, job.timeout_s)
            outcome, message = DONE, ""
            try:
                _answer(db, link, job)
            except (TsbaselineError, duckdb.Error, pa.ArrowException, MemoryError, RecursionError) as error:
                outcome, message = FAILED, str(error)[:_LONGEST_ERROR]
                if isinstance(error, MemoryError) or any(sign in message for sign in _NO_MEMORY):
                    message = job.out_of_memory
            signal.setitimer(signal.ITIMER_REAL, 0)
            spent = message == job.out_of_memory or (_allocated() or 0) - (at_rest or 0) > _KEPT_BYTES
            link.send_bytes(outcome + json.dumps([message, spent]).encode())


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        main(Connection(int(sys.argv[1])))
