"""A store that a copy has not finished filling."""

from tsbaseline.errors import StoreError
from tsbaseline.store.store import Store

COPY_MARK = "copy"


def refuse_unfinished(store: Store) -> None:
    if mark := store.mark(COPY_MARK):
        raise StoreError(f"this store is an unfinished copy of {mark['origin']}; repeat `tsbaseline copy` to finish it")
