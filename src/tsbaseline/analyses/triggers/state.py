"""`state`: a run of rows with one value in a column. It fires when a row has another."""

from tsbaseline.analyses.source import Source
from tsbaseline.analyses.triggers.cutting import Cutter
from tsbaseline.analyses.triggers.interface import Trigger
from tsbaseline.analyses.triggers.recutting import Recutting
from tsbaseline.config.triggers import StateTrigger
from tsbaseline.schedule.durations import Duration
from tsbaseline.store.sqltext import identifier


def build(source: Source, settings: StateTrigger) -> Trigger:
    column = source.column("trigger.column", settings.column)
    if column in (source.time, *source.partition):
        raise source.definition.mistake("trigger.column", f"{column!r} is the time or a partition column")
    return Recutting(States(source, column, settings.true_for))


class States(Cutter):
    def __init__(self, source: Source, column: str, true_for: Duration) -> None:
        self._column, self._true_for = identifier(column), true_for
        super().__init__(source.keeping(f"{self._column} IS NOT NULL"), [column])
        self.memory = {"_value": source.table.columns[column]}

    def numbered(self, rows: str, heads: str) -> str:
        changes = f"""SELECT *, row_number() OVER w AS _n, {self._column} <> lag({self._column}) OVER w AS _differs,
                lead({self.time}) OVER w AS _next
            FROM {self._seeded(rows, heads, f"_value AS {self._column},")} WINDOW w AS ({self.in_order})"""
        # The frame takes in rows of equal time and value together, whichever of them was the first.
        return f"""SELECT * EXCLUDE (_differs), count(if(_differs, 1, NULL)) OVER ({self.in_order}) AS _run
            FROM ({changes})"""

    def windows(self, numbered: str, tails: str, heads: str) -> str:
        runs = f"""SELECT {self.partition} _run, min({self.time}) AS _wstart, max({self.time}) AS _wend,
                min(_n) AS _n0, max(_n) AS _n1, bool_or(_seed) AS _resumes, any_value({self._column}) AS _value,
                bool_or(_next IS NULL) AS _open, if(bool_or(_next IS NULL), NULL, max(_next)) AS _fires_at
            FROM {numbered} GROUP BY {self.partition} _run"""
        return self._resumed(runs, heads, self._true_for)
