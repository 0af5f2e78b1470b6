"""What the verbs take and return."""

import os
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from tsbaseline.schedule.instants import to_datetime

if TYPE_CHECKING:
    import polars as pl

# ISO text, a date or a datetime. Without an offset it is in the configured zone.
Time = str | date
File = str | os.PathLike[str]


@dataclass(frozen=True)
class RunResult:
    """`failures` maps each analysis that failed, and each `reports.NAME`, `folders.NAME` or `spool`, to its error.

    The rest was done, and the next run tries again. `delivery_failures` tells of messages that could not be sent.
    """

    until: datetime
    status_rows: int
    analysis_rows: int
    failures: dict[str, str]
    notes: list[str]
    delivery_failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CheckResult:
    """`deadlines` holds each baseline's next instances, `recent_runs` the stored runs that its last ones use.

    `cutoff_deadlines` holds the next due times of each planned cut-off.
    """

    problems: list[str]
    notes: list[str]
    deadlines: "pl.DataFrame"
    recent_runs: "pl.DataFrame"
    cutoff_deadlines: "pl.DataFrame"

    @property
    def ok(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class Overview:
    """The rows of `status` as plain values, and how far they can be trusted.

    `unevaluated` names the baselines with a warning time after `evaluated_until` and before `at`.
    `failing` maps each analysis that was failing at `at` to its error.
    `cutoffs` and `unevaluated_cutoffs` are to cut-offs what `rows` and `unevaluated` are to baselines.
    """

    at: datetime
    evaluated_until: datetime | None
    rows: list[dict[str, Any]]
    unevaluated: list[str]
    notes: list[str]
    needs_attention: bool
    failing: dict[str, str]
    cutoffs: list[dict[str, Any]]
    unevaluated_cutoffs: list[str]


@dataclass(frozen=True)
class Silence:
    """It holds in `[starts_at, ends_at)` for the events that match every pattern that is set."""

    id: str
    source: str | None
    kind: str | None
    task: str | None
    channel: str | None
    starts_at: datetime
    ends_at: datetime
    who: str
    why: str | None

    @classmethod
    def of(cls, zone: ZoneInfo, stored: Any) -> "Silence":
        """From one of `alerts`, whose times are instants."""
        values = asdict(stored)
        for key in ("starts_at", "ends_at"):
            values[key] = to_datetime(values[key], zone)
        return cls(**values)


@dataclass(frozen=True)
class SampleResult:
    """The rows that each sink of a pipeline would get; for an alert, its events. The sample stood for `source`."""

    source: str
    sinks: "dict[str, pl.DataFrame]"
    dead_letters: "pl.DataFrame"
