"""The record of recent idempotency keys. It lives in the store, so it outlasts a restart and takes no memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

import polars as pl

from tsbaseline.schedule.instants import DAY, HOUR, Instant
from tsbaseline.store import Range, Store, Table
from tsbaseline.store.sqltext import timestamp
from tsbaseline.store.tables import TIME

KEPT_FOR = DAY
MOST_KEYS = 1_000_000
_NUMBERS = ["id", "id_rest", "content", "read", "changed", "write"]
# A row with `write` says that this write was about to add the post's rows. One without says that they are stored.
KEYS = Table("_idempotency_keys", {"ts": TIME, **dict.fromkeys(_NUMBERS, "BIGINT")}, owner="the service")

Id = tuple[int, int]


def digest(content: bytes) -> Id:
    halves = blake2b(content, digest_size=16).digest()
    return int.from_bytes(halves[:8], signed=True), int.from_bytes(halves[8:], signed=True)


@dataclass
class Known:
    content: int
    # The rows read and changed, once they are stored.
    counts: tuple[int, int] | None = None
    writes: list[int] = field(default_factory=list)


class Keys:
    def __init__(self) -> None:
        self._added = 0
        self._tidied_at: Instant | None = None

    def find(self, store: Store, ids: Sequence[Id], now: Instant) -> dict[Id, Known]:
        if not ids or KEYS.name not in store.tables:
            return {}
        # As one text: DuckDB is slow to parse a long list.
        wanted = f"SELECT unnest('{[first for first, _ in ids]}'::BIGINT[])" if len(ids) > 1 else ids[0][0]
        query = f"""SELECT {", ".join(_NUMBERS)} FROM {store.scan(KEYS.name, columns=["ts", *_NUMBERS])}
            WHERE id IN ({wanted}) AND ts >= {timestamp(now - KEPT_FOR)}"""
        found: dict[Id, Known] = {}
        for first, rest, content, read, changed, write in store.db.execute(query).fetchall():
            known = found.setdefault((first, rest), Known(content))
            if write is None:
                known.content, known.counts = content, (read, changed)
            else:
                known.writes.append(write)
        return found

    def add(self, store: Store, rows: Sequence[Sequence[int | None]], now: Instant) -> None:
        """Each row has the values of `_NUMBERS`."""
        if rows:
            store.define(KEYS)
            with store.lent(pl.DataFrame(rows, dict.fromkeys(_NUMBERS, pl.Int64), orient="row")) as name:
                store.add(KEYS.name, f"SELECT {timestamp(now)} AS ts, * FROM {name}", complete=True)
            self._added += len(rows)

    def tidy(self, store: Store, now: Instant) -> None:
        """Now and then, forget the keys that are too old or too many."""
        is_due = self._tidied_at is None or now - self._tidied_at >= HOUR or self._added * 10 >= MOST_KEYS
        if not is_due or KEYS.name not in store.tables:
            return
        self._added, self._tidied_at = 0, now
        stored = f"{store.scan(KEYS.name, columns=['ts', 'write'])} WHERE write IS NULL"
        oldest = store.value(f"SELECT epoch_us(ts) FROM {stored} ORDER BY ts DESC LIMIT 1 OFFSET {MOST_KEYS}")
        before = max(now - KEPT_FOR, oldest or 0)
        if store.holds_rows(KEYS.name, [Range("ts", end=before)]):
            with store.atomic():
                store.backend.expire(KEYS, before)
