"""A baseline's figures as a table of text, for the terminal and the page."""

from tsbaseline.backtest.results import Alerting, Backtest, Score
from tsbaseline.schedule.durations import spoken

_NOTHING = "-"
_LABELS = (
    *("Instances", "Misses", "Caught before the deadline", "Median lead time", "False warnings"),
    *("  finished within the margin", "Messages per week", "Estimate error", "  over the last-7 mean's"),
    *("Finished by p90", "Brier score"),
)


def scores_of(result: Backtest, name: str) -> dict[str, Score]:
    """By the title of their column."""
    if name in result.changed:
        return {"Configured": result.baselines[name], "Changed": result.changed[name]}
    return {"tsbaseline": result.baselines[name]}


def figures(result: Backtest, name: str) -> tuple[list[str], list[list[str]]]:
    """The header and the rows. The plain rules are under the configured settings."""
    own = result.baselines[name]
    columns = {
        title: [
            *_alerting(each, each.engine),
            _time(each.estimate.error_s),
            _number(each.estimate.ratio, ".2f"),
            _number(each.estimate.p90_coverage, ".0%"),
            _number(each.brier_score, ".3f"),
        ]
        for title, each in scores_of(result, name).items()
    }
    columns["At the deadline"] = [*_alerting(own, own.deadline_rule), *[_NOTHING] * 4]
    columns["Last-7 mean"] = [*_alerting(own, own.last7_rule), _time(own.estimate.last7_error_s), *[_NOTHING] * 3]
    return ["", *columns], [list(row) for row in zip(_LABELS, *columns.values(), strict=True)]


def _alerting(score: Score, rule: Alerting) -> list[str]:
    return [
        *(f"{count:,}" for count in (score.instances, score.misses, rule.caught)),
        _time(rule.median_lead_s),
        *(f"{count:,}" for count in (rule.false_warnings, rule.near_misses)),
        _number(rule.messages_per_week, ",.1f"),
    ]


def _time(seconds: float | None) -> str:
    return _NOTHING if seconds is None else spoken(seconds)


def _number(value: float | None, form: str) -> str:
    return _NOTHING if value is None else format(value, form)
