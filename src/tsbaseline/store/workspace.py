"""The DuckDB connection in which all SQL runs. It can reach no file, network or extension."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from tsbaseline.errors import ConfigError, QueryError
from tsbaseline.resources import SQL_FOLDER
from tsbaseline.store.protocol import Table
from tsbaseline.store.sqltext import identifier, identifiers, literal
from tsbaseline.store.tables import VIEWS


def open_workspace(
    path: Path | None,
    *,
    timezone: str,
    read_only: bool,
    memory_limit: str | None,
    spill: str | None = None,
    threads: int | None = None,
) -> DuckDBPyConnection:
    """`spill` is the folder for what does not fit in memory; by default it lies beside the file, and "" is none."""
    options: dict[str, str | bool | int | float | list[str]] = {
        # The folder cannot be chosen once access is off.
        **({"temp_directory": spill} if spill is not None else {"enable_external_access": False}),
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
    }
    if memory_limit:
        options["memory_limit"] = memory_limit
    if threads:
        options["threads"] = threads
    try:
        db = duckdb.connect(path or ":memory:", read_only=read_only, config=options)
    except (duckdb.ParserException, duckdb.InvalidInputException) as error:
        raise ConfigError(f"store.memory_limit: {error}") from None
    if spill is not None:
        db.execute("SET enable_external_access = false")
    db.execute(f"SET TimeZone = {literal(timezone)}; SET enable_progress_bar = false")
    return db


def define_views(db: DuckDBPyConnection, table: Table, source: str, *, replace: bool) -> None:
    """Let users query the rows in `source` by the table's name."""
    if table.owner and table.name.startswith("_"):
        # The product's own working state is not for users to query.
        return
    shown = identifiers(column for column in table.columns if not column.startswith("_"))
    verb = "CREATE OR REPLACE" if replace else "CREATE"
    db.execute(f"{verb} VIEW main.{identifier(table.name)} AS SELECT {shown} FROM {source}")
    for view in (view for view, of in VIEWS.items() if of == table.name):
        text = (SQL_FOLDER / "views" / f"{view}.sql").read_text(encoding="utf-8")
        db.execute(f"CREATE OR REPLACE VIEW main.{view} AS {text}")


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
