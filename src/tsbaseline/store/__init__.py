"""Where rows are kept. A store only keeps and returns them; all SQL runs in DuckDB."""

from pathlib import Path

from tsbaseline.errors import ConfigError
from tsbaseline.store.duckdb_backend import DuckDBBackend
from tsbaseline.store.protocol import Range, Table
from tsbaseline.store.store import Store

__all__ = ["Range", "Store", "Table", "open_store"]


def open_store(
    url: str, *, folder: Path, timezone: str = "UTC", read_only: bool = False, memory_limit: str | None = None
) -> Store:
    """`duckdb:///FILE` is relative to `folder`, `duckdb:////FILE` absolute, `duckdb:///:memory:` not kept."""
    scheme, _, rest = url.partition("://")
    if scheme != "duckdb" or not rest.startswith("/") or rest == "/":
        raise ConfigError("store.url: write it as duckdb:///FILE")
    path = None if rest == "/:memory:" else folder / Path(rest[1:]).expanduser()
    return Store(DuckDBBackend(path, timezone=timezone, read_only=read_only, memory_limit=memory_limit))
