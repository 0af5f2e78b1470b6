"""A user's SQL over one frame, in a DuckDB of its own that can reach no file, network or table."""

from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import duckdb

from tsbaseline.analyses.relations import no_rows
from tsbaseline.analyses.statements import Statement
from tsbaseline.pipelines.api import RowError, Schema
from tsbaseline.pipelines.schemas import sql_columns
from tsbaseline.store.workspace import open_workspace

if TYPE_CHECKING:
    import polars as pl

INPUT = "input"


class _Stream:
    """Is registered once and lent each frame in turn, as registering takes about as long as a small query."""

    frame: "pl.DataFrame"

    def __arrow_c_schema__(self) -> object:
        return self.frame.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.frame.__arrow_c_stream__()


class FrameSql:
    """Connects when it is first used, and again after `close`."""

    def __init__(self, zone: ZoneInfo) -> None:
        self._zone = zone
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._stream: _Stream | None = None

    @property
    def db(self) -> duckdb.DuckDBPyConnection:
        if self._connection is None:
            self._connection = open_workspace(
                None, timezone=self._zone.key, read_only=False, memory_limit=None, spill="", threads=1
            )
        return self._connection

    def bind(self, statement: Statement, query: str, schema: Schema) -> dict[str, str]:
        """The columns and SQL types of `query`, which holds `statement`."""
        return statement.bind(self.db, f"WITH {INPUT} AS {no_rows(sql_columns(schema))} {query}", schema)

    def names(self, query: str, schema: Schema) -> list[str]:
        """The columns of a query that binds, as it names them."""
        self.db.execute(f"CREATE TEMP VIEW {INPUT} AS {no_rows(sql_columns(schema))}")
        try:
            return self.db.sql(query).columns
        finally:
            self.db.execute(f"DROP VIEW {INPUT}")

    def run(self, query: str, frame: "pl.DataFrame") -> "pl.DataFrame":
        """Every frame must have the columns of the first."""
        import polars as pl

        stream = self._stream or _Stream()
        stream.frame = frame
        if self._stream is None:
            self.db.register(INPUT, stream)
            self._stream = stream
        try:
            return pl.DataFrame(self.db.sql(query).to_arrow_table())
        except (duckdb.DataError, duckdb.InvalidInputException) as error:
            raise RowError(" ".join(str(error).split("\n\nLINE ")[0].split())) from None
        finally:
            stream.frame = frame.clear()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = self._stream = None
