"""The demo's runs and readings, before and after it starts: seeded noise, and a few mishaps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from tsbaseline.demo.pipeline import OFTEN, TASKS, todays_load
from tsbaseline.schedule.instants import DAY, HOUR, MINUTE, SECOND, Instant, to_datetime

RUN_COLUMNS = ("task", "business_time", "attempt", "max_attempts", "status", "started_at", "ended_at")
CHECKOUT_COLUMNS = ("ts", "region", "latency_ms")
# The first look fills in history, which sends nothing. The later ones find today's trouble and send it.
LOOKS_AGO = (3 * HOUR, 12 * MINUTE, 0)

_PERIODS_KEPT = {DAY: 32, HOUR: 36, OFTEN: 36}
_ATTEMPTS = 3
# By task and how many periods ago: the factor on its runtime, or the minutes from a failure to the retry.
_SLOW = {
    ("extract_orders", 0): 1.25,
    ("match_payments", 0): 3.5,
    ("match_payments", 6): 1.7,
    ("match_payments", 17): 1.9,
    ("match_payments", 26): 2.6,
    ("train_churn_model", 4): 2.9,
    ("price_elasticity", 2): 1.6,
    ("price_elasticity", 21): 2.1,
    ("fraud_scores", 13): 1.7,
    ("carrier_scorecard", 25): 1.9,
    ("bank_file", 0): 4,
    ("bank_file", 19): 2.8,
    ("sync_availability", 11): 1.8,
}
_FAILING = {("extract_stock", 0): 10, ("clean_orders", 9): 130, ("build_sessions", 30): 5}
# It has just failed when the demo starts, and is run again while the viewer watches.
_FAILS_NOW, _FAILED_BEFORE, _RETRIED_AFTER = "sign_tax_file", 90 * SECOND, 30 * SECOND
_USUAL_LATENCY_MS = {"europe": 210, "americas": 270, "asia": 330}

Row = tuple[object, ...]


@dataclass(frozen=True)
class Story:
    """`start` is when the demo starts. The same times give the same rows, however they are cut into pieces."""

    start: Instant

    def runs(self, after: Instant, now: Instant) -> Iterator[Row]:
        """The attempts that started or ended in `(after, now]`, as a scheduler would have them at `now`."""
        for every, kept in _PERIODS_KEPT.items():
            latest = todays_load(self.start) if every == DAY else self.start // every * every
            # No run outlasts the period after its own.
            for number in range(max(-kept, (after - latest) // every - 1), (now - latest) // every + 1):
                business_time = latest + number * every
                for task, attempt, status, started_at, ended_at in self._period(business_time, every, -number):
                    if after < started_at <= now or after < ended_at <= now:
                        outcome, end = (status, _text(ended_at)) if ended_at <= now else ("running", None)
                        most = attempt if task == _FAILS_NOW else _ATTEMPTS
                        yield task, _text(business_time), attempt, most, outcome, _text(started_at), end

    def _period(self, business_time: Instant, every: int, ago: int) -> Iterator[tuple[str, int, str, Instant, Instant]]:
        random = Random(2 * ago + (every != DAY))
        ends: dict[str, Instant] = {}
        for task in (task for task in TASKS if task.every == every):
            ready = max((ends[upstream] for upstream in task.upstreams), default=business_time)
            start = ready + random.randint(20, 100) // (4 if every == OFTEN else 1) * SECOND
            runtime = round(task.minutes * 60 * random.uniform(0.92, 1.08) * _SLOW.get((task.name, ago), 1)) * SECOND
            attempt = 1
            if pause := _FAILING.get((task.name, ago)):
                failed_at = start + runtime // (3 * SECOND) * SECOND
                yield task.name, attempt, "failed", start, failed_at
                attempt, start = 2, failed_at + pause * MINUTE
            if (task.name, ago) == (_FAILS_NOW, 0):
                failed_at = self.start // SECOND * SECOND - _FAILED_BEFORE
                yield task.name, attempt, "failed", failed_at - runtime // 2, failed_at
                attempt, start = 2, failed_at + _FAILED_BEFORE + _RETRIED_AFTER
            ends[task.name] = start + runtime
            yield task.name, attempt, "success", start, start + runtime

    def checkouts(self, after: Instant, now: Instant) -> Iterator[Row]:
        """A reading a minute for each region in `(after, now]`, from half a day before the start."""
        for minute in range(max(after, self.start - DAY // 2) // MINUTE + 1, now // MINUTE + 1):
            random, ago = Random(minute), self.start // MINUTE - minute
            for place, (region, usual) in enumerate(_USUAL_LATENCY_MS.items()):
                load = 1 + 0.2 * math.sin(2 * math.pi * (minute / 1440 + place / 3))
                outage = 3.2 if region == "americas" and 100 < ago < 135 else 1
                yield _text(minute * MINUTE), region, round(usual * load * outage * random.uniform(0.8, 1.2))


def _text(instant: Instant) -> str:
    return f"{to_datetime(instant):%Y-%m-%dT%H:%M:%SZ}"
