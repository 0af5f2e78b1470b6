"""A DAG's tasks and edges, from the job facet of its START event."""

import json
import sys
from collections.abc import Mapping
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from tsbaseline.integrations.lineage.values import part, text, texts


class Shape(NamedTuple):
    """`upstreams` has every task, each after its own upstreams."""

    upstreams: dict[str, list[str]]
    downstreams: dict[str, list[str]]
    silent: set[str]
    branches: set[str]
    groups: dict[str, str]


def shape_text(tasks: Mapping[str, Any]) -> str | None:
    kept = {}
    for task_id in sorted(filter(text, tasks)):
        task = part(tasks, task_id)
        is_branch = "branch" in str(task.get("operator")).rpartition(".")[2].lower()
        is_silent = task.get("emits_ol_events") is False
        kept[task_id] = texts(task.get("downstream_task_ids")), is_silent, is_branch, text(task.get("task_group"))
    # All runs of a DAG share one copy.
    return sys.intern(json.dumps(kept, separators=(",", ":"))) if kept else None


@lru_cache(4096)
def shape_of(text: str | None) -> Shape:
    tasks = json.loads(text or "{}")
    downstreams = {task: [other for other in kept[0] if other in tasks] for task, kept in tasks.items()}
    upstreams: dict[str, list[str]] = {task: [] for task in tasks}
    for task, others in downstreams.items():
        for other in others:
            upstreams[other].append(task)
    try:
        order = list(TopologicalSorter(upstreams).static_order())
    except CycleError:
        order = list(tasks)
    return Shape(
        {task: upstreams[task] for task in order},
        downstreams,
        {task for task, kept in tasks.items() if kept[1]},
        {task for task, kept in tasks.items() if kept[2]},
        {task: kept[3] for task, kept in tasks.items() if kept[3]},
    )
