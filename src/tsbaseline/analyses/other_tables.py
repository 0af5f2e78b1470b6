"""The tables that a query reads besides `window_rows`, each as it stood at the window's trigger time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tsbaseline.analyses.relations import no_such, readable, shown_columns, spelled, written_since
from tsbaseline.analyses.source import RECORDED_AT, is_stamped
from tsbaseline.analyses.statements import Statement, enclosed
from tsbaseline.resources import SQL_FOLDER
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import ExternalTable, Store, Table
from tsbaseline.store.sqltext import identifier, timestamp
from tsbaseline.store.tables import EVENTS, TASK_RUNS, VIEWS

# Gives the relation of a table's rows with these columns.
Reader = Callable[[Table, Sequence[str]], str]

# Runs and events are updated in place. These columns take back what happened after the time `{at}`.
_AS_IT_WAS = {
    TASK_RUNS.name: {
        "status": "CASE WHEN started_at > {at} THEN 'queued' WHEN ended_at > {at} THEN 'running' ELSE status END",
        "started_at": "if(started_at > {at}, NULL, started_at)",
        "ended_at": "if(ended_at > {at}, NULL, ended_at)",
    },
    EVENTS.name: {
        "state": "if(recovered_at > {at}, 'new', state)",
        "recovered_at": "if(recovered_at > {at}, NULL, recovered_at)",
    },
}


def stored_names(query: Statement) -> list[str]:
    """The stored tables behind the names that the query reads, in lower case."""
    return list(dict.fromkeys(VIEWS.get(name, name) for name in query.tables))


@dataclass(frozen=True)
class OtherTables:
    query: Statement
    tables: tuple[Table, ...]

    @classmethod
    def of(cls, query: Statement, known: Mapping[str, Table]) -> "OtherTables":
        for name, position in query.tables.items():
            if name not in VIEWS and not spelled(name, known):
                raise query.mistake(no_such("table", name, ["window_rows", *known, *VIEWS]), position)
        return cls(query, tuple(readable(known[spelled(name, known) or name]) for name in stored_names(query)))

    def definitions(self, at: str, read: Reader) -> list[str]:
        """Entries of a WITH that stand in for the tables; `at` is the SQL of the trigger time."""
        views = [name for name in self.query.tables if name in VIEWS]
        entries = {table.name: self._as_of(table, at, read, all_columns=bool(views)) for table in self.tables}
        for view in views:
            entries[view] = (SQL_FOLDER / "views" / f"{view}.sql").read_text(encoding="utf-8")
        return [f"{identifier(name)} AS NOT MATERIALIZED {enclosed(text)}" for name, text in entries.items()]

    def _as_of(self, table: Table, at: str, read: Reader, *, all_columns: bool) -> str:
        restored = _AS_IT_WAS.get(table.name, {})
        named = None if all_columns else self.query.columns
        needed = [*_time_columns(table), *restored]
        columns = list(shown_columns(table, None if named is None else [*named, *map(str.lower, needed)]))
        values = (
            f"{restored[name].format(at=at)} AS {name}" if name in restored else identifier(name) for name in columns
        )
        return f"SELECT {', '.join(values)} FROM {read(table, columns)} WHERE {_visible_from(table)} <= {at}"

    def changed_from(self, store: Store, seqs: Mapping[str, int]) -> Instant:
        """The earliest trigger time whose view of these tables differs since the writes `seqs`; NEVER if none does."""
        earliest = NEVER
        for table in self.tables:
            if isinstance(table, ExternalTable):
                earliest = min(earliest, seqs[table.name] - table.look_back)
            elif seqs[table.name] != store.last_seq(table.name):
                rows = written_since(store, table.name, _time_columns(table), seqs[table.name])
                found = store.value(f"SELECT epoch_us(min({_visible_from(table)})) FROM {rows}")
                earliest = earliest if found is None else min(earliest, found)
        return earliest


def _time_columns(table: Table) -> list[str]:
    own = ["queued_at", "started_at", "ended_at"] if table.name == TASK_RUNS.name else []
    return list(dict.fromkeys([table.time, *own, *([RECORDED_AT] if is_stamped(table) else [])]))


def _visible_from(table: Table) -> str:
    """A row without a time, such as an edge of the graph, has always been there."""
    time = identifier(table.time)
    if table.name == TASK_RUNS.name:
        time = f"coalesce(least(queued_at, started_at, ended_at), {time})"
    return f"greatest({time}, {RECORDED_AT if is_stamped(table) else 'NULL'}, {timestamp(-NEVER)})"
