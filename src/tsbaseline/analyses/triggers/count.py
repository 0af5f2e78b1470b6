"""`count`: `rows` rows, and a new window each `every` rows. It fires with its last row."""

from tsbaseline.analyses.relations import leading, matching
from tsbaseline.analyses.source import Source
from tsbaseline.analyses.triggers.cutting import Cutter, by_content
from tsbaseline.analyses.triggers.interface import Trigger
from tsbaseline.analyses.triggers.recutting import Recutting
from tsbaseline.config.triggers import CountTrigger
from tsbaseline.store.sqltext import identifiers


def build(source: Source, settings: CountTrigger) -> Trigger:
    source = source.with_a_value_in(settings.columns)
    return Recutting(Counts(source, settings.rows, settings.every or settings.rows))


class Counts(Cutter):
    """Places `_n` count from the partition's very first row, and window `_run` begins at place `_run * every + 1`."""

    def __init__(self, source: Source, rows: int, every: int) -> None:
        super().__init__(source, by_content(source))
        self._rows, self._every = rows, every
        self.ends_as_it_is = source.definition.options.early is not None

    def numbered(self, rows: str, heads: str) -> str:
        # Of a partition's open windows, the newest stands for all.
        seeds = f"{heads} WHERE _open IS NULL OR _open AND _seen - _n0 < {self._every}"
        grouping = f"PARTITION BY {identifiers(self.source.partition)}" if self.source.partition else ""
        return f"""SELECT * EXCLUDE (_seen), row_number() OVER w + coalesce(first_value(_seen) OVER w - 1, 0) AS _n
            FROM {self.seeded(rows, seeds, "_seen,")}
            WINDOW w AS ({grouping} ORDER BY {self.order} ROWS UNBOUNDED PRECEDING)"""

    def tails(self, numbered: str) -> str:
        return f"""SELECT {self.partition} min(if(_seed, NULL, {self.time})) AS _first, max({self.time}) AS _last,
            max(_n) AS _seen FROM {numbered} GROUP BY ALL HAVING count(*) > 0"""

    def windows(self, numbered: str, tails: str, heads: str) -> str:
        return self._beginning(numbered, tails, heads, "true", skips=self.ends_as_it_is)

    def edges(self, numbered: str, tails: str, heads: str) -> str | None:
        if self.ends_as_it_is:
            return None
        return self._beginning(numbered, tails, heads, f"_n > _seen - {self._rows - 1}", skips=True)

    def _beginning(self, numbered: str, tails: str, heads: str, where: str, *, skips: bool) -> str:
        """The windows that resume, and those whose first row meets `where`."""
        partition, time, rest = self.source.partition, self.time, self._rows - 1
        begun = f"""SELECT {leading(partition, "tail.")} _n AS _n0, {time} AS _wstart, _seen, _last
            FROM {numbered} first JOIN {tails} tail ON {matching(partition, "first", "tail")}
            WHERE (_n - 1) % {self._every} = 0 AND NOT _seed AND {where}"""
        equals = f"""SELECT begun.*, _n0 - min(_n) AS _skip FROM ({begun}) begun JOIN {numbered} equal
            ON {matching(partition, "begun", "equal")} AND {time} = _wstart
            GROUP BY {leading(partition, "begun.")} _n0, _wstart, _seen, _last"""
        spans = f"""SELECT *, false AS _resumes FROM ({equals if skips else begun})
            UNION ALL BY NAME SELECT {leading(partition, "tail.")} _n0, _wstart, tail._seen, tail._last, _skip,
                true AS _resumes
            FROM {heads} head JOIN {tails} tail ON {matching(partition, "head", "tail")} WHERE _open"""
        finals = f"""SELECT {self.partition} _n, {time} AS _fires_at FROM {numbered}
            WHERE (_n - 1 - {rest}) % {self._every} = 0"""
        return f"""SELECT span.* EXCLUDE (_seen, _last), (_n0 - 1) // {self._every} AS _run,
                coalesce(_n, _seen) AS _n1, _fires_at, coalesce(_fires_at, _last) AS _wend, _n IS NULL AS _open
            FROM ({spans}) span LEFT JOIN ({finals}) final
            ON {matching(partition, "span", "final")} AND _n = _n0 + {rest}"""

    def members(self, numbered: str) -> str:
        rows, every = self._rows, self._every
        run, where = f"(_n - 1) // {every}", "true"
        if rows > every:
            run = f"unnest(range(greatest(_n - {rows} + {every - 1}, 0) // {every}, {run} + 1))"
        elif rows < every:
            where = f"(_n - 1) % {every} < {rows}"
        return f"""(SELECT *, if(_n = _run * {every} + {rows}, {self.time}, NULL) AS _fires, false AS _open
            FROM (SELECT *, {run} AS _run FROM {numbered} WHERE {where}))"""
