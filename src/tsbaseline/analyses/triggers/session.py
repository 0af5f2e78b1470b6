"""`session`: rows with no more than `gap` between them. It fires once `gap` has passed without a row."""

from tsbaseline.analyses.relations import leading, matching
from tsbaseline.analyses.source import Source
from tsbaseline.analyses.triggers.cutting import Cutter, later
from tsbaseline.analyses.triggers.interface import Trigger
from tsbaseline.analyses.triggers.recutting import Recutting
from tsbaseline.config.triggers import SessionTrigger
from tsbaseline.schedule.durations import Duration


def build(source: Source, settings: SessionTrigger) -> Trigger:
    return Recutting(Sessions(source, settings.gap))


class Sessions(Cutter):
    closes_by_clock = True

    def __init__(self, source: Source, gap: Duration) -> None:
        super().__init__(source)
        # A silence is elapsed time, so it does not stretch with the calendar.
        self._gap = Duration(micros=gap.about)

    def numbered(self, rows: str, heads: str) -> str:
        # Rows of equal time are never parted, so their places do not matter.
        return f"""SELECT * EXCLUDE (_before), 0 AS _n,
                count(if({self.time} > {later("_before", self._gap)}, 1, NULL)) OVER ({self.in_order}) AS _run
            FROM (SELECT *, lag({self.time}) OVER ({self.in_order}) AS _before FROM {self._seeded(rows, heads)})"""

    def windows(self, numbered: str, tails: str, heads: str) -> str:
        partition = self.source.partition
        runs = f"""SELECT {self.partition} _run, min({self.time}) AS _wstart, max({self.time}) AS _wend,
            bool_or(_seed) AS _resumes FROM {numbered} GROUP BY ALL"""
        timed = f"""SELECT {leading(partition, "run.")} _run, _wstart, _wend, _resumes, 0 AS _n0, 0 AS _n1,
                {later("_wend", self._gap)} AS _fires_at, _wend = _last AS _open
            FROM ({runs}) run JOIN {tails} tail ON {matching(partition, "run", "tail")}"""
        return self._resumed(timed, heads, Duration())
