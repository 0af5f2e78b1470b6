"""How far an analysis has come. It is written last, so whatever a crash cuts short is simply done again."""

from dataclasses import asdict, dataclass, field
from typing import Any

from tsbaseline.analyses.definitions import Definition
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store

PREFIX = "analysis:"


@dataclass(frozen=True)
class Bookmark:
    fingerprint: str
    # The last write of each table that it reads.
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

    def is_idle(self, store: Store, until: Instant) -> bool:
        unchanged = all(store.last_seq(name) == seq for name, seq in self.seqs.items())
        return unchanged and until < self.due_at and self.redo_from is None

    def save(self, store: Store, name: str) -> None:
        store.set_marks({PREFIX + name: asdict(self)})


def bookmark_of(store: Store, definition: Definition) -> Bookmark | None:
    """None if the analysis has not run under this definition."""
    mark = store.mark(PREFIX + definition.name)
    return Bookmark(**mark) if mark and mark["fingerprint"] == definition.fingerprint else None


def forget(store: Store, name: str) -> None:
    store.set_marks({PREFIX + name: None})
