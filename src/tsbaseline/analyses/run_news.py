"""What recent writes to `task_runs` were about. One query answers for all the analyses that read it."""

from typing import NamedTuple

from tsbaseline.analyses.relations import written_since
from tsbaseline.store import Store
from tsbaseline.store.tables import TASK_RUNS


class LastWrites(NamedTuple):
    """No write after these numbers added or replaced a row of that sort."""

    any: int
    shard: int
    success: int


def last_writes(store: Store) -> LastWrites:
    known: LastWrites | None = store.memo.get(("run news",))
    seq = store.last_seq(TASK_RUNS.name)
    if store.server:
        # To find out, the whole table would have to be fetched once.
        return LastWrites(seq + 1, seq + 1, seq + 1)
    if known is None:
        # Statistics answer this without reading the history.
        rows = written_since(store, TASK_RUNS.name, ["shard"], 0)
        known = LastWrites(seq, seq if store.row(f"FROM {rows} WHERE shard IS NOT NULL LIMIT 1") else 0, seq)
    elif known.any != seq:
        rows = written_since(store, TASK_RUNS.name, ["shard", "status"], known.any)
        shard, success = store.row(f"SELECT count(shard), bool_or(status = 'success') FROM {rows}")
        known = LastWrites(seq, seq if shard else known.shard, seq if success else known.success)
    store.memo["run news",] = known
    return known
