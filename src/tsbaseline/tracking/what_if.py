"""What a task's delay would do to every baseline. Nothing is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from tsbaseline.baselines.arrays import ints
from tsbaseline.baselines.instances import Assignment
from tsbaseline.baselines.prediction import MILLISECOND
from tsbaseline.baselines.status import STATUS_NAMES
from tsbaseline.baselines.what_if import standings, unfinished_nodes, with_delays
from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError, did_you_mean
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import DAY, SECOND, Instant, to_datetime
from tsbaseline.store import Store
from tsbaseline.tracking.graphs import Graphs
from tsbaseline.tracking.inspection import chosen_instances, definition_named
from tsbaseline.tracking.planning import Planner, batches, is_watched
from tsbaseline.tracking.producers import with_producers

Changes = str | Sequence[str] | Mapping[str, str | timedelta]
_MOST_DAYS = 30
_TIMES = "^(business_time|commit_at|(estimated_finish|finish_p90)_(before|after))$"


@dataclass(frozen=True)
class WhatIf:
    """`changes` are seconds by task. `baselines` has a row for each baseline's instance, the worst afterwards first:

    baseline, business_time, commit_at, moved_s, and with `_before` and `_after` each of status, estimated_finish,
    finish_p90, slack_s and miss_probability.
    """

    at: datetime
    changes: dict[str, float]
    baselines: pl.DataFrame
    notes: list[str]


def _delays(changes: Changes) -> dict[str, int]:
    if isinstance(changes, Mapping):
        pairs = list(changes.items())
    else:
        pairs = [text.rpartition("=")[::2] for text in ([changes] if isinstance(changes, str) else changes)]
    delays: dict[str, int] = {}
    for task, length in pairs:
        if not task:
            raise InputError(f"{length!r} is no change; write a task and a duration, as load=+30m or load=-10m")
        try:
            micros = (
                length // timedelta.resolution if isinstance(length, timedelta) else Duration.parse(str(length)).about
            )
        except ValueError as error:
            raise InputError(f"the change of {task!r}: {error}") from None
        delays[task] = delays.get(task, 0) + micros // MILLISECOND * MILLISECOND
        if abs(delays[task]) > _MOST_DAYS * DAY:
            raise InputError(f"the change of {task!r} is more than the limit of {_MOST_DAYS} days")
    if not delays:
        raise InputError("name at least one change, as load=+30m")
    return delays


def what_if(
    store: Store, settings: Settings, changes: Changes, at: Instant, business_time: str | date | None = None
) -> WhatIf:
    """For each baseline's present instance, or the one that holds `business_time` as read in its own zone."""
    delays, tick = _delays(changes), settings.tick.about
    settings = with_producers(store, settings)
    definitions = [definition_named(settings, name) for name in settings.baselines]
    instances = chosen_instances(store, definitions, at, business_time)
    planned = (Assignment(replace(each, planned_at=min(each.planned_at, at)), said_until=at) for each in instances)
    assignments = list(filter(is_watched, planned))
    graphs = Graphs(store, (task for each in instances for task in each.definition.settings.tasks))
    frames, needed, unfinished = [], set[str](), set[str]()
    for batch in batches(graphs, assignments, tick, at):
        plan, _ = Planner(store, settings, graphs).plan(batch, at)
        needed.update(plan.graph.names.filter(plan.tasks()))
        unfinished.update(plan.graph.names.gather(plan.nodes.task[unfinished_nodes(plan, at)]))
        of_task = np.zeros(len(plan.graph) + 1, dtype=np.int64)
        of_task[plan.graph.numbers_or_absent(delays)] = list(delays.values())
        before, changed = standings(plan, at, tick), with_delays(plan, of_task, at)
        after = before if changed is plan else standings(changed, at, tick)
        own = [batch[index].instance for index in plan.watches.instance.tolist()]
        heading = {
            "baseline": [each.definition.name for each in own],
            "business_time": ints([each.business_time for each in own]),
            "commit_at": plan.watches.commit_at,
        }
        sides = (("before", before), ("after", after))
        frames.append(
            pl.DataFrame(heading | {f"{key}_{side}": rows[key] for key in before.columns for side, rows in sides})
        )
    for task in delays:
        if task not in needed:
            raise InputError(f"no baseline's instance needs a task {task!r}{did_you_mean(task, needed)}")
        if task not in unfinished:
            raise InputError(
                f"{task!r} has already finished, so its time cannot change; "
                "ask as of an earlier time, or for a later business time"
            )
    moved_s = (pl.col("estimated_finish_after") - pl.col("estimated_finish_before")) / SECOND
    gravity = pl.col("status_after").cast(pl.Enum(STATUS_NAMES[::-1]))
    rows = pl.concat(frames).with_columns(moved_s=moved_s).sort(gravity, "slack_s_after", "baseline")
    rows = rows.with_columns(pl.col(_TIMES).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(settings.zone.key))
    left_out = sorted(settings.baselines.keys() - set(rows["baseline"]))
    notes = [f"Switched off or without such an instance: {', '.join(left_out)}."] if left_out else []
    return WhatIf(to_datetime(at, settings.zone), {task: each / SECOND for task, each in delays.items()}, rows, notes)
