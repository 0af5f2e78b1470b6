"""How far an analysis has come. It is written last, so whatever a crash cuts short is simply done again."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from tsbaseline.analyses.definitions import Definition
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store

PREFIX = "analysis:"


@dataclass(frozen=True)
class Bookmark:
    fingerprint: str
    # The last write of each table that it reads. An external table has none, and gets the time it was read until.
    seqs: dict[str, int]
    until: Instant
    horizon: Instant
    # Until then there is nothing to do unless a table changes.
    due_at: Instant
    # The trigger's own.
    state: dict[str, Any] = field(default_factory=dict)
    redo_from: Instant | None = None
    # The columns of the output that tell its partitions apart.
    partition: list[str] = field(default_factory=list)
    # The last write of the output. A later one is from an attempt that failed.
    output_seq: int = 0
    # Where each external table that it reads lies.
    locations: dict[str, str] = field(default_factory=dict)

    def is_idle(self, store: Store, until: Instant) -> bool:
        unchanged = all(name not in store.external and store.last_seq(name) == seq for name, seq in self.seqs.items())
        return unchanged and until < self.due_at and self.redo_from is None

    def save(self, store: Store, name: str, *, lazily: bool = False) -> None:
        """`lazily` leaves it to the store's next write. A crash before that has one step done again."""
        seqs = {table: self.until if table in store.external else seq for table, seq in self.seqs.items()}
        mark = {PREFIX + name: asdict(replace(self, seqs=seqs, locations=_locations(store, seqs)))}
        (store.defer_marks if lazily and not store.server else store.set_marks)(mark)


def bookmark_of(store: Store, definition: Definition) -> Bookmark | None:
    """None if the analysis has not run under this definition, or ran on other external tables."""
    mark = store.mark(PREFIX + definition.name)
    if not mark or mark["fingerprint"] != definition.fingerprint:
        return None
    bookmark = Bookmark(**mark)
    return bookmark if bookmark.locations == _locations(store, bookmark.seqs) else None


def _locations(store: Store, names: Iterable[str]) -> dict[str, str]:
    return {name: store.external[name].location for name in names if name in store.external}


def forget(store: Store, name: str) -> None:
    store.set_marks({PREFIX + name: None})
