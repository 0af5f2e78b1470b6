"""A backtest as one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from jinja2 import Environment, PackageLoader, StrictUndefined

from tsbaseline.backtest.figures import figures, scores_of
from tsbaseline.backtest.results import Backtest, Outcome
from tsbaseline.schedule.durations import spoken

_STEPS_S = (1, 2, 5, 10, 30, *(60 * n for n in (1, 2, 5, 10, 15, 30)), *(3600 * n for n in (1, 2, 3, 6, 12, 24)))
_MOST_STEPS = 6


@dataclass(frozen=True)
class _Axis:
    """Round steps over some lengths of time, and zero."""

    ticks: range

    @classmethod
    def over(cls, seconds: Sequence[float]) -> "_Axis":
        low, high = min([0, *seconds]), max([1, *seconds])
        least = (high - low) / _MOST_STEPS
        step = next((each for each in _STEPS_S if each >= least), ceil(least / _STEPS_S[-1]) * _STEPS_S[-1])
        return cls(range(int(low // step) * step, ceil(high / step) * step + 1, step))

    def share(self, seconds: float) -> float:
        return min(1, max(0, (seconds - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])))


def _lateness(outcome: Outcome) -> float | None:
    return outcome.finished_at.timestamp() - outcome.commit_at.timestamp() if outcome.finished_at else None


def _finish_axis(outcomes: Sequence[Outcome]) -> _Axis:
    """A few very late finishes would flatten all others, so they sit on the upper edge."""
    late = sorted(seconds for each in outcomes if (seconds := _lateness(each)) is not None) or [0]
    usual = late[int(0.93 * (len(late) - 1))]
    return _Axis.over([late[0], min(late[-1], 2 * max(usual, 0) - min(late[0], 0)), -late[0] / 10])


def render(result: Backtest) -> str:
    environment = Environment(
        loader=PackageLoader("tsbaseline.backtest", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"spoken": spoken, "lateness": _lateness}
    environment.globals |= {"figures": figures, "scores_of": scores_of, "axis": _Axis.over, "finish_axis": _finish_axis}
    return environment.get_template("page.html.jinja").render(result=result)
