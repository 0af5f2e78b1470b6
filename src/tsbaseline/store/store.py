"""Tables, repeatable writes, sequence numbers and progress marks, the same on every backend."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection, Error

from tsbaseline.errors import ConfigError, InputError, StoreError
from tsbaseline.schedule.instants import HOUR, Instant
from tsbaseline.store.migrations import bring_up_to_date
from tsbaseline.store.protocol import (
    DEFINITION,
    DROPPED_SEQ,
    LAST_SEQ,
    REMOVED_SEQ,
    SEQ,
    Backend,
    ExternalTable,
    Range,
    Table,
)
from tsbaseline.store.sqltext import identifier, same
from tsbaseline.store.tables import BUILT_IN, VIEWS

if TYPE_CHECKING:
    import polars as pl

    from tsbaseline.store.tdengine.external import Externals
    from tsbaseline.store.tdengine.remote import RemoteTable
    from tsbaseline.store.tdengine.session import Session


class _Loan:
    """DuckDB holds what it was lent until the transaction ends. Lent through this, the rows can be taken back."""

    def __init__(self, frame: "pl.DataFrame") -> None:
        import polars as pl

        # DuckDB cannot read a column that has no type.
        self.frame = frame.cast({pl.Null: pl.String}) if pl.Null in frame.dtypes else frame

    def __arrow_c_schema__(self) -> object:
        return self.frame.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__()


class Store:
    """Queries passed in, and relations handed out, are SQL text for `db`, a DuckDB connection."""

    def __init__(self, backend: Backend, server: "Session | None" = None) -> None:
        self.backend, self.server = backend, server
        self.db: DuckDBPyConnection = backend.db
        self._scratch_names = count()
        self._in_atomic = False
        self.external: dict[str, ExternalTable] = {}
        try:
            bring_up_to_date(backend)
            self._load()
            with self.atomic():
                for table in BUILT_IN:
                    self.define(table)
        except BaseException:
            backend.close()
            raise

    def _load(self) -> None:
        self._marks = self.backend.read_marks()
        self._deferred: dict[str, Any] = {}
        self.tables: dict[str, Table] = {
            value["name"]: Table.from_json(value) for name, value in self._marks.items() if name.startswith(DEFINITION)
        }
        self.tables |= self.external

    @property
    def own_tables(self) -> dict[str, Table]:
        """`tables` has the external ones too."""
        return {name: table for name, table in self.tables.items() if name not in self.external}

    @cached_property
    def _externals(self) -> "Externals":
        from tsbaseline.store.tdengine.external import Externals

        assert self.server
        return Externals(self.server)

    def attach(self, name: str, location: str, look_back: int) -> None:
        """Read another program's table, NAME or DATABASE.NAME on the store's server, as `name`."""
        if self.server is None:
            raise ConfigError(f"tables.{name}.external: only a TDengine store has external tables; see store.url")
        if name.lower() in {*map(str.lower, self.own_tables), *VIEWS}:
            raise ConfigError(f"tables.{name}.external: the store has a table {name} of its own; choose another name")
        self.tables[name] = self.external[name] = self._externals.describe(name, location, look_back)

    def discover(self, text: str, look_backs: Mapping[str, int] | None = None) -> None:
        """Attach the tables of other programs in the store's database whose names occur in `text`."""
        for name, location in self._externals.neighbours(text).items() if self.server else ():
            if name.lower() not in {*map(str.lower, self.tables), *VIEWS}:
                table = self._externals.describe(name, location, (look_backs or {}).get(name.lower(), HOUR))
                if table.problem is None:
                    self.tables[name] = self.external[name] = table

    def look_again(self) -> None:
        """Have scans fetch the rows of external tables anew. Relations of those that were handed out end here."""
        if self.external:
            self._externals.forget_rows()

    def refuse_external(self, name: str) -> None:
        if name.lower() in map(str.lower, self.external):
            raise InputError(
                f"{name} is written by another program, and tsbaseline only reads it; choose another table"
            )

    def _own(self, name: str) -> Table:
        self.refuse_external(name)
        return self.tables[name]

    def mark(self, name: str) -> Any:
        return self._marks.get(name)

    def marks(self, prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): value for name, value in self._marks.items() if name.startswith(prefix)}

    def set_marks(self, marks: Mapping[str, Any]) -> None:
        """Values are JSON; None removes a mark."""
        changed = {name: value for name, value in marks.items() if self._marks.get(name) != value}
        if changed:
            with self.atomic():
                self.backend.write_marks(self._deferred | changed)
                self._deferred = {}
        for name, value in changed.items():
            if value is None:
                self._marks.pop(name, None)
            else:
                self._marks[name] = value

    def defer_marks(self, marks: Mapping[str, Any]) -> None:
        """Set marks that are safe to lose, at no cost. They are stored with the next others, or on closing."""
        changed = {name: value for name, value in marks.items() if self._marks.get(name) != value}
        self._marks |= changed
        self._deferred |= changed

    def _store_deferred(self) -> None:
        if self._deferred:
            with self.atomic():
                # Entering drops them if another process has written since.
                if self._deferred:
                    self.backend.write_marks(self._deferred)
                self._deferred = {}

    def last_seq(self, name: str) -> int:
        """The number of the last write that changed the table; 0 if none has. It never goes back."""
        return int(self._marks.get(LAST_SEQ + name, 0))

    def dropped_seq(self, name: str) -> int:
        """The number of the write that last dropped the table, removed rows and all; 0 if none has."""
        return int(self._marks.get(DROPPED_SEQ + name, 0))

    def define(self, table: Table) -> Table:
        """Create a table, or add columns to it and change their types. Columns that it has stay."""
        self.refuse_external(table.name)
        if self._extended(table) != self.tables.get(table.name):
            with self.atomic():
                # Worked out again: another process may have just defined it.
                extended = self._extended(table)
                self.backend.define(extended, self.tables.get(table.name))
                self.set_marks({DEFINITION + table.name: asdict(extended)})
                self.tables[table.name] = extended
        return self.tables[table.name]

    def _extended(self, table: Table) -> Table:
        before = self.tables.get(table.name)
        if before and (before.time, before.key) != (table.time, table.key):
            raise StoreError(f"table {table.name} is stored with time {before.time!r} and key {before.key}")
        return replace(table, columns={**before.columns, **table.columns}) if before else table

    def drop(self, name: str) -> None:
        self.refuse_external(name)
        with self.atomic():
            if name not in self.tables:
                return  # An interrupted drop has just been completed.
            self.backend.drop(self.tables.pop(name))
            seq = self.last_seq(name) + 1
            self.set_marks({DEFINITION + name: None, LAST_SEQ + name: seq, DROPPED_SEQ + name: seq})

    def scan(self, name: str, *ranges: Range, columns: Sequence[str] | None = None, removed: bool = False) -> str:
        """A relation of the rows within all `ranges`. Name the columns you need; `_seq` is one of them.

        With `removed`, the rows that were replaced or removed; `_removed_seq` says by which write.
        """
        table = self.tables[name]
        if name in self.external:
            return self._externals.scan(name, columns or list(table.columns), ranges)
        everything = [*table.columns, SEQ, *([REMOVED_SEQ] if removed else [])]
        return self.backend.scan(table, columns or everything, ranges, removed=removed)

    def remote(self, name: str) -> "RemoteTable | None":
        """The table as TDengine's SQL knows it; None if it is not on a server."""
        if name in self.external:
            return self._externals.remote.get(name)
        if self.server is None:
            return None
        from tsbaseline.store.tdengine.backend import TDengineBackend
        from tsbaseline.store.tdengine.remote import RemoteTable

        if not isinstance(self.backend, TDengineBackend):
            return None
        return RemoteTable.own(self.server, self.backend.mirror(self.tables[name]).supertable)

    def earliest(self, name: str, column: str, start: Instant) -> Instant | None:
        """The least time in a column from `start` on. No rows are fetched to find it."""
        if remote := self.remote(name):
            return remote.earliest(column, [Range(column, start)])
        rows = self.scan(name, Range(column, start), columns=[column])
        found: Instant | None = self.value(f"SELECT epoch_us((FROM {rows} ORDER BY 1 LIMIT 1))")
        return found

    def write(self, name: str, query: str, *ranges: Range, replacing: str | None = None) -> int:
        """Store the rows of `query`, matched to columns by name, and return how many rows changed.

        In a keyed table the rows must differ in time or key; one equal to the stored row changes nothing.
        `replacing` is a condition on stored rows within `ranges`: those that meet it and are not written
        again are removed. New rows must lie within `ranges` too.
        """
        table = self._own(name)
        rows = self._typed(table, query)
        with self.atomic():
            if (table.key is None and replacing is None) or not self.holds_rows(name, ranges):
                return self._apply(table, rows, None, ranges)
            if table.key is None:
                stale = f"SELECT * FROM {self.scan(name, *ranges)} WHERE {replacing}"
                with self.scratch(f"SELECT * FROM {rows}") as new, self.scratch(stale) as retired:
                    return self._apply(table, new, retired, ranges)
            with self.scratch(f"SELECT * FROM {rows}") as new:
                return self._upsert(table, new, list(ranges), replacing)

    def add(self, name: str, query: str) -> int:
        """Store rows that are known to replace none, without comparing them with what is stored."""
        with self.atomic():
            return self._apply(self._own(name), self._typed(self.tables[name], query), None, ())

    def _typed(self, table: Table, query: str) -> str:
        given = set(self.db.sql(query).columns)
        if unknown := given - set(table.columns):
            raise StoreError(f"table {table.name} has no column {min(unknown)!r}")
        return f"(SELECT {table.cast_from(given)} FROM ({query}))"

    def remove(self, name: str, *ranges: Range, where: str = "true") -> int:
        self.refuse_external(name)
        with self.atomic(), self.scratch(f"SELECT * FROM {self.scan(name, *ranges)} WHERE {where}") as retired:
            return self._apply(self.tables[name], None, retired, ranges)

    def _upsert(self, table: Table, new: str, ranges: list[Range], replacing: str | None) -> int:
        if replacing is None:
            time = identifier(table.time)
            first, last = self.row(f"SELECT epoch_us(min({time})), epoch_us(max({time})) FROM {new}")
            if first is None:
                return 0
            ranges.append(Range(table.time, first, last + 1))
        stored = self.scan(table.name, *ranges)
        touched = f"""SELECT * FROM {stored} stored WHERE ({replacing or "false"})
            OR EXISTS (SELECT 1 FROM {new} new WHERE {same(table.identity, "stored", "new")})"""
        with self.scratch(touched) as old:
            if not self.value(f"SELECT count(*) FROM {old}"):
                return self._apply(table, new, None, ranges)
            equal = same(table.columns, "old", "new")
            with self.scratch(f"SELECT * FROM {old} old ANTI JOIN {new} new ON {equal}") as retired:
                return self._apply(table, f"(SELECT * FROM {new} new ANTI JOIN {old} old ON {equal})", retired, ranges)

    def _apply(self, table: Table, add: str | None, retire: str | None, ranges: Sequence[Range]) -> int:
        seq = self.last_seq(table.name) + 1
        retired = int(self.value(f"SELECT count(*) FROM {retire}")) if retire else 0
        added = self.backend.apply(table, seq, add=add, retire=retire if retired else None, ranges=ranges)
        if added or retired:
            self.set_marks({LAST_SEQ + table.name: seq})
        return max(added, retired)

    def holds_rows(self, name: str, ranges: Sequence[Range]) -> bool:
        if not self.last_seq(name):
            return False
        return not ranges or self.backend.has_rows(self.tables[name], ranges)

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Group writes. Not every backend can undo them, so write progress last. Nested uses join the outer."""
        if self._in_atomic:
            yield
            return
        self._in_atomic = True
        try:
            with self.backend.atomic():
                if self.backend.marks_are_stale():
                    self._load()
                yield
        except BaseException:
            self._load()
            raise
        finally:
            self._in_atomic = False

    @contextmanager
    def scratch(self, query: str) -> Iterator[str]:
        """The name of a temporary table that holds the rows of `query`."""
        name = f"_scratch_{next(self._scratch_names)}"
        self.db.execute(f"CREATE TEMP TABLE {name} AS {query}")
        try:
            yield name
        except BaseException:
            # A failed transaction takes no more statements, and its rollback drops the table.
            if not self._in_atomic:
                self.db.execute(f"DROP TABLE IF EXISTS {name}")
            raise
        self.db.execute(f"DROP TABLE {name}")

    @contextmanager
    def lent(self, frame: "pl.DataFrame") -> Iterator[str]:
        """The name under which SQL can read a frame."""
        name, loan = f"_frame_{next(self._scratch_names)}", _Loan(frame)
        self.db.register(name, loan)
        try:
            yield name
        except BaseException:
            if not self._in_atomic:
                self.db.unregister(name)
            raise
        self.db.unregister(name)
        loan.frame = loan.frame.clear()

    def row(self, query: str) -> tuple[Any, ...]:
        """The first row of a query, or an empty tuple."""
        rows = self.db.execute(query).fetchall()
        return rows[0] if rows else ()

    def frame(self, query: str) -> "pl.DataFrame":
        frame: pl.DataFrame = self.db.sql(query).pl()
        return frame

    def value(self, query: str) -> Any:
        return next(iter(self.row(query)), None)

    @contextmanager
    def exclusively(self, claim: str, wait_s: float) -> Iterator[None]:
        """Keep other processes from the same `claim`, which completes "another process is ..."."""
        with self.backend.exclusively(claim, wait_s):
            with self.atomic():
                pass  # Takes in what the last holder wrote.
            yield
            if self.server:
                self._store_deferred()

    def query(self, sql: str, *, to_read: str | None = None) -> AbstractContextManager[DuckDBPyConnection]:
        """A user's read-only query, executed; fetch from the connection inside the `with` block.

        `to_read` is the query whose rows the block will ask for, if `sql` only probes it.
        """
        read = to_read or sql
        self.discover(read)
        if self.external:
            self._externals.define_views(read, self.external)
        self.backend.prepare(read, self.own_tables)
        if self.external:
            self._externals.fill_views(read)
        return self.backend.query(sql)

    def close(self) -> None:
        with suppress(StoreError, Error):
            self._store_deferred()
        self.backend.close()
        if self.server:
            self.server.close()
