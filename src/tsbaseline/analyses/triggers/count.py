"""`count`: `rows` rows, and a new window each `every` rows. It fires with its last row."""

from tsbaseline.analyses.relations import matching
from tsbaseline.analyses.source import Source
from tsbaseline.analyses.triggers.cutting import Cutter, by_content, latest, layered
from tsbaseline.analyses.triggers.interface import Trigger
from tsbaseline.analyses.triggers.recutting import Recutting
from tsbaseline.config.triggers import CountTrigger
from tsbaseline.store.sqltext import identifier, identifiers


def build(source: Source, settings: CountTrigger) -> Trigger:
    if columns := [source.column("trigger.columns", name) for name in settings.columns]:
        source = source.reading(columns).keeping(
            f"({' OR '.join(f'{identifier(name)} IS NOT NULL' for name in columns)})"
        )
    rows, every = settings.rows, settings.every or settings.rows
    return Recutting((Counts if rows <= every else OverlappingCounts)(source, rows, every))


class Counts(Cutter):
    """Places count from the partition's very first row."""

    def __init__(self, source: Source, rows: int, every: int) -> None:
        super().__init__(source, by_content(source))
        self._rows, self._every = rows, every

    def marked(self, rows: str, heads: str) -> str:
        ordered = self.in_order(rows, f"{self._seeds(heads)} WHERE _open IS NOT false", "_seen,")
        placed = f"SELECT * REPLACE (_n - {latest('if(_starts, _n - coalesce(_seen, 1), NULL)')} AS _n) FROM {ordered}"
        return layered(
            placed,
            f"""(_n - 1) % {self._every} + 1 AS _nth, if(_seed, _since IS NOT NULL, _nth <= {self._rows}) AS _inside,
            _inside AND (_seed OR _nth = 1) AS _begins, _inside AND _stops AND _nth < {self._rows} AS _open,
            _open OR _inside AND _nth = {self._rows} AS _ends, if(_ends AND NOT _open, {self.time}, NULL) AS _fires""",
        )

    def _seeds(self, heads: str) -> str:
        return heads


class OverlappingCounts(Counts):
    """Window `_run` begins at place `_run * every + 1`. Only the beginnings are read off the marks."""

    def _seeds(self, heads: str) -> str:
        """Just the newest of a partition's open windows."""
        return f"(FROM {heads} WHERE _seen - _n0 < {self._every})"

    def windows(self, numbered: str, tails: str, heads: str) -> str:
        partition, rest = self.source.partition, self._rows - 1
        starts = f"""SELECT {self.partition} _n AS _n0, _since AS _wstart, _skip, false AS _resumes FROM {numbered}
            WHERE _begins AND NOT _seed
            UNION ALL SELECT {self.partition} _n0, _wstart, _skip, true FROM {heads} WHERE _open"""
        spans = f"""SELECT start.*, least(_n0 + {rest}, _seen) AS _n1, _n0 + {rest} > _seen AS _open
            FROM ({starts}) start JOIN {tails} tail ON {matching(partition, "start", "tail")}"""
        return f"""SELECT span.*, (_n0 - 1) // {self._every} AS _run, {self.time} AS _wend,
                if(span._open, NULL, {self.time}) AS _fires_at
            FROM ({spans}) span JOIN {numbered} final ON {matching(partition, "span", "final")} AND _n = _n1"""

    def members(self, numbered: str) -> str:
        rows, every = self._rows, self._every
        runs = f"range(greatest(_n - {rows} + {every - 1}, 0) // {every}, (_n - 1) // {every} + 1)"
        return layered(
            f"SELECT {identifiers(self.source.columns)}, _seed, _n, unnest({runs}) AS _run FROM {numbered}",
            f"if(_n = _run * {every} + {rows}, {self.time}, NULL) AS _fires, false AS _open",
        )
