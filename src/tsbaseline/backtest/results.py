"""What a backtest returns. Lengths of time are seconds, and a figure with nothing to rest on is None."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Alerting:
    """How one rule would have alerted. `near_misses` are the false warnings that finished within the margin."""

    caught: int
    median_lead_s: float | None
    false_warnings: int
    near_misses: int
    messages: int
    messages_per_week: float | None


@dataclass(frozen=True)
class EstimateError:
    """Mean absolute errors over `points` moments. `ratio` is the engine's over that of the last-7 mean."""

    points: int
    error_s: float | None
    last7_error_s: float | None
    ratio: float | None
    p90_coverage: float | None


@dataclass(frozen=True)
class CalibrationBin:
    """At `points` moments `miss_probability` was about `predicted`, and the share `observed` of them did miss."""

    points: int
    predicted: float
    observed: float


@dataclass(frozen=True)
class Outcome:
    """One instance. `warned_at` is the first warning before both its finish and its deadline."""

    business_time: datetime
    warn_at: datetime
    commit_at: datetime
    finished_at: datetime | None
    missed: bool
    warned_at: datetime | None


@dataclass(frozen=True)
class Score:
    """One baseline under one set of settings. `error_by_progress` is keyed by percent of the way to the finish."""

    instances: int
    misses: int
    engine: Alerting
    deadline_rule: Alerting
    last7_rule: Alerting
    estimate: EstimateError
    error_by_progress: dict[int, EstimateError]
    brier_score: float | None
    calibration: list[CalibrationBin]
    outcomes: list[Outcome]


@dataclass(frozen=True)
class Backtest:
    """`baselines` are scored under the configuration, and `changed` with `changes` laid over it."""

    start: datetime
    until: datetime
    baselines: dict[str, Score]
    changes: list[str]
    changed: dict[str, Score]
    notes: list[str]
