"""Which tasks read and write which datasets, and the edges from writers to readers that follow."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tsbaseline.config.settings import Settings
from tsbaseline.ingest.frames import shown
from tsbaseline.integrations.edges import FROM_DATASETS, log_note, update_edges
from tsbaseline.integrations.task_rows import read_rows, replace_rows
from tsbaseline.schedule.instants import DAY, HOUR, NEVER, Instant
from tsbaseline.store import Store
from tsbaseline.store.tables import DATASETS

READS, WRITES = "reads", "writes"
# With more writers than this and as many readers, a dataset is a shared log or the like and orders no work.
MOST_ON_BOTH_SIDES = 50
# One run may report its datasets in several events, so a use is not missed for this long after it was seen.
_ONE_RUN = 12 * HOUR
# A use is dropped once its task has gone without it for longer than a weekend.
_GRACE = 3 * DAY
_MEMO = ("datasets",)


class Use(NamedTuple):
    """`access` is `READS` or `WRITES`. `inputs` are the (namespace, dataset, field) that a written field comes from."""

    task: str
    namespace: str
    dataset: str
    field: str | None
    access: str
    inputs: Collection[tuple[str, str, str | None]] | None = None


# Namespace, dataset, field and access.
_Key = tuple[str, str, str | None, str]
_Dataset = tuple[str, str]


@dataclass(slots=True)
class _Known:
    first: Instant | None
    inputs: str | None
    missing_since: Instant | None
    # Not stored, since it moves with every run.
    seen: Instant


def update_datasets(
    store: Store,
    settings: Settings,
    uses: Iterable[Use | tuple[Any, ...]],
    at: Instant | None,
    *,
    whole: Collection[str] = (),
    note: Callable[[str], None] = log_note,
) -> int:
    """Take uses seen at `at`, and return how many edges changed.

    They add to what is known of a task, and one that it no longer reports is dropped after some days. Of the tasks
    in `whole` they are all that there is, as in a manifest, so others are dropped at once.
    """
    reported: dict[str, dict[_Key, set[tuple[Any, ...]]]] = {task: {} for task in whole}
    for task, namespace, dataset, field, access, inputs in (Use(*use) for use in uses):
        of_task = reported.setdefault(task, {})
        of_task.setdefault((namespace, dataset, None, access), set())
        of_task.setdefault((namespace, dataset, field, access), set()).update(map(tuple, inputs or ()))
    # Out of the memo while it changes, so that a failure cannot leave it ahead of the store.
    known: _Uses | None = store.memo.pop(_MEMO, None)
    if known is None or known.seq != store.last_seq(DATASETS.name):
        known = _Uses(store)
    complete, edges = set(whole), 0
    changed = [task for task, keys in reported.items() if known.take(task, keys, at, is_whole=task in complete)]
    if changed:
        lists = {task: known.writers_for(task) for task in known.readers_affected(changed, note)}
        # On its first day a task's writers are still being learnt, in whatever order their events come.
        learning = {task: lists.pop(task) for task in list(lists) if at is None or known.first(task) > at - DAY}
        with store.atomic():
            edges += update_edges(store, settings, FROM_DATASETS, learning, None, note)
            edges += update_edges(store, settings, FROM_DATASETS, lists, at and max(at, known.latest), note)
            replace_rows(store, DATASETS, known.rows(changed), ["task"], [(task,) for task in changed])
    known.seq, store.memo[_MEMO] = store.last_seq(DATASETS.name), known
    return edges


class _Uses:
    def __init__(self, store: Store) -> None:
        self.seq = store.last_seq(DATASETS.name)
        self._of: dict[str, dict[_Key, _Known]] = defaultdict(dict)
        self._tasks: dict[str, dict[_Dataset, set[str]]] = {READS: defaultdict(set), WRITES: defaultdict(set)}
        for ts, task, namespace, dataset, field, access, inputs, missing_since in read_rows(store, DATASETS):
            seen = -NEVER if ts is None else ts
            self._of[task][namespace, dataset, field, access] = _Known(ts, inputs, missing_since, seen)
            self._tasks[access][namespace, dataset].add(task)
        self.latest = max((use.seen for uses in self._of.values() for use in uses.values()), default=-NEVER)
        self._hubs = set(filter(self._is_hub, list(self._tasks[WRITES])))
        # The datasets whose writers or readers have changed, with whether the writers have.
        self._touched: dict[_Dataset, bool] = {}

    def take(self, task: str, keys: dict[_Key, set[tuple[Any, ...]]], at: Instant | None, *, is_whole: bool) -> bool:
        """Whether the task's rows change."""
        uses, changed = self._of[task], False
        newest = max((use.seen for use in uses.values()), default=-NEVER)
        now = newest if at is None else at
        if now < newest - (0 if is_whole else _GRACE):
            return False
        self.latest = max(self.latest, now)
        for key, sources in keys.items():
            inputs = json.dumps(sorted(sources, key=str)) if sources else None
            if (use := uses.get(key)) is None:
                uses[key], changed = _Known(at, inputs, None, now), True
                self._index(task, key, set.add)
            elif now >= use.seen:
                use.seen, before = now, (use.inputs, use.missing_since)
                use.inputs, use.missing_since = inputs if is_whole else inputs or use.inputs, None
                changed |= before != (use.inputs, None)
        # An event without outputs, or without a dataset's fields, says nothing of them.
        spoken_of = {_topic(key) for key in keys}
        for key in uses.keys() - keys.keys():
            use = uses[key]
            is_missed = _topic(key) in spoken_of and now - use.seen > _ONE_RUN
            if is_whole or (is_missed and use.missing_since is not None and now - use.missing_since >= _GRACE):
                del uses[key]
                self._index(task, key, set.discard)
                changed = True
            elif is_missed and use.missing_since is None:
                use.missing_since, changed = now, True
        if changed:
            self._of[task] = {key: use for key, use in uses.items() if (*key[:2], None, key[3]) in uses}
        return changed

    def _index(self, task: str, key: _Key, change: Callable[[set[str], str], None]) -> None:
        namespace, name, field, access = key
        if field is None:
            dataset = namespace, name
            change(self._tasks[access][dataset], task)
            self._touched[dataset] = (
                self._touched.get(dataset, False) or access == WRITES or task in self._tasks[WRITES][dataset]
            )

    def _is_hub(self, dataset: _Dataset) -> bool:
        return all(len(tasks[dataset]) > MOST_ON_BOTH_SIDES for tasks in self._tasks.values())

    def readers_affected(self, changed: list[str], note: Callable[[str], None]) -> set[str]:
        readers = set(changed)
        for dataset, has_other_writers in self._touched.items():
            is_hub = self._is_hub(dataset)
            if is_hub != (dataset in self._hubs):
                self._hubs ^= {dataset}
                if is_hub:
                    note(
                        f"The dataset {shown(dataset[1])} has over {MOST_ON_BOTH_SIDES} writers and as many readers, "
                        "so it gives no dependencies. Load those that matter yourself."
                    )
            elif is_hub or not has_other_writers:
                continue
            readers |= self._tasks[READS][dataset]
        self._touched.clear()
        return readers

    def writers_for(self, task: str) -> set[str]:
        """Tasks that both read and write a dataset, as merges do, wait only for those that just write it."""
        found: set[str] = set()
        for dataset in {key[:2] for key in self._of[task] if key[3] == READS} - self._hubs:
            writers = self._tasks[WRITES][dataset]
            found |= writers - self._tasks[READS][dataset] if task in writers else writers
        return found

    def first(self, task: str) -> Instant:
        return min((use.first for use in self._of[task].values() if use.first is not None), default=-NEVER)

    def rows(self, tasks: list[str]) -> list[tuple[Any, ...]]:
        return [
            (use.first, task, *key, use.inputs, use.missing_since)
            for task in tasks
            for key, use in self._of[task].items()
        ]


def _topic(key: _Key) -> tuple[str, ...]:
    namespace, dataset, field, access = key
    return (access,) if field is None else (access, namespace, dataset)
