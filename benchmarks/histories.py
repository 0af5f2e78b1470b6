"""Generated daily histories, each with one pattern that a forecast has to cope with."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

PATTERNS = ["plain", "slow days", "outliers", "new level", "weekdays", "month end", "skips", "fixed hour", "queues"]
PATTERNS += ["retries", "growth", "all at once"]
FIRST_DAY = datetime(2025, 1, 6, tzinfo=UTC)


def generated(pattern: str, seed: int, days: int = 150, tasks: int = 20) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Runs and dependencies."""
    rng, dates = np.random.default_rng(seed), [FIRST_DAY + timedelta(day) for day in range(days)]
    upstreams = [
        [] if task < 2 else sorted({*rng.integers(max(0, task - 5), task, 2).tolist()}) for task in range(tasks)
    ]
    took = rng.lognormal(np.log(800), 0.7, tasks) * rng.lognormal(0, 0.15, (days, tasks))
    waited, hour = rng.exponential(40, (days, tasks)), np.where(np.arange(tasks) < 2, 3600, 0)
    skipped = retried = np.zeros((days, tasks), dtype=bool)

    def has(name: str) -> bool:
        return pattern in (name, "all at once")

    def some_tasks(share: float, factors: object) -> np.ndarray:
        return np.where(rng.random(tasks) < share, np.array(factors)[:, None], 1)

    if has("slow days"):
        took *= rng.lognormal(0, 0.25, (days, 1))
    if has("outliers"):
        took *= np.where(rng.random((days, tasks)) < 0.015, rng.uniform(3, 10, (days, tasks)), 1)
    if has("new level"):
        took *= some_tasks(0.5, [1.8 if 60 <= day < 110 else 1 for day in range(days)])
    if has("weekdays"):
        took *= some_tasks(0.6, [(1.8, 1, 1, 1, 1, 0.6, 0.6)[date.weekday()] for date in dates])
    if has("month end"):
        took *= some_tasks(0.3, [3 if (date + timedelta(1)).day == 1 else 1 for date in dates])
    if has("skips"):
        skipped = (rng.random((days, 1)) < 0.8) & (rng.random(tasks) < 0.3)
    if has("fixed hour"):
        hour[tasks // 2] = 4 * 3600
    if has("queues"):
        waited *= rng.lognormal(1.5, 0.8, (days, 1))
    if has("retries"):
        retried = ~skipped & (rng.random((days, tasks)) < np.where(rng.random(tasks) < 0.2, 0.4, 0.01))
    if has("growth"):
        took *= np.exp(np.arange(days) / 365)[:, None]

    rows, end = [], np.zeros((days, tasks))
    for task, above in enumerate(upstreams):
        ready = end[:, above].max(axis=1, initial=0)
        first = np.where(skipped[:, task], ready, np.maximum(ready, hour[task]) + waited[:, task])
        failed = first + took[:, task] * rng.random(days)
        start = np.where(retried[:, task], failed + 300, first)
        end[:, task] = start + took[:, task] * ~skipped[:, task]
        for day, date in enumerate(dates):
            again, status = retried[day, task], "skipped" if skipped[day, task] else "success"
            attempts = [("failed", first[day], failed[day])] * int(again) + [(status, start[day], end[day, task])]
            for attempt, (status, *times) in enumerate(attempts, 1):
                rows.append(
                    (f"t{task}", date, attempt, status, *(date + timedelta(seconds=round(time)) for time in times))
                )
    columns = ["task", "business_time", "attempt", "status", "started_at", "ended_at"]
    edges = [(f"t{task}", f"t{upstream}") for task, above in enumerate(upstreams) for upstream in above]
    runs = pl.DataFrame(rows, schema=columns, orient="row").with_columns(max_attempts=3)
    return runs, pl.DataFrame(edges, schema=["task", "upstream"], orient="row")
