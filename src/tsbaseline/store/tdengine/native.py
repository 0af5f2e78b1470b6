"""One read-only statement in TDengine's own dialect."""

import re
from typing import TYPE_CHECKING, Any

from tsbaseline.errors import QueryError
from tsbaseline.store.store import Store
from tsbaseline.store.tdengine.dialect import quoted
from tsbaseline.store.tdengine.link import NO_SUCH_DATABASE, Block, Fields, Link, Refused
from tsbaseline.store.tdengine.native_values import series_of, unused_name

if TYPE_CHECKING:
    import polars as pl

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z))|'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|`[^`]*`?|[\w.]+|\S""", re.DOTALL
)
# EXPLAIN ANALYZE runs its statement, and takes an INSERT too.
_READS = re.compile(r"(SHOW|DESC|DESCRIBE|(EXPLAIN (ANALYZE |VERBOSE \w+ |RATIO [\d.]+ )*)?(\( )*SELECT) ")
_NO_DATABASE_CHOSEN = (0x2616, 0x0380)
_MOST_BYTES = 1_000_000
_ATTEMPTS = 3


def native_query(store: Store, sql: str) -> "pl.DataFrame":
    """Bare table names are those of the store's database. Times are in UTC; a repeated name gets a suffix."""
    import polars as pl

    if store.server is None:
        raise QueryError("a native query goes to TDengine, and this store is a DuckDB file")
    try:
        fields, blocks = _in_own_database(store.server.link, _one_read(sql))
    except Refused as error:
        raise QueryError(str(error)) from None
    columns: dict[str, pl.Series] = {}
    for place, (name, kind) in enumerate(fields):
        values: list[Any] = []
        for block in blocks:
            values += block[place]
        columns[unused_name(name, list(columns))] = series_of(values, kind)
    return pl.DataFrame(columns)


def _one_read(sql: str) -> str:
    if len(sql.encode(errors="replace")) > _MOST_BYTES:
        raise QueryError("the query is longer than TDengine's limit of 1 MB")
    tokens = [token for token in _TOKEN.finditer(sql) if not token["comment"]]
    while tokens and tokens[-1][0] == ";":
        tokens.pop()
    words = [token[0].upper() for token in tokens]
    # The server would silently drop what follows a semicolon or a NUL.
    if ";" in words or "\0" in sql or not _READS.match(" ".join(words) + " "):
        raise QueryError("only one read-only query is allowed: SELECT, SHOW, DESCRIBE or EXPLAIN SELECT")
    return sql[tokens[0].start() : tokens[-1].end()]


def _in_own_database(link: Link, sql: str) -> tuple[Fields, list[Block]]:
    attempt = 1
    while True:
        link.execute(f"USE {quoted(link.address.database)}", unless=NO_SUCH_DATABASE)
        try:
            return link.exchange("query", sql, list)
        except Refused as error:
            # A connection that was made anew in between has no database.
            if error.code not in _NO_DATABASE_CHOSEN or attempt == _ATTEMPTS:
                raise
        attempt += 1
