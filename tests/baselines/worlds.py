"""Random pipelines: a graph, overlapping baselines and some days of runs in which everything goes wrong."""

import os
from dataclasses import dataclass, replace
from datetime import date, timedelta
from random import Random

from tsbaseline.config.loading import settings_from
from tsbaseline.schedule.instants import DAY, HOUR, MINUTE, SECOND, at_clock_time, to_datetime, zone_named

ZONES = ["UTC", "Europe/Berlin", "Asia/Kolkata", "America/Sao_Paulo"]
_STORIES = {"plain": 14, "slow": 2, "queued": 1, "retry": 2, "failed": 1, "by_hand": 1, "rerun": 1, "cancelled": 1}
_STORIES |= {"skip": 1, "bare_skip": 2, "missing": 1, "shards": 2, "recorded_late": 1, "cleared": 2}
_REVISING = ("cleared", "recorded_late")
_TIMES = ("queued_at", "started_at", "ended_at", "recorded_at")


def seeds(quick):
    """`SEEDS=100:400 pytest tests/baselines` tries more."""
    return range(*map(int, os.environ.get("SEEDS", f"0:{quick}").split(":")))


@dataclass(frozen=True)
class Row:
    """`due` is a date or an instant."""

    task: str
    due: date | int
    status: str
    started_at: int | None = None
    ended_at: int | None = None
    queued_at: int | None = None
    recorded_at: int | None = None
    attempt: int = 1
    max_attempts: int | None = None
    kind: str = "scheduled"
    shard: str | None = None

    def as_of(self, time):
        """What could have been reported by `time`; None if nothing."""
        if self.recorded_at is not None and self.recorded_at > time:
            return None
        if self.ended_at is not None and self.ended_at > time:
            if self.started_at is not None and self.started_at <= time:
                return replace(self, status="running", ended_at=None)
            if self.queued_at is not None and self.queued_at <= time:
                return replace(self, status="queued", started_at=None, ended_at=None)
            return None
        return self

    def record(self):
        values = vars(self) | {
            name: getattr(self, name) and to_datetime(getattr(self, name)).isoformat() for name in _TIMES
        }
        due = values.pop("due")
        return values | {"business_time": (due if isinstance(due, date) else to_datetime(due)).isoformat()}


def midnight(day, zone="UTC"):
    return at_clock_time(day, 0, zone_named(zone))


class World:
    """With `mixed`, tasks and baselines are also hourly, weekly or on demand, and cadences must be inferred.

    With `revisions`, successes are also cleared, run again shard by shard, or recorded after later ones.
    """

    def __init__(self, seed, *, mixed=False, revisions=True):
        self.random = random = Random(seed)
        # Berlin's clocks change on 29 March.
        first = date(2026, 3, random.choice([2, 22, 25]))
        self.days = [first + timedelta(n) for n in range(random.choice([4, 6, 10, 16 if mixed else 11]))]
        self.start, self.end = midnight(first), midnight(self.days[-1]) + 2 * DAY
        self.tasks = [f"t{n}" for n in range(random.randint(2, 8))]
        self.upstreams = {task: self._upstreams(n) for n, task in enumerate(self.tasks)}
        self.cadence = {task: random.choice("ddddhw") if mixed else "d" for task in self.tasks}
        self.config = {
            "tick": random.choice(["10m", "15m", "7m"]),
            "tasks": {} if mixed else {task: {"schedule": "0 0 * * *"} for task in self.tasks},
            "baselines": {f"b{n}": self._baseline(mixed) for n in range(random.randint(1, 3))},
        }
        self.rows, self._ends, self._revisions = [], {}, revisions
        stories = {story: weight for story, weight in _STORIES.items() if revisions or story not in _REVISING}
        for task in self.tasks:
            self._run_all(task, stories)

    def _upstreams(self, number):
        random = self.random
        chosen = random.sample(self.tasks[:number], min(number, random.choice([1, 1, 2, 3])))
        itself = [(self.tasks[number], 1)] * (random.random() < 0.1)
        return [(upstream, int(random.random() < 0.15)) for upstream in chosen] + itself

    def _baseline(self, mixed):
        random = self.random
        keys = {
            "tasks": random.sample(self.tasks[1:], min(len(self.tasks) - 1, random.randint(1, 2))),
            "margin": f"{random.choice([0, 10, 33])}m",
            "give_up": random.choice(["1h", "5h", "24h"]),
            "timezone": random.choice(ZONES),
            "notify": ["oncall"],
        }
        if mixed and (schedule := random.choice([None, None, "0 */6 * * *", "on_run"])):
            return keys | {"schedule": schedule, "within": random.choice(["2h", "5h"]), "timezone": "UTC"}
        commit_hour = random.randint(3, 8) + (self.start - midnight(self.days[0], keys["timezone"])) // HOUR
        return keys | {"commit": f"{max(commit_hour, 1):02}:{random.choice([0, 17, 30]):02}"}

    def _run_all(self, task, stories):
        random = self.random
        usual, wait = random.randint(1, 70) * MINUTE, random.choice([0, 0, 5, 20]) * MINUTE
        hour = random.choice([0, 0, 1, 3]) * HOUR
        dues = [(day, midnight(day)) for day in (self.days[::7] if self.cadence[task] == "w" else self.days)]
        if self.cadence[task] == "h":
            dues = [(time + n * HOUR,) * 2 for _, time in dues for n in (0, 6, 12, 18)]
        for due, time in dues:
            ends = [self._ends.get((upstream, time - days * DAY), 0) for upstream, days in self.upstreams[task]]
            start = max([time + hour, *ends]) + wait + random.choice([0, random.randint(0, 400)]) * SECOND
            [story] = random.choices(list(stories), list(stories.values()))
            if story == "bare_skip" and (task, 1) in self.upstreams[task]:
                story = "skip"
            rows = self._story(story, Row(task, due, "success", start, start + self._about(usual)), usual)
            self._ends[task, time] = min((row.ended_at for row in rows if row.status == "success"), default=0)
            self.rows += rows

    def _about(self, length):
        return max(1, int(length // SECOND * self.random.choice([1, self.random.uniform(0.7, 1.3)]))) * SECOND

    def _story(self, story, row, usual):
        random, start, end = self.random, row.started_at, row.ended_at
        pause = random.choice([1, 20, 90, 400, 1800]) * MINUTE
        again = replace(row, started_at=end + pause, ended_at=end + pause + self._about(usual))
        failed, bare = replace(row, status="failed"), Row(row.task, row.due, "skipped")
        return {
            "plain": [row],
            "slow": [replace(row, ended_at=end + pause)],
            "queued": [replace(again, queued_at=start)],
            "retry": [replace(failed, max_attempts=2), replace(again, attempt=2, max_attempts=2)],
            "failed": [failed],
            "by_hand": [failed, replace(again, kind="manual")],
            "rerun": [row, replace(again, kind="manual", status=random.choice(["success", "failed", "cancelled"]))],
            "cancelled": [replace(row, status="cancelled"), replace(again, attempt=2)],
            "skip": [replace(row, status="skipped", ended_at=start + SECOND)],
            "bare_skip": [bare],
            "missing": [],
            "shards": [
                replace(row, shard="a", status=random.choice(["success" if self._revisions else "failed", "failed"])),
                replace(again, shard="a", attempt=2),
                replace(row, shard="b", ended_at=start + self._about(2 * usual)),
            ][:: random.choice([1, 2])],
            "recorded_late": [replace(row, recorded_at=end + pause)],
            "cleared": [row, replace(bare, status="cleared", recorded_at=end + pause // 2), replace(again, attempt=2)],
        }[story]

    def set_up(self, pipeline):
        pipeline.settings = settings_from(self.config)
        edges = [(task, *edge) for task in self.tasks for edge in self.upstreams[task]]
        rows = [{"task": task, "upstream": up, "offset": "-1d" if days else None} for task, up, days in edges]
        pipeline.load(rows, into="dependencies")

    def reported_by(self, time):
        """A row without times is visible from its business time, which a date reaches first in the east."""
        rows = (row.as_of(time) for row in self.rows)
        due_by = time + 14 * HOUR
        return [row for row in rows if row and (midnight(row.due) if isinstance(row.due, date) else row.due) <= due_by]
