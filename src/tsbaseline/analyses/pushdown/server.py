"""The questions that a pushed-down analysis asks of the server. None is answered with a row of the source."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tsbaseline.analyses.pushdown.aggregates import Spread
from tsbaseline.analyses.pushdown.expressions import any_of, literal_of
from tsbaseline.analyses.pushdown.plan import Plan, refusal
from tsbaseline.analyses.relations import leading
from tsbaseline.analyses.source import RECORDED_AT, Clock, is_stamped
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Range
from tsbaseline.store.sqltext import identifier
from tsbaseline.store.tdengine import long_values
from tsbaseline.store.tdengine.dialect import carrier, short_hash
from tsbaseline.store.tdengine.remote import RemoteTable
from tsbaseline.store.tdengine.supertable import SPILL

if TYPE_CHECKING:
    import polars as pl

_UNITS = {"ms": "a", "us": "u", "ns": "b"}
# The server subtracts two sums of squares. Up to this ratio of squared mean to variance, about 10 digits are left.
_MOST_CANCELLED = 1e5
_ASKED_AT_ONCE = 50
_STATEMENT_BYTES = 500_000


@dataclass(frozen=True)
class Server:
    """Methods take and give conditions in the server's SQL."""

    plan: Plan
    remote: RemoteTable

    @property
    def time(self) -> str:
        return self.remote.column(self.plan.source.time)

    @property
    def keys(self) -> list[str]:
        return [self.remote.column(name) for name in self.plan.source.partition]

    def span(self, ticks: int) -> str:
        """In the table's own unit, since days and longer would follow the server's time zone."""
        return f"{ticks}{_UNITS[self.remote.unit]}"

    def within(self, *ranges: Range) -> str:
        source = self.plan.source
        return self.remote.where([*ranges, Range(source.time, source.first)])

    def current(self, *ranges: Range) -> str:
        return " AND ".join([self.within(*ranges), *self.plan.conditions])

    def ready(self, clock: Clock, *ranges: Range) -> str:
        source = self.plan.source
        rows = self.current(Range(source.time, end=clock.horizon), *ranges)
        if not is_stamped(source.table):
            return rows
        known = self.remote.where([Range(RECORDED_AT, end=clock.until + 1)])
        return f"{rows} AND {any_of([f'{self.remote.column(RECORDED_AT)} IS NULL', known])}"

    def partition_is(self, values: Sequence[Any]) -> str:
        tests = (
            f"{key} IS NULL" if value is None else f"{key} = {literal_of(value)}"
            for key, value in zip(self.keys, values, strict=True)
        )
        return " AND ".join(tests) or "1 = 1"

    def extents(
        self, where: str, keys: Sequence[str] = (), clause: str = "", table: str = ""
    ) -> list[tuple[tuple[Any, ...], int, Instant, Instant]]:
        """The values of `keys` of each group that has rows, with their number and their first and last time."""
        bounds = (f"{function}(CAST({self.time} AS BIGINT))" for function in ("MIN", "MAX"))
        rows = self.remote.session.link.rows(
            f"SELECT {', '.join([*keys, 'COUNT(*)', *bounds])} FROM {table or self.remote.sql} WHERE {where} "
            f"{partitioned(keys)} {clause}"
        )
        instant = self.remote.instant
        return [(tuple(values), count, instant(first), instant(last)) for *values, count, first, last in rows if count]

    def check_values(self, *ranges: Range) -> None:
        """The server does not see a value that is kept among the long ones."""
        source, remote = self.plan.source, self.remote
        if remote.is_external:
            return
        refs = remote.session.link.rows(
            f"SELECT DISTINCT `{SPILL}` FROM {remote.sql} WHERE {self.within(*ranges)} AND `{SPILL}` IS NOT NULL"
        )
        for whole in long_values.get(remote.session, (ref for (ref,) in refs)).values():
            values = json.loads(whole)
            for name in self.plan.used:
                if values.get(short_hash(name)) is not None:
                    reason = f"{name} holds a value that TDengine cannot: NaN, infinity, a tiny number or a long text"
                    raise refusal(source.definition, reason)

    @contextmanager
    def pieces(self, wheres: Sequence[str], clause: str) -> Iterator[str]:
        """A local table of the windows of `clause`: the partition, `_rows`, `_first`, `_last` and the partials."""
        import polars as pl

        source, remote = self.plan.source, self.remote
        frame = pl.concat([self._precise(where, clause) for where in wheres] or [self._no_pieces()])
        kinds = {name: kind for name, (_, kind) in self.plan.aggregates.partials.items()}
        kinds |= {"_first": "TIMESTAMP", "_last": "TIMESTAMP"}
        values = [f"CAST({identifier(name)} AS {kind})" for name, kind in source.types(source.partition).items()]
        values += [
            f"make_timestamptz({remote.micros(name)})" if kinds.get(name) == "TIMESTAMP" else name
            for name in frame.columns[len(values) :]
        ]
        listed = ", ".join(f"{value} AS {identifier(name)}" for value, name in zip(values, frame.columns, strict=True))
        with remote.session.kept(f"SELECT {listed} FROM _pieces", _pieces=frame) as kept:
            yield kept

    @contextmanager
    def partitions(self, times: Mapping[tuple[Any, ...], Instant]) -> Iterator[str]:
        """A local table of partitions, each with its time in microseconds, `_from`."""
        import polars as pl

        schema = dict(list(self._no_pieces().schema.items())[: len(self.keys)]) | {"_from": pl.Int64()}
        frame = pl.DataFrame([(*values, time) for values, time in times.items()], schema, orient="row")
        with self.remote.session.kept("FROM _partitions", _partitions=frame) as kept:
            yield kept

    @property
    def _types(self) -> dict[str, str]:
        source, aggregates = self.plan.source, self.plan.aggregates
        types = {name: carrier(kind).type for name, kind in source.types(source.partition).items()}
        types |= dict.fromkeys(["_rows", "_first", "_last"], "BIGINT")
        types |= {name: kind for name, (_, kind) in aggregates.partials.items()}
        return types | {name: "DOUBLE" for each in aggregates.spreads.values() for name in (each.mean, each.variance)}

    def _no_pieces(self) -> "pl.DataFrame":
        import polars as pl

        kinds = {"DOUBLE": pl.Float64, "BOOL": pl.Boolean, "VARCHAR": pl.String}
        return pl.DataFrame(schema={name: kinds.get(kind, pl.Int64) for name, kind in self._types.items()})

    def _asked(self, where: str, clause: str, shifts: Mapping[str, float]) -> "pl.DataFrame":
        """A spread's mean comes less its shift."""
        plan, remote = self.plan, self.remote
        wanted = [*self.keys, "COUNT(*)", "CAST(_wstart AS BIGINT)", "CAST(_wend AS BIGINT)"]
        wanted += [sql for sql, _ in plan.aggregates.partials.values()]
        wanted += [spread.shifted(shifts[spread.value]) for spread in plan.aggregates.spreads.values()]
        rows = f"{remote.sql} WHERE {where}"
        if plan.ties:
            order = ", ".join([self.time, *(f"{tie} NULLS LAST" for tie in plan.ties)])
            rows = f"(SELECT {', '.join(map(remote.column, plan.used))} FROM {rows} ORDER BY {order})"
        query = f"SELECT {', '.join(wanted)} FROM {rows} {partitioned(self.keys)} {clause}"
        frame = remote.session.frame(query, self._types)
        # Only an interval's end is not its own.
        return frame.with_columns(frame["_last"] - 1) if clause.startswith("INTERVAL") else frame

    def _precise(self, where: str, clause: str) -> "pl.DataFrame":
        """Where a variance is small beside the mean, it is asked for again, of the values less that mean."""
        import polars as pl

        spreads = list(self.plan.aggregates.spreads.values())
        shifts = {spread.value: 0.0 for spread in spreads}
        frame = self._asked(where, clause, shifts)
        for spread in spreads:
            if (means := frame.filter(_is_rough(spread))[spread.mean]).len() > _ASKED_AT_ONCE:
                shifts[spread.value] = means.sort()[means.len() // 2]
        if any(shifts.values()):
            frame = self._asked(where, clause, shifts)
        for spread in spreads:
            rough = frame.select(_is_rough(spread)).to_series().fill_null(False).arg_true()
            frame = frame.with_columns(pl.col(spread.mean) + shifts[spread.value])
            if rough.len():
                variances = self._variances(where, spread, frame[rough])
                frame = frame.with_columns(frame[spread.variance].scatter(rough, variances))
        return frame

    def _variances(self, where: str, spread: Spread, pieces: "pl.DataFrame") -> list[float]:
        source = self.plan.source
        listed = pieces.select(*pieces.columns[: len(source.partition)], "_first", "_last", spread.mean).rows()
        queries = [
            f"SELECT {number} AS piece, COUNT(*), VAR_POP({spread.value} - ({mean!r})) FROM {self.remote.sql} "
            f"WHERE {where} AND {self.partition_is(values)} AND {self.time} >= {first} AND {self.time} <= {last}"
            for number, (*values, first, last, mean) in enumerate(listed)
        ]
        at_once = max(1, min(_ASKED_AT_ONCE, _STATEMENT_BYTES // len(queries[0].encode())))
        found = sorted(
            row
            for start in range(0, len(queries), at_once)
            for row in self.remote.session.link.rows(" UNION ALL ".join(queries[start : start + at_once]))
        )
        if [count for _, count, _ in found] != pieces["_rows"].to_list():
            reason = "TDengine loses a small variance of large values in a window that shares a time with the next"
            raise refusal(source.definition, reason)
        return [variance for *_, variance in found]

    def merged(self, pieces: str, keys: Sequence[str], times: str) -> str:
        """A row for each value of the partition and `keys`, with the columns `times` and the query's aggregates."""
        values = (f"CAST({sql} AS {kind}) AS {name}" for name, (sql, kind) in self.plan.aggregates.merged.items())
        partition = leading(self.plan.source.partition)
        return f"(SELECT {partition} {times}, {', '.join(values)} FROM {pieces} GROUP BY {partition} {', '.join(keys)})"


def partitioned(keys: Sequence[str]) -> str:
    return f"PARTITION BY {', '.join(keys)}" if keys else ""


def _is_rough(spread: Spread) -> "pl.Expr":
    import polars as pl

    varies = pl.col(spread.least) < pl.col(spread.most)
    return varies & (pl.col(spread.mean) ** 2 > _MOST_CANCELLED * pl.col(spread.variance))
