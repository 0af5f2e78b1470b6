"""The service's side: it keeps the processes, and hands them rows from one snapshot of the store."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, fields, replace
from multiprocessing import Pipe

import pyarrow as pa

from tsbaseline.analyses.preview import Trial
from tsbaseline.config.settings import Settings
from tsbaseline.errors import QueryError, StoreUnavailable
from tsbaseline.schedule.instants import SECOND
from tsbaseline.server.sandbox.wire import DONE, MORE, RESULT, SCAN, Format, Job
from tsbaseline.store import ExternalTable, Range, Store, Table
from tsbaseline.store.sqltext import identifier
from tsbaseline.store.tables import VIEWS
from tsbaseline.store.tdengine.needs import mentions

_BATCH_ROWS = 32_768
_LISTS_TABLES = re.compile(r"\b(show|describe|information_schema|(duckdb|sqlite|pragma|pg)_\w+)\b", re.IGNORECASE)


def visible_tables(store: Store) -> dict[str, Table]:
    """Those that users can query, without the product's working state."""
    return {name: table for name, table in store.tables.items() if not (table.owner and name.startswith("_"))}


def visible_columns(table: Table) -> dict[str, str]:
    return {column: kind for column, kind in table.columns.items() if not column.startswith("_")}


def _batches(store: Store, name: str, columns: list[str], ranges: list[Range]) -> Iterator[bytes]:
    reader = store.db.sql(f"FROM {store.scan(name, *ranges, columns=columns)}").to_arrow_reader(_BATCH_ROWS)
    with closing(reader):
        for batch in reader:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema) as writer:
                writer.write_batch(batch)
            yield sink.getvalue().to_pybytes()


class _Process:
    def __init__(self) -> None:
        self._link, theirs = Pipe()
        # None of the service's variables, since those hold its secrets.
        environment = {
            **{name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ},
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "ARROW_DEFAULT_MEMORY_POOL": "system",
            "OPENBLAS_NUM_THREADS": "1",
            "POLARS_MAX_THREADS": "1",
        }
        with theirs:
            self.child = subprocess.Popen(
                [sys.executable, "-P", "-m", "tsbaseline.server.sandbox", str(theirs.fileno())],
                env=environment,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the service, which lets its queries finish.
                start_new_session=True,
            )
        self.reusable = True

    def run(self, store: Store, job: Job) -> list[bytes]:
        self.reusable = False
        result: list[bytes] = []
        batches: Iterator[bytes] = iter(())
        self._send(json.dumps(asdict(job)).encode(), job)
        try:
            while True:
                message = self._receive(job)
                kind, content = message[:1], message[1:]
                if kind == RESULT:
                    result.append(content)
                elif kind in (SCAN, MORE):
                    if kind == SCAN:
                        name, columns, ranges = json.loads(content)
                        batches = _batches(store, name, columns, [Range(*part) for part in ranges])
                    self._send(next(batches, b""), job)
                else:
                    error, spent = json.loads(content)
                    self.reusable = not spent
                    if kind == DONE:
                        return result
                    raise QueryError(error)
        finally:
            # Closes a scan that was not read to its end, even if an error's traceback keeps this frame.
            del batches

    def _send(self, message: bytes, job: Job) -> None:
        try:
            self._link.send_bytes(message)
        except OSError:
            raise self._why_it_ended(job) from None

    def _receive(self, job: Job) -> bytes:
        try:
            return self._link.recv_bytes()
        except (OSError, EOFError):
            raise self._why_it_ended(job) from None

    def _why_it_ended(self, job: Job) -> Exception:
        code = self.child.wait()
        if code == -signal.SIGALRM:
            return QueryError(f"the query took longer than {job.timeout_s:g} s (server.sql_timeout)")
        if code in (-signal.SIGKILL, -signal.SIGTERM):
            return StoreUnavailable("the query's process was stopped; try again")
        return QueryError(f"the query's process failed with status {code}; it may be that {job.out_of_memory}")

    def end(self) -> None:
        self.child.kill()
        self.child.wait()
        self._link.close()


class Sandbox:
    """Any number of threads may call `run`; each gets a process, which is started on first need."""

    def __init__(self) -> None:
        self._idle: list[_Process] = []
        self._busy: set[_Process] = set()
        self._lock, self._closed = threading.Lock(), False

    def run(self, store: Store, settings: Settings, sql: str, format: Format) -> list[bytes]:
        """The whole result in pieces, or an error and none of it."""
        named, tables = _named_in(store, sql), visible_tables(store)
        # Each table that is set up costs milliseconds, so most queries get only those that they name.
        if not _LISTS_TABLES.search(sql):
            try:
                return self._run(store, _job(settings, sql, format, named))
            except QueryError as error:
                if not str(error).startswith("Catalog Error: Table"):
                    raise
        return self._run(store, _job(settings, sql, format, [each for each in tables.values() if each.columns]))

    def preview(self, store: Store, settings: Settings, trial: Trial) -> list[bytes]:
        """An `analyses.preview.Preview` as JSON."""
        texts = [trial.name, *(str(trial.values.get(key, "")) for key in ("source", "sql", "into"))]
        tables = _named_in(store, " ".join([*texts, *map(identifier, texts)]))
        shapes = [{field.name: getattr(table, field.name) for field in fields(Table)} for table in tables]
        return self._run(store, replace(_job(settings, "", "json", []), tables=shapes, trial=asdict(trial)))

    def _run(self, store: Store, job: Job) -> list[bytes]:
        process = self._take()
        try:
            return process.run(store, job)
        finally:
            with self._lock:
                self._busy.discard(process)
                if process.reusable and not self._closed:
                    self._idle.append(process)
                else:
                    process.end()

    def _take(self) -> _Process:
        with self._lock:
            if self._closed:
                raise StoreUnavailable("the service is stopping")
            while self._idle and self._idle[-1].child.poll() is not None:
                self._idle.pop().end()
            process = self._idle.pop() if self._idle else _Process()
            self._busy.add(process)
            return process

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._busy:
                with suppress(OSError):
                    process.child.kill()
            while self._idle:
                self._idle.pop().end()


def _named_in(store: Store, sql: str) -> list[Table]:
    store.discover(sql)
    text = sql + "".join(f" {source}" for view, source in VIEWS.items() if mentions(sql, view))
    named = [table for name, table in visible_tables(store).items() if mentions(text, identifier(name)[1:-1])]
    for table in named:
        if isinstance(table, ExternalTable) and table.problem:
            raise QueryError(table.problem)
    return named


def _job(settings: Settings, sql: str, format: Format, tables: list[Table]) -> Job:
    server = settings.server
    return Job(
        sql,
        format,
        settings.timezone,
        [{"name": table.name, "columns": visible_columns(table), "time": table.time} for table in tables],
        server.sql_timeout.about / SECOND,
        server.sql_memory_mb,
        server.sql_max_rows,
        server.sql_max_result_mb,
    )
