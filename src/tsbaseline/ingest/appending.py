"""Add a source to a table without a key: every row is kept, but none is loaded twice.

Nothing is remembered about sources. The stored rows show what one repeats: either all of its rows are there
already, or it holds every row of some earlier writes, as a file that has grown does. A row that merely equals a
stored one is a row of its own.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from tsbaseline.ingest.frames import counted
from tsbaseline.ingest.job import Job
from tsbaseline.ingest.spool import Spool
from tsbaseline.ingest.times import span_of
from tsbaseline.store import Range, Store, Table
from tsbaseline.store.protocol import SEQ
from tsbaseline.store.sqltext import identifier, identifiers, same


def append(job: Job, table: Table, spool: Spool, source: int) -> int:
    store = job.store
    before = Range(SEQ, None, store.last_seq(table.name) + 1)
    repeated: list[int] = []
    if store.holds_rows(table.name, [spool.span(source)]):
        found, all_stored = _found_again(store, table, spool, source)
        if all_stored:
            return 0
        repeated = _whole_writes(store, table, found)
        if alike := sum(found.values()) - sum(found[seq] for seq in repeated):
            job.note(
                f"{job.sources[source].name}: {counted(alike, 'row')} equal to rows of another load were added too. "
                f"For files that overlap, use a table with a key: [tables.NAME] key = [...]."
            )
    added = 0
    for rows in spool.slices(source) if repeated else spool.batches(source):
        with _typed(store, table, rows) as new:
            if repeated:
                stored = store.scan(table.name, span_of(rows, table.time), before)
                writes = f"(SELECT unnest({repeated}))"
                new += f" EXCEPT ALL SELECT {identifiers(table.columns)} FROM {stored} WHERE {SEQ} IN {writes}"
                new += f" ORDER BY {identifier(table.time)}"
            added += store.write(table.name, new)
        job.progress(f"Storing {table.name}", added, job.read - job.rejects.count)
    return added


@contextmanager
def _typed(store: Store, table: Table, rows: pl.DataFrame) -> Iterator[str]:
    """A query for `rows` with all the table's columns."""
    with store.lent(rows) as name:
        yield f"SELECT {table.cast_from(rows.columns)} FROM {name}"


def _found_again(store: Store, table: Table, spool: Spool, source: int) -> tuple[Counter[int], bool]:
    """How many rows of each earlier write the source holds, and whether all of its rows are stored."""
    found: Counter[int] = Counter()
    all_stored = True
    columns = identifiers(table.columns)
    for rows in spool.slices(source):
        stored = store.scan(table.name, span_of(rows, table.time))
        with _typed(store, table, rows) as new:
            fingerprint = f"SELECT count(*), sum(hash({columns}))"
            if store.row(f"{fingerprint} FROM ({new})") == store.row(f"{fingerprint} FROM {stored}"):
                found.update(dict(store.db.execute(f"SELECT {SEQ}, count(*) FROM {stored} GROUP BY ALL").fetchall()))
                continue
            matches = f"""SELECT old.{SEQ}, new._id, new._copies, least(old._copies, new._copies) AS matched
                FROM (SELECT *, row_number() OVER () AS _id
                      FROM (SELECT {columns}, count(*) AS _copies FROM ({new}) GROUP BY ALL)) new
                JOIN (SELECT {columns}, {SEQ}, count(*) AS _copies FROM {stored} GROUP BY ALL) old
                ON {same(table.columns, "old", "new")}"""
            with store.scratch(matches) as name:
                found.update(dict(store.db.execute(f"SELECT {SEQ}, sum(matched) FROM {name} GROUP BY ALL").fetchall()))
                each = f"SELECT least(sum(matched), min(_copies)) AS matched FROM {name} GROUP BY _id"
                all_stored &= store.value(f"SELECT sum(matched) FROM ({each})") == rows.height
    return found, all_stored


def _whole_writes(store: Store, table: Table, found: Counter[int]) -> list[int]:
    if not found:
        return []
    writes = store.scan(table.name, Range(SEQ, min(found), max(found) + 1), columns=[SEQ])
    sizes = store.db.execute(f"SELECT {SEQ}, count(*) FROM {writes} GROUP BY ALL").fetchall()
    return [seq for seq, size in sizes if found[seq] == size]
