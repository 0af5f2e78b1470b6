"""Copy a whole store into an empty one: rows, removed rows, sequence numbers and marks.

The target carries a mark from before its first row until all is verified. The mark says how far the copy has come,
and keeps everything else from using the target.
"""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from tsbaseline.errors import InputError, StoreError
from tsbaseline.progress import Progress
from tsbaseline.store.migrations import FORMAT_MARK
from tsbaseline.store.protocol import DEFINITION, Table
from tsbaseline.store.slices import Rows, Slice
from tsbaseline.store.sqltext import identifier
from tsbaseline.store.store import Store
from tsbaseline.store.tables import BUILT_IN, TEXT, TIME
from tsbaseline.store.unfinished import COPY_MARK

_VALUES_AT_ONCE = 2_000_000
# Values of other types travel as text, since a frame would not hold all of them exactly.
_PLAIN = {TIME, TEXT, "BIGINT", "INTEGER", "DOUBLE", "BOOLEAN"}

# Opens the source, read-only or not.
Opener = Callable[[bool], AbstractContextManager[Store]]


@dataclass(frozen=True)
class CopyResult:
    """`rows` and `removed_rows` are by table, as counted in both stores."""

    rows: dict[str, int]
    removed_rows: dict[str, int]
    notes: list[str]


def copy_store(open_source: Opener, origin: str, target: Store, progress: Progress) -> CopyResult:
    """`origin` tells one source from another, and holds no password."""
    with open_source(False) as source:
        # Opening for writing completes a write that was interrupted.
        state = _state(source)
    if _state(target) == state:
        notes = ["The target already is a copy of this store."]
    else:
        with open_source(True) as source:
            notes = _begin(target, origin, state)
            _copy_rows(source, target, progress)
    with open_source(False) as source:
        if _state(source) != state:
            raise StoreError("the store changed during the copy; stop what writes to it, and copy again")
        counts = _verified(source, target)
        # The target's own definitions were made as its tables were.
        marks = {name: None for name in target.marks("") if name != COPY_MARK} | source.marks("")
        target.set_marks({name: value for name, value in marks.items() if not name.startswith(DEFINITION)})
        target.set_marks({COPY_MARK: None})
    return CopyResult(counts[False], counts[True], notes)


def is_empty(store: Store) -> bool:
    return store.marks("").keys() <= {FORMAT_MARK, *(DEFINITION + table.name for table in BUILT_IN)}


def _state(store: Store) -> str:
    """Every write changes a mark."""
    return sha256(json.dumps(store.marks(""), sort_keys=True).encode()).hexdigest()


def _begin(target: Store, origin: str, state: str) -> list[str]:
    with target.atomic():
        earlier = target.mark(COPY_MARK)
        if earlier is None and not is_empty(target):
            raise InputError("the target holds other data and was left as it is; name a new file or database")
        if earlier and earlier["origin"] != origin:
            raise InputError(f"the target holds part of a copy of {earlier['origin']}; name a new file or database")
        if earlier and earlier["state"] == state:
            return ["An interrupted copy was resumed."]
        if earlier:
            target.set_marks({COPY_MARK: earlier | {"state": None}})
            for name in list(target.tables):
                target.drop(name)
        target.set_marks({COPY_MARK: {"origin": origin, "state": state, "values": _VALUES_AT_ONCE, "done": 0}})
    return ["The store has changed since the interrupted copy, which was therefore begun again."] if earlier else []


def _parts(store: Store) -> list[Rows]:
    tables = [table for _, table in sorted(store.own_tables.items())]
    return [Rows(store, table, removed=removed) for table in tables for removed in (False, True)]


def _copy_rows(source: Store, target: Store, progress: Progress) -> None:
    mark: dict[str, Any] = target.mark(COPY_MARK)
    plan = [(rows, rows.slices(max(1, mark["values"] // len(rows.columns)))) for rows in _parts(source)]
    total, done = sum(part.rows for _, parts in plan for part in parts), 0
    for rows, parts in plan:
        target.define(rows.table)
        first = done
        for part in parts:
            if done >= mark["done"]:
                progress(f"Copying {rows.table.name}", done, total)
                with target.atomic():
                    copy_slice(source, target, rows, part, done - first, target.tables[rows.table.name])
                    target.set_marks({COPY_MARK: mark | {"done": done + part.rows}})
            done += part.rows
    progress("Copying", total, total)


def copy_slice(source: Store, target: Store, rows: Rows, part: Slice, after: int, table: Table) -> None:
    columns = {identifier(name): kind for name, kind in rows.columns.items()}
    out = ", ".join(name if kind in _PLAIN else f"{name}::VARCHAR AS {name}" for name, kind in columns.items())
    back = ", ".join(f"CAST({name} AS {kind}) AS {name}" for name, kind in columns.items())
    with rows.read(part) as relation:
        frame = source.frame(f"SELECT {out} FROM {relation}")
    with target.lent(frame) as lent:
        target.backend.restore(table, f"(SELECT {back} FROM {lent})", removed=rows.removed, after=after)


def _verified(source: Store, target: Store) -> dict[bool, dict[str, int]]:
    counts: dict[bool, dict[str, int]] = {False: {}, True: {}}
    for rows in _parts(source):
        name = rows.table.name
        expected, found = rows.count(), Rows(target, target.tables[name], removed=rows.removed).count()
        if found != expected:
            if mark := target.mark(COPY_MARK):
                target.set_marks({COPY_MARK: mark | {"state": None}})
            kind = "removed rows" if rows.removed else "rows"
            raise StoreError(f"{name} has {expected:,} {kind}, but {found:,} in the target; the copy cannot be used")
        counts[rows.removed][name] = found
    return counts
