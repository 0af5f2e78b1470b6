"""Two weeks of the demo pipeline's runs: seeded noise, and a few mishaps."""

from collections.abc import Iterator
from random import Random

from tsbaseline.demo.pipeline import TASKS, todays_load
from tsbaseline.schedule.instants import DAY, HOUR, MINUTE, SECOND, Instant, to_datetime

RUN_COLUMNS = ("task", "business_time", "attempt", "max_attempts", "status", "started_at", "ended_at")
_DAYS = 14
_HOURS = 72
_ATTEMPTS = 3
# By task and how many periods ago: the factor on its runtime, or the minutes from a failure to the retry.
_SLOW = {("extract_orders", 0): 1.25, ("match_payments", 0): 3.5, ("train_churn_model", 4): 2.9}
_FAILING = {("extract_stock", 0): 10, ("clean_orders", 9): 130, ("build_sessions", 30): 5}

Row = tuple[object, ...]


def runs_until(now: Instant) -> Iterator[Row]:
    """The rows as a scheduler would have them at `now`."""
    for days_ago in reversed(range(_DAYS + 1)):
        yield from _one_period(todays_load(now) - days_ago * DAY, days_ago, now, hourly=False)
    for hours_ago in reversed(range(_HOURS + 1)):
        yield from _one_period((now // HOUR - hours_ago) * HOUR, hours_ago, now, hourly=True)


def _one_period(business_time: Instant, ago: int, now: Instant, *, hourly: bool) -> Iterator[Row]:
    random = Random(2 * ago + hourly)
    ends: dict[str, Instant] = {}
    for task in (task for task in TASKS if task.hourly == hourly):
        ready = max((ends[upstream] for upstream in task.upstreams), default=business_time)
        start = ready + random.randint(20, 100) * SECOND
        runtime = round(task.minutes * 60 * random.uniform(0.92, 1.08) * _SLOW.get((task.name, ago), 1)) * SECOND
        attempts = [("success", start, start + runtime)]
        if pause := _FAILING.get((task.name, ago)):
            failed_at = start + runtime // (3 * SECOND) * SECOND
            retry = failed_at + pause * MINUTE
            attempts = [("failed", start, failed_at), ("success", retry, retry + runtime)]
        ends[task.name] = attempts[-1][2]
        for attempt, (status, started_at, ended_at) in enumerate(attempts, 1):
            if started_at <= now:
                outcome, end = (status, _text(ended_at)) if ended_at <= now else ("running", "")
                yield task.name, _text(business_time), attempt, _ATTEMPTS, outcome, _text(started_at), end


def _text(instant: Instant) -> str:
    return f"{to_datetime(instant):%Y-%m-%dT%H:%M:%SZ}"
