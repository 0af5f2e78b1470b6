"""`data`: each row is a window. With `preceding`, the query sees new rows together with those before them."""

from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tsbaseline.analyses.changes import Changes
from tsbaseline.analyses.flattening import is_plain
from tsbaseline.analyses.relations import leading, matching
from tsbaseline.analyses.source import Source
from tsbaseline.analyses.triggers.interface import WINDOW_COLUMNS, Batch, Implied, Layout, Scope, Trigger
from tsbaseline.analyses.triggers.preceding import WithPreceding
from tsbaseline.config.triggers import DataTrigger
from tsbaseline.store import Range
from tsbaseline.store.sqltext import identifier, identifiers


def build(source: Source, settings: DataTrigger) -> Trigger:
    source = source.with_a_value_in(settings.columns)
    if settings.preceding is not None:
        return WithPreceding(source, settings.preceding, settings.order_by, settings.counting)
    if settings.order_by or settings.counting:
        raise source.definition.mistake("trigger", "order_by and counting only have a meaning with preceding")
    return EachRow(source)


class EachRow(Trigger):
    layout = Layout(key={"_row": "BIGINT"}, results_are_rows=True)

    def __init__(self, source: Source) -> None:
        self.source = source

    def batches(self, changes: Changes, state: dict[str, Any]) -> Generator[Batch]:
        source = self.source
        partition, time = source.partition, identifier(source.time)
        bounds = ", ".join(f"{time} AS {name}" for name in WINDOW_COLUMNS)
        for changed in changes.slices(source.time):
            # Results are told apart by partition and time alone, so rows that share both are redone together.
            rows = f"{source.ready(changes.clock, Range(source.time, changed.start, changed.end))} ready"
            if changes.since:
                rows += (
                    f" SEMI JOIN {changed.rows} changed ON {matching([*partition, source.time], 'ready', 'changed')}"
                )
            with self._numbered(rows) as numbered:
                yield Batch(
                    windows=f"(SELECT {leading(partition)} _row, {bounds} FROM {numbered})",
                    rows=numbered,
                    replaces=Scope(
                        changed.rows,
                        f"{matching(partition, 'result', 'scope')} AND result.window_start = scope.{time}",
                        (Range("window_start", changed.start, changed.end),),
                    ),
                    implied=Implied(dict.fromkeys(WINDOW_COLUMNS, time)),
                )

    def _numbered(self, rows: str) -> AbstractContextManager[str]:
        """Each reading must give a row the same number."""
        source = self.source
        if not is_plain(source.definition.query.text):
            return source.store.scratch(f"SELECT *, row_number() OVER () AS _row FROM {rows}")
        # Most plain queries never look at the number, and then nothing is sorted or copied.
        return nullcontext(
            f"(SELECT *, row_number() OVER (ORDER BY {identifiers(source.columns)}) AS _row FROM {rows})"
        )
