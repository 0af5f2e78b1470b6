"""`periodic`: by the clock, each time over the period that has just ended."""

from collections.abc import Generator
from typing import Any

from tsbaseline.analyses.changes import Changes
from tsbaseline.analyses.grid import CronGrid, Grid, grid_of
from tsbaseline.analyses.relations import among, extent, leading, matching
from tsbaseline.analyses.source import Clock, Source
from tsbaseline.analyses.triggers.interface import Batch, Layout, Scope, Trigger
from tsbaseline.config.triggers import PeriodicTrigger
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Range
from tsbaseline.store.sqltext import identifier
from tsbaseline.store.tables import TIME

_BATCH_WINDOWS = 1_000_000


def build(source: Source, settings: PeriodicTrigger) -> Trigger:
    zone = source.definition.zone
    if settings.every:
        grid = grid_of(settings.every, settings.offset, zone)
    else:
        grid = CronGrid(str(settings.cron), settings.offset, zone)
    return (EveryPeriod if source.definition.options.empty else PeriodsWithRows)(source, grid)


class PeriodsWithRows(Trigger):
    """Only rows make windows, so a stretch of the clock without any costs nothing."""

    layout = Layout(key={"_wstart": TIME})

    def __init__(self, source: Source, grid: Grid) -> None:
        self.source, self._grid = source, grid

    def horizon(self, now: Instant) -> Instant:
        return self._grid.last_fired(now)

    def reaches(self, time: Instant) -> Instant:
        return self._grid.fires_at(self._grid.next_after(time))

    def batches(self, changes: Changes, state: dict[str, Any]) -> Generator[Batch]:
        start = None if changes.recalculates or not changes.since else changes.since.horizon
        return self._changed_windows(changes, Range("_wstart", start, changes.clock.horizon))

    def _changed_windows(self, changes: Changes, within: Range) -> Generator[Batch]:
        source, grid = self.source, self._grid
        for changed in changes.slices(source.time, grid.floor):
            start, end = grid.floor(changed.start), grid.next_after(changed.end - 1)
            with source.store.scratch(
                f"""SELECT DISTINCT {leading(source.partition)} _wstart, _wend, _fires_at
                FROM {grid.assign(source.store, changed.rows, source.time)} WHERE {within.sql()}"""
            ) as due:
                yield self._batch(due, start, end, changes.clock, all_hold=changes.since is None)

    def _batch(self, due: str, start: Instant, end: Instant, clock: Clock, *, all_hold: bool = False) -> Batch:
        """`due` are periods of partitions within `[start, end)`; those that are no window lose their results."""
        source = self.source
        rows = self._grid.assign(source.store, source.ready(clock, Range(source.time, start, end)), source.time)
        return Batch(
            windows=f"(SELECT *, _wend AS _ts FROM {due} due WHERE {all_hold or self._is_window(rows)})",
            rows=rows,
            replaces=Scope(
                due,
                f"{matching(source.partition, 'result', 'scope')} AND result.ts = scope._wend",
                (Range("ts", start + 1, end + 1),),
            ),
        )

    def _is_window(self, rows: str) -> str:
        return among(rows, [*self.source.partition, "_wstart"])


class EveryPeriod(PeriodsWithRows):
    """`empty = true`: a partition has a window in every period from its first row on.

    The state table holds each partition's first time, so that closing a period need not read the history.
    """

    _firsts: str

    def fires_next(self, horizon: Instant, state: dict[str, Any]) -> Instant | None:
        return self.reaches(horizon) if state.get("has_rows") else None

    def batches(self, changes: Changes, state: dict[str, Any]) -> Generator[Batch]:
        source, store, partition = self.source, self.source.store, self.source.partition
        table = self.define_state_table({**source.types(partition), "_since": TIME}, "_since")
        closed = changes.since.horizon if changes.since else changes.clock.horizon
        with store.scratch(
            f"""SELECT changed.* FROM ({self._first_times(changes.rows())}) changed
            ANTI JOIN {store.scan(table)} known
            ON {matching(partition, "changed", "known")} AND known._since < changed._since"""
        ) as moved:
            if found := extent(store, moved, "_since"):
                rows = source.ready(changes.clock, Range(source.time, found[0]))
                firsts = self._first_times(f"{rows} WHERE {among(moved, partition)}")
                store.write(table, firsts, replacing=among(moved, partition))
            self._firsts = store.scan(table, columns=[*partition, "_since"])
            state["has_rows"] = bool(store.value(f"SELECT count(*) FROM {self._firsts}"))
            if changes.since and changes.recalculates:
                yield from self._changed_windows(changes, Range("_wstart", end=closed))
            if found and (changes.recalculates or not changes.since):
                yield from self._all_periods(moved, found[0], changes.clock.horizon, changes.clock)
        yield from self._all_periods(self._firsts, closed, changes.clock.horizon, changes.clock)

    def _first_times(self, rows: str) -> str:
        first = f"min({identifier(self.source.time)}) AS _since"
        return f"SELECT {leading(self.source.partition)} {first} FROM {rows} GROUP BY ALL HAVING count(*) > 0"

    def _all_periods(self, partitions: str, start: Instant, end: Instant, clock: Clock) -> Generator[Batch]:
        """The periods in `[start, end)`, for each of `partitions` from its `_since` on."""
        grid, store = self._grid, self.source.store
        if start >= end:
            return
        count, first = store.row(f"SELECT count(*), epoch_us(min(_since)) FROM {partitions}")
        start = grid.floor(max(start, first)) if count else end
        while start < end:
            length = grid.next_after(start) - start
            stop = min(end, grid.next_after(min(end, start + length * (_BATCH_WINDOWS // count))))
            due = f"""SELECT {leading(self.source.partition)} _wstart, _wend, _fires_at
                FROM {partitions}, {grid.periods(start, stop)} WHERE _since < _wend"""
            with store.scratch(due) as due:
                yield self._batch(due, start, stop, clock)
            start = stop

    def _is_window(self, rows: str) -> str:
        same_partition = matching(self.source.partition, "known", "due")
        return f"EXISTS (FROM {self._firsts} known WHERE {same_partition} AND known._since < due._wend)"
