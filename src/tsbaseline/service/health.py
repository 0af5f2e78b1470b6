"""What the service says of itself."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class JobState:
    """Of a background job. `failures` counts those since it was started."""

    state: Literal["running", "failing", "done"]
    error: str | None
    failures: int


@dataclass(frozen=True)
class Health:
    """`ok` means that there are no `problems`. `evaluating` asks less: only that the engine keeps up.

    `lag_s` is how long the oldest work has been waiting. `channel_failures` counts failed attempts since the start.
    """

    ok: bool
    problems: list[str]
    evaluated_until: datetime | None
    lag_s: float
    config_error: str | None
    channel_failures: dict[str, int]
    evaluating: bool = True
    steps: int = 0
    step_errors: int = 0
    jobs: dict[str, JobState] = field(default_factory=dict)
