"""`event`: from a row that meets `start` to the next that meets `end`, which may be the same row.

The closing rows part a partition into runs. A run's window begins with its first streak of opening rows that lasts
for `hold`. With o opening and C closing, and a hold of three rows:   . o o . [o o o . o C] . C [o o C]
"""

import re

from tsbaseline.analyses.relations import matching, no_rows, shown_columns
from tsbaseline.analyses.source import Source
from tsbaseline.analyses.statements import enclosed
from tsbaseline.analyses.triggers.cutting import Cutter, by_content, later
from tsbaseline.analyses.triggers.interface import Trigger
from tsbaseline.analyses.triggers.recutting import Recutting
from tsbaseline.config.triggers import EventTrigger

_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)")


def build(source: Source, settings: EventTrigger) -> Trigger:
    source, opens = _condition(source, "trigger.start", settings.start)
    source, closes = _condition(source, "trigger.end", settings.end)
    return Recutting(Events(source, opens, closes, settings))


def _condition(source: Source, key: str, text: str) -> tuple[Source, str]:
    """The source with the columns that it reads, and SQL that is never NULL."""
    statement, columns = source.condition(key, text), shown_columns(source.table)
    value = enclosed(statement.text)
    (kind,) = statement.bind(source.store.db, f"SELECT {value} FROM {no_rows(columns)}", columns).values()
    if _NUMBER.fullmatch(kind):
        # SQL takes NaN for the greatest number.
        value = f"nullif({value}::DOUBLE, 'NaN'::DOUBLE) > 0"
    elif kind != "BOOLEAN":
        raise source.definition.mistake(key, f"this gives {kind}; write a condition or a number")
    return source.reading(statement.columns), f"coalesce({value}, false)"


class Events(Cutter):
    def __init__(self, source: Source, opens: str, closes: str, settings: EventTrigger) -> None:
        super().__init__(source, by_content(source))
        self._opens, self._closes, self._hold, self._true_for = opens, closes, settings.hold, settings.true_for

    def numbered(self, rows: str, heads: str) -> str:
        """With a hold, an opening row has the first place and time of its streak as `_from_n` and `_from`."""
        judged = f"(SELECT *, {self._opens} AS _opens, {self._closes} AS _closes FROM {rows})"
        seed = "true AS _opens, false AS _closes," + ("_wstart AS _since," if self._hold else "")
        runs = f"""SELECT *, row_number() OVER w AS _n,
            count(if(_closes, 1, NULL)) OVER (w ROWS UNBOUNDED PRECEDING) - _closes::INTEGER AS _run"""
        in_order = f"FROM {self._seeded(judged, heads, seed)} WINDOW w AS ({self.in_order})"
        if not self._hold:
            return f"{runs} {in_order}"
        marked = f"""{runs}, _opens AND NOT lag(_opens AND NOT _closes, 1, false) OVER w AS _begins,
            lead(_opens) OVER w IS NULL AND NOT _closes AS _is_last {in_order}"""
        return f"""SELECT * EXCLUDE (_begins, _since), max(if(_begins, _n, NULL)) OVER w AS _from_n,
                max(if(_begins, coalesce(_since, {self.time}), NULL)) OVER w AS _from
            FROM ({marked}) WINDOW w AS (PARTITION BY {self.partition} true ORDER BY _n ROWS UNBOUNDED PRECEDING)"""

    def windows(self, numbered: str, tails: str, heads: str) -> str:
        holds, place, time = "_opens", "_n", self.time
        if self._hold:
            # A streak that is still going may yet last long enough.
            holds, place, time = f"_opens AND (_is_last OR {time} >= {later('_from', self._hold)})", "_from_n", "_from"
        runs = f"""SELECT {self.partition} _run, min(if({holds}, {time}, NULL)) AS _wstart, max({self.time}) AS _wend,
                min(if({holds}, {place}, NULL)) AS _n0, max(_n) AS _n1, bool_or(_seed) AND _n0 = 1 AS _resumes,
                NOT bool_or(_closes) AS _open, max(if(_closes, {self.time}, NULL)) AS _fires_at
            FROM {numbered} GROUP BY {self.partition} _run HAVING _n0 IS NOT NULL"""
        return self._resumed(runs, heads, self._true_for)

    def members(self, numbered: str, windows: str) -> str:
        same_window = matching([*self.source.partition, "_run"], "member", "event")
        return f"(FROM {numbered} member SEMI JOIN {windows} event ON {same_window} AND _n >= _n0)"
