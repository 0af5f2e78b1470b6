"""The DuckDB connection in which all SQL runs. It can reach no file, network or extension."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from tsbaseline.errors import QueryError
from tsbaseline.store.sqltext import literal


def open_workspace(
    path: Path | None, *, timezone: str, read_only: bool, memory_limit: str | None
) -> DuckDBPyConnection:
    options: dict[str, str | bool | int | float | list[str]] = {
        "enable_external_access": False,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
    }
    if memory_limit:
        options["memory_limit"] = memory_limit
    db = duckdb.connect(path or ":memory:", read_only=read_only, config=options)
    db.execute(f"SET TimeZone = {literal(timezone)}; SET enable_progress_bar = false")
    return db


@contextmanager
def read_only_query(db: DuckDBPyConnection, sql: str) -> Iterator[DuckDBPyConnection]:
    """Run one SELECT in a read-only transaction; the parser alone lets `WITH x AS (DELETE ...)` through."""
    try:
        kinds = [statement.type.name for statement in db.extract_statements(sql)]
        if kinds == ["MULTI"]:
            # A PIVOT hides further statements. As a subquery it can only be a query.
            sql = f"SELECT * FROM (\n{sql.rstrip().removesuffix(';')}\n)"
        elif kinds != ["SELECT"]:
            raise QueryError("only one read-only query is allowed: SELECT, WITH, FROM, DESCRIBE, SUMMARIZE or SHOW")
        db.execute("BEGIN TRANSACTION READ ONLY")
        try:
            yield db.execute(sql)
        finally:
            db.execute("ROLLBACK")
    except duckdb.Error as error:
        raise QueryError(str(error)) from None
