"""Where rows are kept. A store only keeps and returns them; all SQL runs in DuckDB."""

from pathlib import Path

from tsbaseline.errors import ConfigError
from tsbaseline.store.duckdb_backend import DuckDBBackend
from tsbaseline.store.protocol import ExternalTable, Range, Table
from tsbaseline.store.store import Store

__all__ = ["ExternalTable", "Range", "Store", "Table", "open_store"]


def open_store(
    url: str,
    *,
    folder: Path,
    timezone: str = "UTC",
    read_only: bool = False,
    memory_limit: str | None = None,
    password: str | None = None,
    timeout_s: float = 30,
) -> Store:
    """`duckdb:///FILE` is relative to `folder`, `duckdb:////FILE` absolute, `duckdb:///:memory:` not kept.

    `taosws://`, `taoswss://` and `taos://` name a TDengine database, which has `timeout_s` to answer.
    """
    scheme, _, rest = url.partition("://")
    if scheme in ("taosws", "taoswss", "taos"):
        from tsbaseline.store.tdengine.address import Address
        from tsbaseline.store.tdengine.backend import NoDatabase, TDengineBackend
        from tsbaseline.store.tdengine.link import Link
        from tsbaseline.store.tdengine.session import Session

        link = Link(Address.parse(url, password), timeout_s)
        try:
            backend = TDengineBackend(link, timezone=timezone, read_only=read_only, memory_limit=memory_limit)
        except NoDatabase:
            # As with a file, reading makes nothing, and an absent store reads as an empty one.
            empty = DuckDBBackend(None, timezone=timezone, read_only=False, memory_limit=memory_limit)
            return Store(empty, Session(link.another(), empty.db))
        return Store(backend, backend.session)
    if scheme == "duckdb" and rest.startswith("/") and rest != "/":
        path = None if rest == "/:memory:" else folder / Path(rest[1:]).expanduser()
    else:
        raise ConfigError(
            "store.url: write it as duckdb:///FILE, taosws://HOST:6041/DATABASE or taos://HOST:6030/DATABASE"
        )
    return Store(DuckDBBackend(path, timezone=timezone, read_only=read_only, memory_limit=memory_limit))
