"""Where a source has changed, asked of the server as extents and not as rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from tsbaseline.analyses.changes import Changes
from tsbaseline.analyses.pushdown.server import Server
from tsbaseline.analyses.source import RECORDED_AT, is_stamped
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import ExternalTable, Range
from tsbaseline.store.protocol import REMOVED_SEQ, SEQ
from tsbaseline.store.tdengine.backend import TDengineBackend


def look_back(changes: Changes) -> Instant | None:
    """An external table keeps no record of its changes, so all from this time on counts as changed."""
    table = changes.source.table
    if not isinstance(table, ExternalTable) or changes.since is None:
        return None
    return min(changes.seq - table.look_back, changes.since.horizon)


def changed_rows(
    server: Server, changes: Changes, before: Instant, keys: Sequence[str], clause: str = ""
) -> Iterator[tuple[tuple[Any, ...], Instant, Instant]]:
    """The first and last time of the changed rows of each group. A group may come more than once.

    It follows `Changes.rows`, but applies no conditions: a row that changed nothing does no harm.
    """
    source, since, passed = changes.source, changes.since, changes.passed
    assert since is not None
    store, table, time = source.store, source.table, source.time
    behind = Range(time, end=min(before, max(changes.clock.horizon, (passed or changes.clock).horizon)))
    places = []
    if (start := look_back(changes)) is not None:
        places.append(("", server.within(behind, Range(time, start))))
    elif changes.seq != store.last_seq(table.name):
        assert isinstance(store.backend, TDengineBackend)
        touched = store.backend.touched_since(store.tables[table.name], changes.seq + 1)
        places.append(("", server.within(behind, Range(SEQ, changes.seq + 1), *touched)))
        removed = store.backend.mirror(store.tables[table.name], removed=True).supertable
        if removed.described:
            places.append((removed.sql, f"{server.within(behind, *touched)} AND `{REMOVED_SEQ}` > {changes.seq}"))
    if passed and since.horizon < before:
        places.append(("", server.within(behind, Range(time, since.horizon))))
    if passed and is_stamped(table):
        places.append(("", server.within(behind, Range(RECORDED_AT, since.until + 1, passed.until + 1))))
    for other_table, where in places:
        for values, _, first, last in server.extents(where, keys, clause, other_table):
            yield values, first, last
