"""The rows that an analysis cuts into windows: its table, filtered, as far as the clock has come."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from tsbaseline.analyses import shards
from tsbaseline.analyses.definitions import Definition
from tsbaseline.analyses.relations import no_rows, no_such, shown_columns, spelled, written_since
from tsbaseline.analyses.statements import Statement, enclosed
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Range, Store, Table
from tsbaseline.store.sqltext import identifier, identifiers, timestamp
from tsbaseline.store.tables import TASK_RUNS, TIME

RECORDED_AT = "recorded_at"


@dataclass(frozen=True)
class Clock:
    """A row is ready once its time is before `horizon` and it was recorded at or before `until`."""

    until: Instant
    horizon: Instant


def is_stamped(table: Table) -> bool:
    """Whether the table's rows can say when they became known."""
    return table.columns.get(RECORDED_AT) == TIME


@dataclass(frozen=True)
class Source:
    store: Store
    definition: Definition
    table: Table
    time: str = ""
    partition: tuple[str, ...] = ()
    # Only the columns that something reads are fetched.
    columns: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()

    @classmethod
    def of(cls, store: Store, definition: Definition, table: Table) -> "Source":
        options = definition.options
        source = cls(store, definition, table)
        is_runs = table.name == TASK_RUNS.name
        if options.merge_shards and not is_runs:
            raise definition.mistake("merge_shards", f"only {TASK_RUNS.name} has shards")
        time = source.column("time", options.time or ("ended_at" if is_runs else table.time))
        if table.columns[time] != TIME:
            raise definition.mistake("time", f"column {time!r} holds {table.columns[time]}, not times")
        partition = tuple(dict.fromkeys(source.column("partition_by", name) for name in options.partition_by))
        if time in partition:
            raise definition.mistake("partition_by", f"{time!r} is the time column")
        source = replace(source, time=time, partition=partition).reading([time, *partition, RECORDED_AT])
        source = source.reading(definition.query.columns)
        if options.where:
            where = source.condition("where", options.where)
            source = source.reading(where.columns).keeping(enclosed(where.text))
        return source

    def column(self, key: str, name: str) -> str:
        """The stored spelling of a column that the setting `key` names."""
        choices = shown_columns(self.table)
        found = spelled(name, choices)
        if found is None:
            raise self.definition.mistake(key, no_such(f"column of {self.table.name} named", name, choices))
        return found

    def condition(self, key: str, text: str) -> Statement:
        """The setting `key`, bound as a condition on one row."""
        statement = self.definition.condition(key, text)
        columns = shown_columns(self.table)
        statement.bind(self.store.db, f"FROM {no_rows(columns)} WHERE {enclosed(statement.text)}", columns)
        return statement

    def reading(self, names: Iterable[str] | None) -> "Source":
        """With these columns too; None means all."""
        named = None if names is None else [name.lower() for name in (*self.columns, *names)]
        return replace(self, columns=tuple(shown_columns(self.table, named)))

    def keeping(self, condition: str) -> "Source":
        return replace(self, conditions=(*self.conditions, condition))

    def types(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.table.columns[name] for name in names}

    def ready(self, clock: Clock, *ranges: Range) -> str:
        """The rows that are ready, within `ranges` of time columns."""
        rows = self.current(Range(self.time, end=clock.horizon), *ranges)
        if not is_stamped(self.table):
            return rows
        return f"(FROM {rows} WHERE {RECORDED_AT} IS NULL OR {RECORDED_AT} <= {timestamp(clock.until)})"

    def current(self, *ranges: Range) -> str:
        """The rows within `ranges` of time columns, ready or not."""
        if self.definition.options.merge_shards:
            return self._filtered(shards.whole_runs(self.store, self.columns, ranges))
        return self._filtered(self.store.scan(self.table.name, *ranges, columns=self.columns))

    def written_since(self, seq: int, *ranges: Range) -> str:
        """The rows that writes after number `seq` added, and the ones that they replaced or removed."""
        if not self.definition.options.merge_shards:
            return self._filtered(written_since(self.store, self.table.name, self.columns, seq, ranges))
        unsharded, sharded = shards.runs_written_since(self.store, self.columns, seq, ranges)
        # The conditions are about whole runs, so they cannot judge a shard.
        return f"({self._filtered(unsharded)} UNION ALL {sharded})" if sharded else self._filtered(unsharded)

    def _filtered(self, rows: str) -> str:
        conditions = " AND ".join([f"{identifier(self.time)} IS NOT NULL", *self.conditions])
        return f"(SELECT {identifiers(self.columns)} FROM {rows} WHERE {conditions})"
