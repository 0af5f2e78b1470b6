"""A release may bring a table whose name a user has already taken. Theirs then moves, whole, to `my_NAME`."""

import logging
from dataclasses import replace

from tsbaseline.store.copying import copy_slice
from tsbaseline.store.protocol import LAST_SEQ, Table
from tsbaseline.store.slices import Rows
from tsbaseline.store.store import Store

# Followed by a table's name: where it is being moved to. Without transactions a move may have to be done again.
_MOVING = "moving:"
_ROWS_AT_ONCE = 200_000


def move_aside(store: Store, table: Table) -> None:
    name = store.mark(_MOVING + table.name) or f"my_{table.name}"
    while not store.mark(_MOVING + table.name) and name.lower() in map(str.lower, store.tables):
        name += "_"
    store.set_marks({_MOVING + table.name: name})
    moved = store.define(replace(table, name=name, owner=None))
    for removed in (False, True):
        rows, done = Rows(store, table, removed=removed), 0
        for part in rows.slices(_ROWS_AT_ONCE):
            copy_slice(store, store, rows, part, done, moved)
            done += part.rows
    store.set_marks({LAST_SEQ + name: store.last_seq(table.name)})
    store.drop(table.name)
    store.set_marks({_MOVING + table.name: None})
    logging.getLogger(__name__).warning("Your table %s is now %s: tsbaseline has one of that name.", table.name, name)
