"""Baselines proposed from scheduled history, for any number of tasks in one query."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import polars as pl

from tsbaseline.baselines.arrays import ints, runs_of
from tsbaseline.baselines.commitments import Suggestion, commitment
from tsbaseline.baselines.schedule_inference import Inferred, infer_schedule
from tsbaseline.baselines.timeline import MISSING
from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError, similar_task
from tsbaseline.schedule.instants import DAY, MINUTE, NEVER, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.tables import TASK_RUNS
from tsbaseline.tracking.runs import business_time_in

_HISTORY = 2 * 366 * DAY
_MOST_RUNS = 2000
_COLUMNS = "task business_time business_date run_id shard attempt status kind started_at ended_at recorded_at"


@dataclass(frozen=True)
class Suggestions:
    """`without_history` names the tasks that have no finished scheduled run, and so no baseline."""

    baselines: list[Suggestion]
    without_history: list[str]

    @property
    def toml(self) -> str:
        """It can be appended to the configuration that it was made for."""
        return "".join("\n" + each.toml for each in self.baselines)


def suggest(store: Store, settings: Settings, tasks: Iterable[str], on_time: str | float, at: Instant) -> Suggestions:
    """A baseline for each task, under a name that the configuration does not use yet."""
    share, names = _share(on_time), list(dict.fromkeys(tasks))
    number, all_times, finishes = (ints(column) for column in _finishes(store, settings, names, at))
    found, taken = list[Suggestion](), set(settings.baselines)
    # Most tasks share their business times with many others.
    schedules: dict[bytes, Inferred | None] = {}
    for start, end in runs_of(number) if len(number) else ():
        task, times = names[number[start]], all_times[start:end]
        if (pattern := times.tobytes()) not in schedules:
            schedules[pattern] = infer_schedule(ints(sorted(set((times // MINUTE * MINUTE).tolist()))), settings.zone)
        name = _free_name(task, taken)
        if made := commitment(name, task, times, finishes[start:end], schedules[pattern], share, settings.zone, at):
            found.append(made)
            taken.add(name)
    served = {each.task for each in found}
    return Suggestions(found, [task for task in names if task not in served])


def refuse_without_history(store: Store, task: str) -> None:
    known = set(store.frame(f"SELECT DISTINCT task FROM {store.scan(TASK_RUNS.name, columns=['task'])}")["task"])
    if task in known:
        raise InputError(f"{task!r} has no scheduled run with a finish to go by")
    similar = similar_task(task, known)
    raise InputError(f"no run of {task!r} is stored" + (f"; did you mean {similar!r}?" if similar else ""))


def _share(on_time: str | float) -> Fraction:
    written = re.fullmatch(r"([0-9]{0,3}\.?[0-9]{1,17}) *(%?)", str(on_time).strip())
    share = Fraction(written[1]) / (100 if written[2] else 1) if written else Fraction(0)
    if not 0 < share < 1:
        raise InputError(f"{on_time!r} is no share above 0% and below 100%; write '99%' or 0.99")
    return share


def _free_name(task: str, taken: set[str]) -> str:
    name = stem = re.sub(r"[^A-Za-z0-9]+", "_", task).strip("_")[:80] or "baseline"
    number = 1
    while name in taken:
        name = f"{stem}_{(number := number + 1)}"
    return name


def _finishes(store: Store, settings: Settings, tasks: list[str], at: Instant) -> pl.DataFrame:
    """Each task's place in `tasks`, its recent business times, and when all shards of some run had first finished."""
    runs = store.scan(TASK_RUNS.name, Range("business_time", end=at + 1), columns=_COLUMNS.split())
    with store.lent(pl.DataFrame({"task": tasks}, schema={"task": pl.String}).with_row_index("number")) as wanted:
        return store.frame(
            f"""WITH attempts AS (
                SELECT number, {business_time_in(settings.zone)} AS due, run_id, shard, epoch_us(ended_at) AS ended,
                    status IN ('success', 'skipped')
                    AND coalesce(epoch_us(greatest(started_at, ended_at, recorded_at)) <= {at}, true)
                    AND attempt > coalesce(max(attempt) FILTER (status = 'cleared')
                        OVER (PARTITION BY number, business_time, run_id, shard), -1) AS done
                FROM {runs} JOIN {wanted} USING (task) WHERE kind = 'scheduled'
            ), shards AS (
                SELECT number, due, run_id,
                    coalesce(min(ended) FILTER (done), if(bool_or(done), {MISSING}, {NEVER})) AS finish
                FROM attempts GROUP BY number, due, run_id, shard
            )
            SELECT number, due, min(finish) FROM (SELECT number, due, max(finish) AS finish FROM shards
                GROUP BY number, due, run_id) GROUP BY number, due
            QUALIFY due > max(due) OVER (PARTITION BY number) - {_HISTORY}
                AND row_number() OVER (PARTITION BY number ORDER BY due DESC) <= {_MOST_RUNS}
            ORDER BY number, due"""
        )
