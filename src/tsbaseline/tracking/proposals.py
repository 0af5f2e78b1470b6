"""A first set of baselines for a store's history: one for each pipeline and schedule."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import polars as pl

from tsbaseline.baselines.arrays import ints, runs_of
from tsbaseline.baselines.commitments import commitment
from tsbaseline.baselines.timeline import MISSING
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Store
from tsbaseline.tracking.final_tasks import FinalTasks, Naming, final_tasks
from tsbaseline.tracking.finishes import finishes
from tsbaseline.tracking.producers import with_producers
from tsbaseline.tracking.suggestions import Proposal, Proposals, Schedules, free_name

_ON_TIME = Fraction(95, 100)
# What someone will read through. The rest is counted, and can be asked for.
_MOST_BASELINES = 30
_MOST_TASKS = 25


@dataclass(frozen=True)
class _Group:
    pipeline: str
    numbers: list[int]


def propose(store: Store, settings: Settings, naming: Naming, at: Instant, *, in_full: bool) -> Proposals:
    """Baselines for the final tasks that those of `settings` do not watch."""
    guaranteed = {task for baseline in with_producers(store, settings).baselines.values() for task in baseline.tasks}
    finals = final_tasks(store, guaranteed, naming, at)
    tasks = [task for members in finals.pipelines.values() for task in members]
    runs, schedules = finishes(store, settings, tasks, at), Schedules(settings.zone)
    groups = sorted(_groups(finals, runs, schedules), key=lambda group: (-len(group.numbers), group.pipeline))
    rows_of = _rows_by_task(runs)
    found, taken, untimed, left_out = list[Proposal](), set(settings.baselines), 0, 0
    for group in groups:
        if not in_full and len(found) == _MOST_BASELINES:
            left_out += len(group.numbers)
            continue
        own = runs[np.concatenate([np.arange(rows_of[each].start, rows_of[each].stop) for each in group.numbers])]
        chosen = group.numbers if in_full else _last_to_finish(own)
        times, ends = (ints(column) for column in _together(own.filter(pl.col("number").is_in(chosen))))
        name, members = free_name(group.pipeline, taken), sorted(tasks[number] for number in chosen)
        made = commitment(name, members[0], times, ends, schedules.of(times), _ON_TIME, settings.zone, at)
        if made is None:
            untimed += len(group.numbers)
            continue
        if others := len(group.numbers) - len(chosen):
            left_out += others
            choice = f"The {len(chosen)} of {len(group.numbers):,} final tasks that usually finish last."
            made = replace(made, comments=[choice, *made.comments])
        found.append(Proposal(**vars(made), tasks=members))
        taken.add(name)
    notes = [
        f"{sentence}: {count:,}."
        for sentence, count in (
            ("Final tasks that a baseline watches already", finals.watched),
            ("Final tasks left out, with no finish time to go by", untimed),
            ("Tasks left out, with no scheduled run lately", finals.retired),
            ("Final tasks left out for brevity, which `tsbaseline init --all` lists", left_out),
        )
        if count
    ]
    return Proposals(sorted(found, key=lambda each: each.name), notes)


def _rows_by_task(runs: pl.DataFrame) -> dict[int, range]:
    number = ints(runs["number"])
    return {int(number[start]): range(start, end) for start, end in (runs_of(number) if len(number) else ())}


def _groups(finals: FinalTasks, runs: pl.DataFrame, schedules: Schedules) -> Iterator[_Group]:
    pipeline_of = [pipeline for pipeline, members in finals.pipelines.items() for _ in members]
    due, alike = ints(runs["due"]), dict[tuple[object, ...], list[int]]()
    for number, rows in _rows_by_task(runs).items():
        schedule = schedules.of(due[rows.start : rows.stop])
        # Without a schedule, tasks belong together only if they are started together.
        rhythm = (schedule.cron, schedule.zone.key) if schedule else (int(due[rows[-1]]),)
        alike.setdefault((pipeline_of[number], *rhythm), []).append(number)
    return (_Group(pipeline_of[numbers[0]], numbers) for numbers in alike.values())


def _last_to_finish(runs: pl.DataFrame) -> list[int]:
    delay = (pl.col("finish") - pl.col("due")).filter(~pl.col("finish").is_in([MISSING, NEVER])).median()
    usual = runs.group_by("number").agg(delay=delay).sort("delay", "number", descending=[True, False], nulls_last=True)
    return usual["number"].head(_MOST_TASKS).to_list()


def _together(runs: pl.DataFrame) -> pl.DataFrame:
    """When all had finished, at each business time. A task is not missed before its first run."""
    firsts = runs.group_by("number").agg(pl.min("due"))["due"].sort()
    times = runs.group_by("due").agg(pl.max("finish"), present=pl.len()).sort("due")
    is_whole = times["present"] >= firsts.search_sorted(times["due"], side="right")
    return times.select("due", pl.when(is_whole).then("finish").otherwise(NEVER))
