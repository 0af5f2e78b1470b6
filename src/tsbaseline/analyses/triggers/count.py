"""`count`: `rows` rows, and a new window each `every` rows. It fires with its last row."""

from tsbaseline.analyses.relations import leading, matching
from tsbaseline.analyses.source import Source
from tsbaseline.analyses.triggers.cutting import Cutter, by_content
from tsbaseline.analyses.triggers.interface import Trigger
from tsbaseline.analyses.triggers.recutting import Recutting
from tsbaseline.config.triggers import CountTrigger
from tsbaseline.store.sqltext import identifier


def build(source: Source, settings: CountTrigger) -> Trigger:
    if columns := [source.column("trigger.columns", name) for name in settings.columns]:
        source = source.reading(columns).keeping(
            f"({' OR '.join(f'{identifier(name)} IS NOT NULL' for name in columns)})"
        )
    return Recutting(Counts(source, settings.rows, settings.every or settings.rows))


class Counts(Cutter):
    """Places count from the partition's very first row, and window `_run` begins at place `_run * every + 1`."""

    def __init__(self, source: Source, rows: int, every: int) -> None:
        super().__init__(source, by_content(source))
        self._rows, self._every = rows, every

    def numbered(self, rows: str, heads: str) -> str:
        seeds = f"(SELECT DISTINCT {self.partition} _last, _seen, true AS _open FROM {heads})"
        return f"""SELECT * EXCLUDE (_seen), row_number() OVER w + coalesce(first_value(_seen) OVER w - 1, 0) AS _n
            FROM {self._seeded(rows, seeds, "_seen,")} WINDOW w AS ({self.in_order} ROWS UNBOUNDED PRECEDING)"""

    def windows(self, numbered: str, tails: str, heads: str) -> str:
        partition = self.source.partition
        starts = f"""SELECT {self.partition} _n AS _n0, {self.time} AS _wstart, NULL AS _skip FROM {numbered}
            WHERE (_n - 1) % {self._every} = 0 AND NOT _seed
            UNION ALL SELECT {self.partition} _n0, _wstart, _skip FROM {heads} WHERE _open"""
        spans = f"""SELECT start.*, least(_n0 + {self._rows - 1}, _seen) AS _n1, _n0 + {self._rows - 1} > _seen AS _open
            FROM ({starts}) start JOIN {tails} tail ON {matching(partition, "start", "tail")}"""
        return f"""SELECT {leading(partition, "span.")} (_n0 - 1) // {self._every} AS _run,
                _n0, _n1, _wstart, {self.time} AS _wend, _skip, _open, if(_open, NULL, _wend) AS _fires_at,
                true AS _counts
            FROM ({spans}) span JOIN {numbered} final ON {matching(partition, "span", "final")} AND _n = _n1"""

    def members(self, numbered: str, windows: str) -> str:
        rows, every = self._rows, self._every
        latest = f"(_n - 1) // {every}"
        if rows <= every:
            return f"(SELECT *, {latest} AS _run FROM {numbered} WHERE (_n - 1) % {every} < {rows})"
        earliest = f"greatest(_n - {rows} + {every - 1}, 0) // {every}"
        return f"(SELECT *, unnest(range({earliest}, {latest} + 1)) AS _run FROM {numbered})"
