"""The part of a store that works in its DuckDB connection: temporary tables, lent frames and fetched results."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from duckdb import DuckDBPyConnection

from tsbaseline.store.duckdb_backend import DuckDBBackend
from tsbaseline.store.protocol import Backend

if TYPE_CHECKING:
    import polars as pl


class Scratch(NamedTuple):
    name: str
    rows: int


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


class Scratching:
    backend: Backend
    db: DuckDBPyConnection
    _scratch_names: Iterator[int]
    _in_atomic: bool

    @contextmanager
    def scratch(self, query: str) -> Iterator[str]:
        """The name of a temporary table that holds the rows of `query`."""
        with self._counted(query) as kept:
            yield kept.name

    def _begin(self) -> None:
        """What is made inside `atomic` must be part of its transaction, for a rollback to tidy it away."""
        if isinstance(self.backend, DuckDBBackend):
            self.backend.begin()

    @contextmanager
    def _counted(self, query: str) -> Iterator[Scratch]:
        name = f"_scratch_{next(self._scratch_names)}"
        self._begin()
        rows = self.value(f"CREATE TEMP TABLE {name} AS {query}")
        try:
            yield Scratch(name, rows)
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
        self._begin()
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
        import polars as pl

        # Quicker by a third than `.pl()` for a few rows.
        return pl.DataFrame(self.db.sql(query).to_arrow_table())

    def value(self, query: str) -> Any:
        return next(iter(self.row(query)), None)
