"""When an analysis that has failed is tried again. Only an open store remembers: a new process tries at once."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from tsbaseline.analyses.definitions import Definition
from tsbaseline.analyses.limits import timeout_of
from tsbaseline.analyses.status import State
from tsbaseline.schedule.instants import HOUR, MINUTE, SECOND, Instant
from tsbaseline.store import Store


@dataclass(frozen=True)
class Setback:
    state: State
    # All that a user could change to mend it, other than rows.
    circumstances: object
    failures: int
    failed_at: Instant
    retry_at: Instant


_setbacks: WeakKeyDictionary[Store, dict[str, Setback]] = WeakKeyDictionary()


def standing(store: Store, definition: Definition, lineage: str) -> Setback | None:
    """Its last failure, unless it has succeeded or been edited since, or a table that it reads has changed shape."""
    setback = _setbacks.get(store, {}).get(definition.name)
    return setback if setback and setback.circumstances == _circumstances(store, definition, lineage) else None


def note(store: Store, definition: Definition, lineage: str, state: State, at: Instant) -> None:
    if state.error is None:
        _setbacks.get(store, {}).pop(definition.name, None)
        return
    before = standing(store, definition, lineage)
    failures = before.failures + 1 if before else 1
    doubling = 2 ** min(failures, 32)
    if state.word == "timed_out":
        # The attempt itself used up one timeout after `at`, and held up all else meanwhile.
        timeout = timeout_of(definition).about
        delay = timeout + min(max(timeout, SECOND) * doubling, max(HOUR, timeout))
    else:
        # A failure may be chance or a row that is about to be corrected, so at first the next step tries again.
        delay = 0 if failures <= 2 else min(SECOND * doubling // 8, MINUTE)
    setback = Setback(state, _circumstances(store, definition, lineage), failures, at, at + delay)
    _setbacks.setdefault(store, {})[definition.name] = setback


def forget(store: Store) -> None:
    _setbacks.pop(store, None)


def _circumstances(store: Store, definition: Definition, lineage: str) -> object:
    # The query may be one that cannot be parsed, so any mention of a table counts.
    text = f"{definition.source} {definition.sql}".lower()
    read = [table for name, table in store.tables.items() if name.lower() in text and name != definition.output]
    return lineage, definition.options, read
