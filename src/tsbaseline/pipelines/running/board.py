"""The figures of one pipeline in one process, and when they are worth a row."""

from collections import deque
from dataclasses import replace

from tsbaseline.pipelines.running.claims import new_holder, process_name
from tsbaseline.pipelines.running.parcels import Figures
from tsbaseline.pipelines.running.segments import Tally

_RATE_OVER_S = 10.0
_CHANGED_EVERY_S, _UNCHANGED_EVERY_S = 15.0, 60.0
_LONGEST_ERROR = 2000


class Board:
    """Times are monotonic seconds. `error` is one that keeps the whole pipeline from starting."""

    def __init__(self, pipeline: str, now: float) -> None:
        self.tallies: dict[tuple[str, int], Tally] = {}
        self.error: str | None = None
        self.figures = Figures(pipeline, process_name(new_holder()), "running")
        self._counts = deque([(now, 0)])
        self._written: tuple[float, Figures] | None = None

    def update(self, now: float) -> None:
        tallies = dict(self.tallies)
        rows = sum(each.rows_read for each in tallies.values())
        while len(self._counts) > 1 and self._counts[1][0] <= now - _RATE_OVER_S:
            self._counts.popleft()
        since, before = self._counts[0]
        self._counts.append((now, rows))
        errors = dict.fromkeys(f"{node}: {each.error}" for (node, _), each in tallies.items() if each.error)
        error = (self.error or "; ".join(errors))[:_LONGEST_ERROR] or None
        lags = [each.lag for each in tallies.values() if each.lag is not None]
        is_waiting = tallies and all(each.held_by for each in tallies.values())
        self.figures = replace(
            self.figures,
            state="failing" if error else "waiting" if is_waiting else "running",
            rows_read=rows,
            rows_per_s=round((rows - before) / (now - since), 1) if now > since else 0.0,
            lag=sum(lags) if lags else None,
            dead_letters=sum(each.dead_letters for each in tallies.values()),
            error=error,
        )

    def is_due(self, now: float) -> bool:
        if self._written is None:
            return True
        at, written = self._written
        every_s = _UNCHANGED_EVERY_S if written == self.figures else _CHANGED_EVERY_S
        return written.state != self.figures.state or now - at >= every_s

    def written(self, now: float) -> None:
        self._written = now, self.figures
