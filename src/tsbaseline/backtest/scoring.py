"""One baseline's figures, beside those of two plain rules."""

from zoneinfo import ZoneInfo

import polars as pl

from tsbaseline.backtest.accuracy import MISSED, calibration, error_by_progress, estimate_error, with_last7
from tsbaseline.backtest.results import Alerting, Outcome, Score
from tsbaseline.schedule.instants import DAY, SECOND

_col = pl.col
_WARNINGS = ["baseline_warning", "warn_time_missed", "baseline_breached", "breach_worsened"]


def score(
    instances: pl.DataFrame, statuses: pl.DataFrame, events: pl.DataFrame, messages: int, skip: int, zone: ZoneInfo
) -> Score:
    """Instances that are not `scored` come first, and only feed the last-7 mean."""
    skip = max(skip, len(instances.filter(~_col("scored"))))
    warnings = events.filter("alert", _col("kind").is_in(_WARNINGS)).group_by("business_time").agg(_col("ts").min())
    scored = with_last7(instances).filter("scored").join(warnings, on="business_time", how="left")
    # The mean is known from planning on, and as an estimate it cannot stay behind the clock.
    by_mean = pl.when(_col("last7") > _col("warn_at")).then("planned_at").otherwise("warn_at")
    scored = scored.sort("business_time").with_columns(
        missed=MISSED,
        warned_at=_in_time(_col("ts")),
        by_mean=_in_time(by_mean),
        by_deadline=_in_time(_col("commit_at")),
    )
    brier_score, bins = calibration(instances, statuses, skip=skip)
    outcomes = scored.with_columns(
        _col("business_time", "warn_at", "commit_at", "finished_at", "warned_at")
        .cast(pl.Datetime("us", "UTC"))
        .dt.convert_time_zone(zone.key)
    ).select(list(Outcome.__dataclass_fields__))
    return Score(
        instances=len(scored),
        misses=int(scored["missed"].sum()),
        engine=_alerting(scored, "warned_at", messages),
        deadline_rule=_alerting(scored, "by_deadline"),
        last7_rule=_alerting(scored, "by_mean"),
        estimate=estimate_error(instances, statuses, skip=skip),
        error_by_progress=error_by_progress(instances, statuses, skip=skip),
        brier_score=brier_score,
        calibration=bins,
        outcomes=[Outcome(*row) for row in outcomes.iter_rows()],
    )


def _in_time(warning: pl.Expr) -> pl.Expr:
    return pl.when(warning < pl.min_horizontal("commit_at", "finished_at")).then(warning)


def _alerting(scored: pl.DataFrame, warned_at: str, messages: int | None = None) -> Alerting:
    """A plain rule sends a message for its warning, one at a missed deadline, and one at the finish after either."""
    warned, missed = _col(warned_at).is_not_null(), _col("missed")
    caught, lead, false, near, plain, span = scored.select(
        caught=(warned & missed).sum(),
        lead=(_col("commit_at") - _col(warned_at)).filter(missed).median() / SECOND,
        false=(warned & ~missed).sum(),
        near=(warned & ~missed & (_col("finished_at") > _col("warn_at"))).sum(),
        plain=warned.sum() + missed.sum() + ((warned | missed) & _col("finished_at").is_not_null()).sum(),
        span=pl.max_horizontal(_col("period_end").max(), _col("commit_at").max()) - _col("business_time").min(),
    ).row(0)
    messages = plain if messages is None else messages
    return Alerting(caught, lead, false, near, messages, messages * 7 * DAY / span if span else None)
