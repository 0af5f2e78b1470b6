"""The tasks that nothing else waits for, and the pipelines that they end."""

from collections.abc import Callable, Collection, Container
from dataclasses import dataclass
from itertools import count

import numpy as np
import polars as pl
import rustworkx

from tsbaseline.baselines.arrays import Flags, spread_largest
from tsbaseline.baselines.graph import TaskGraph
from tsbaseline.schedule.instants import DAY, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.tables import TASK_RUNS
from tsbaseline.tracking.graphs import Graphs

# A task is retired once the store's newest run is this much, and three of the task's own periods, past its last.
_RETIRED_AFTER = 7 * DAY


@dataclass(frozen=True)
class Naming:
    """What a tool's task names tell: which only check others' work, and which project a task is part of."""

    is_check: Callable[[str], bool]
    project: Callable[[str], str | None]


@dataclass(frozen=True)
class FinalTasks:
    """`pipelines` has those that no baseline watches yet. `retired` counts the tasks that have stopped running."""

    pipelines: dict[str, list[str]]
    watched: int
    retired: int


def final_tasks(store: Store, guaranteed: Collection[str], naming: Naming, at: Instant) -> FinalTasks:
    seen = _scheduled_tasks(store, at)
    active = [task for task in seen.filter("is_active")["task"] if not naming.is_check(task)]
    graph = Graphs(store, active).at(at)
    is_active = np.zeros(len(graph), dtype=np.bool_)
    is_active[graph.numbers_of(active)] = True
    is_final, is_watched = is_active & ~_awaited(graph, is_active), graph.with_upstreams(graph.numbers_of(guaranteed))

    finals = np.flatnonzero(is_final & ~is_watched)
    named, connected = dict[str, list[str]](), dict[int, list[str]]()
    component, parents = _components(graph), {task.rpartition(".")[0] for task in active}
    for task, number in sorted(zip(graph.names.gather(finals), finals.tolist(), strict=True)):
        if name := naming.project(task) or (task if task in parents else _prefix(task, graph.numbers)):
            named.setdefault(name, []).append(task)
        else:
            connected.setdefault(component[number], []).append(task)
    numbered = (f"pipeline {number}" for number in count(1))
    for tasks in connected.values():
        named.setdefault(tasks[0] if len(tasks) == 1 else next(numbered), []).extend(tasks)
    return FinalTasks(named, int((is_final & is_watched).sum()), int((~seen["is_active"]).sum()))


def _scheduled_tasks(store: Store, at: Instant) -> pl.DataFrame:
    runs = store.scan(TASK_RUNS.name, Range("business_time", end=at + 1), columns=["task", "business_time", "kind"])
    return store.frame(
        f"""SELECT task, max(last) OVER () - last <= greatest({_RETIRED_AFTER}, 3 * period) AS is_active
        FROM (SELECT task, max(due) AS last, (last - min(due)) // greatest(count(DISTINCT due) - 1, 1) AS period
            FROM (SELECT task, epoch_us(business_time) AS due FROM {runs} WHERE kind = 'scheduled') GROUP BY task)"""
    )


def _awaited(graph: TaskGraph, is_active: Flags) -> Flags:
    """Whether an active task lies below. A task that waits for its own earlier run does not count."""
    task, upstream = graph.edge_task[~graph.edge_loops], graph.edge_upstream[~graph.edge_loops]
    awaited = np.zeros(len(graph), dtype=np.int64)
    awaited[upstream[is_active[task]]] = 1
    return spread_largest(awaited, task, upstream, -graph.level[task]) > 0


def _components(graph: TaskGraph) -> dict[int, int]:
    linked: rustworkx.PyGraph[int | None, None] = rustworkx.PyGraph()
    linked.add_nodes_from(range(len(graph)))
    linked.extend_from_edge_list(list(zip(graph.edge_task.tolist(), graph.edge_upstream.tolist(), strict=True)))
    return {task: number for number, tasks in enumerate(rustworkx.connected_components(linked)) for task in tasks}


def _prefix(task: str, known: Container[str]) -> str | None:
    """The DAG of `DAG.TASK`. Both may hold dots, so a prefix that has runs of its own is preferred."""
    prefixes = [task[:place] for place, char in enumerate(task) if char == "."]
    return next((prefix for prefix in prefixes if prefix in known), prefixes[0] if prefixes else None)
