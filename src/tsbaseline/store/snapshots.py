"""A store that stays open for long: readers beside its writer, and upkeep between uses."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection

from tsbaseline.errors import StoreError
from tsbaseline.store.duckdb_backend import DuckDBBackend
from tsbaseline.store.sqltext import literal
from tsbaseline.store.store import Store

if TYPE_CHECKING:
    from tsbaseline.store.tdengine.backend import TDengineBackend

# Checks bind users' SQL, note its mistakes and go on.
_BEGIN = """BEGIN TRANSACTION READ ONLY;
    SET current_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'"""
_MOST_MIRRORED_ROWS = 1_000_000


class _Snapshot(DuckDBBackend):
    """One read-only transaction on a connection of its own."""

    def __init__(self, db: DuckDBPyConnection, timezone: str) -> None:
        self.path, self.db = None, db
        db.execute(f"SET TimeZone = {literal(timezone)}; SET enable_progress_bar = false; {_BEGIN}")
        self._marks_seen = super().read_marks()

    def read_marks(self) -> dict[str, Any]:
        return self._marks_seen

    def write_marks(self, marks: Mapping[str, Any]) -> None:
        raise StoreError("a snapshot of the store cannot be written")

    def atomic(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()

    @contextmanager
    def query(self, sql: str) -> Iterator[DuckDBPyConnection]:
        """A user's query may fail, which ends a transaction, so it has its own. The snapshot moves on with it."""
        self.db.execute("ROLLBACK")
        try:
            with super().query(sql) as result:
                yield result
        finally:
            self.db.execute(_BEGIN)


def snapshot(connection: DuckDBPyConnection, timezone: str) -> Store:
    """A DuckDB store as it stands now, whatever is written later. Closing it closes `connection`."""
    try:
        return Store(_Snapshot(connection, timezone))
    except BaseException:
        connection.close()
        raise


def look_for_writes(store: Store) -> None:
    """Take in what other processes have written to a server."""
    if backend := _on_server(store):
        backend.look_for_writes()
        _take_in_marks(store)


@contextmanager
def held_still(store: Store) -> Iterator[None]:
    """A server has no snapshots, so there its writers wait meanwhile."""
    backend = _on_server(store)
    with backend.held_still() if backend else nullcontext():
        _take_in_marks(store)
        yield


def trim(store: Store, most_rows: int = _MOST_MIRRORED_ROWS) -> None:
    """Let go of a server's rows where many have piled up. Relations that were handed out end here."""
    store.look_again()
    if backend := _on_server(store):
        backend.trim_mirrors(most_rows)


def _take_in_marks(store: Store) -> None:
    if store.backend.marks_are_stale():
        with store.atomic():
            pass


def _on_server(store: Store) -> "TDengineBackend | None":
    if store.server is None:
        return None
    from tsbaseline.store.tdengine.backend import TDengineBackend

    return store.backend if isinstance(store.backend, TDengineBackend) else None
