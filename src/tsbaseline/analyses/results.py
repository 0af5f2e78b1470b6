"""Put new results in the place of stored ones. What is unchanged is not written, so readers see only real changes."""

from tsbaseline.analyses.provisional import PROVISIONAL
from tsbaseline.analyses.query import RESULT_TIMES
from tsbaseline.analyses.relations import among
from tsbaseline.analyses.triggers.interface import Scope
from tsbaseline.store import Store, Table
from tsbaseline.store.sqltext import identifiers


def replace_results(store: Store, table: Table, new: str, scope: Scope) -> int:
    """Make the results within `scope` exactly `new`. Returns how many rows changed."""
    if not _holds_results(store, table, scope):
        return store.add(table.name, f"FROM {new}", complete=True)
    columns = list(table.columns)
    # A window may give equal rows, so they are counted rather than matched.
    with (
        store.scratch(f"FROM {new}") as new,
        store.scratch(_surplus(new, _stored(store, table, scope), columns) + " <> 0") as differing,
    ):
        if not store.value(f"SELECT count(*) FROM {differing}"):
            return 0
        differs = among(differing, columns)
        return store.write(table.name, f"FROM {new} WHERE {differs}", *scope.ranges, replacing=differs)


def add_results(store: Store, table: Table, new: str, scope: Scope, partition: tuple[str, ...]) -> int:
    """Keep what is stored, and add to those windows that now give more results than they have."""
    if not _holds_results(store, table, scope):
        return store.add(table.name, f"FROM {new}", complete=True)
    old, columns = _stored(store, table, scope), identifiers(table.columns)
    if scope.has_provisional:
        old = f"(FROM {old} WHERE NOT {PROVISIONAL})"
    window = [*RESULT_TIMES, *partition]
    with store.scratch(f"FROM {new}") as new:
        grown = among(f"({_surplus(new, old, window)} > 0)", window)
        added = f"(FROM (SELECT {columns} FROM {new} EXCEPT ALL FROM {old}) WHERE {grown})"
        return replace_results(store, table, f"(FROM {old} UNION ALL FROM {added})", scope)


def _holds_results(store: Store, table: Table, scope: Scope) -> bool:
    # The ranges alone usually settle it, and then the scope's relation is never evaluated.
    if (scope.relation or store.server) and not store.holds_rows(table.name, scope.ranges):
        return False
    return bool(store.value(f"SELECT 1 FROM {_stored(store, table, scope)} LIMIT 1"))


def _stored(store: Store, table: Table, scope: Scope) -> str:
    rows = store.scan(table.name, *scope.ranges, columns=list(table.columns))
    if not scope.relation:
        return f"(FROM {rows} result WHERE {scope.on})"
    return f"(FROM {rows} result SEMI JOIN {scope.relation} scope ON {scope.on})"


def _surplus(new: str, old: str, names: list[str]) -> str:
    """The values of `names`, ending in how many more times `new` has each than `old`, for the caller to compare."""
    columns = identifiers(names)
    both = f"SELECT {columns}, 1 AS _sign FROM {new} UNION ALL SELECT {columns}, -1 FROM {old}"
    return f"SELECT {columns} FROM ({both}) GROUP BY ALL HAVING sum(_sign)"
