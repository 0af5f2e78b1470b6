"""One engine's share of the tables and marks that all engines write."""

from collections.abc import Collection, Sequence
from typing import Any, cast

from tsbaseline.store import tables
from tsbaseline.store.protocol import Range
from tsbaseline.store.sqltext import identifiers, literal
from tsbaseline.store.store import Store

# The column that names the baseline or analysis which a row is about.
_SUBJECT = {
    tables.BASELINE_INSTANCES.name: "baseline",
    tables.MONITORING_POINTS.name: "baseline",
    tables.BASELINE_STATUS.name: "baseline",
    tables.EVENTS.name: "source",
    tables.CONFIG_HISTORY.name: "name",
    tables.ANALYSIS_STATUS.name: "analysis",
}


def share_of(store: Store, names: Collection[str]) -> Store:
    """The store, but `scan`, `remove` and `marks` pass over all that is about other baselines or analyses."""
    return cast(Store, _Share(store, names))


class _Share:
    def __init__(self, store: Store, names: Collection[str]) -> None:
        self._store, self._names = store, set(names)
        self._listed = f"(SELECT unnest([{', '.join(map(literal, sorted(names)))}]::VARCHAR[]))"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def marks(self, prefix: str) -> dict[str, Any]:
        return {name: value for name, value in self._store.marks(prefix).items() if name in self._names}

    def scan(self, name: str, *ranges: Range, columns: Sequence[str] | None = None, removed: bool = False) -> str:
        if name not in _SUBJECT:
            return self._store.scan(name, *ranges, columns=columns, removed=removed)
        needed = list(dict.fromkeys([*columns, _SUBJECT[name]])) if columns else None
        rows = self._store.scan(name, *ranges, columns=needed, removed=removed)
        return f"(SELECT {identifiers(columns) if columns else '*'} FROM {rows} WHERE {self._is_ours(name)})"

    def remove(self, name: str, *ranges: Range, where: str = "true") -> int:
        return self._store.remove(name, *ranges, where=f"({where}) AND {self._is_ours(name)}")

    def _is_ours(self, table: str) -> str:
        return f'"{_SUBJECT[table]}" IN {self._listed}'
