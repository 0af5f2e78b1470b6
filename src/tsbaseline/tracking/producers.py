"""The tasks behind the datasets and columns that baselines guarantee."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tsbaseline.config.settings import Settings
from tsbaseline.errors import nearest
from tsbaseline.store import Store
from tsbaseline.store.sqltext import literal
from tsbaseline.store.tables import DATASETS

# Names are compared by their parts, whatever the case, quotes and separators.
_PART = r'[^./:"`\[\]]+'
STAND_IN = "(unknown producer of "
_MOST_LISTED = 5
Parts = tuple[str, ...]


@dataclass(frozen=True)
class Producers:
    """`doubt` is for `check`, which fails if it `is_problem`. Without `tasks`, nobody is known to produce it."""

    tasks: frozenset[str]
    doubt: str | None = None
    is_problem: bool = False


@dataclass(frozen=True)
class _Dataset:
    namespace: str
    name: str
    # Each writer's columns; none if it has not said.
    writers: dict[str, set[str]]


def is_stand_in(task: str) -> bool:
    return task.startswith(STAND_IN)


def with_producers(store: Store, settings: Settings) -> Settings:
    """The settings with each baseline's producers among its `tasks`, so that a change of producer is an edit.

    For an unknown producer a task stands in that never runs: the baseline is `unknown` until its limits come.
    """
    by_datasets = {name: each for name, each in settings.baselines.items() if each.datasets}
    if not by_datasets:
        return settings
    seq, given, filled = store.memo.get(("producers",), (None, None, None))
    if seq != store.last_seq(DATASETS.name) or given != by_datasets:
        found = _producers(store, {dataset for each in by_datasets.values() for dataset in each.datasets or ()})
        filled = {}
        for name, each in by_datasets.items():
            tasks = {task for one in each.datasets or () for task in found[one].tasks or [f"{STAND_IN}{one})"]}
            filled[name] = each.model_copy(update={"tasks": (*each.tasks, *sorted(tasks - set(each.tasks)))})
        store.memo["producers",] = store.last_seq(DATASETS.name), by_datasets, filled
    return settings.model_copy(update={"baselines": settings.baselines | filled})


def review_datasets(store: Store, settings: Settings) -> tuple[list[str], list[str]]:
    """Problems and notes."""
    named = [(name, dataset) for name, each in settings.baselines.items() for dataset in each.datasets or ()]
    problems: list[str] = []
    notes: list[str] = []
    found = _producers(store, {dataset for _, dataset in named}) if named else {}
    for name, dataset in named:
        producers = found[dataset]
        if not producers.tasks and not producers.doubt:
            producers = _unseen(store, dataset)
        if producers.doubt:
            where = f"{settings.file or 'configuration'}: baselines.{name}.datasets"
            (problems if producers.is_problem else notes).append(f"{where}: {producers.doubt}")
    return problems, notes


def _parts(name: str) -> Parts:
    return tuple(re.findall(_PART, name.lower()))


def _producers(store: Store, names: Collection[str]) -> dict[str, Producers]:
    listed = ", ".join(map(literal, {part for name in names for part in _parts(name)}))
    rows = store.scan(DATASETS.name, columns=["namespace", "dataset", "task", "field", "access"])
    last_part = f"regexp_extract_all(lower(dataset), {literal(_PART)})[-1]"
    query = f"FROM {rows} WHERE {last_part} IN (SELECT unnest([{listed}]::VARCHAR[])) ORDER BY ALL"
    by_last_part: dict[str, dict[Parts, _Dataset]] = defaultdict(dict)
    for namespace, name, task, field, access in store.db.execute(query).fetchall():
        whole = _parts(f"{namespace}/{name}")
        dataset = by_last_part[whole[-1]].setdefault(whole, _Dataset(namespace, name, {}))
        if access == "writes":
            dataset.writers.setdefault(task, set()).update([field] if field else [])
    return {name: _of_name(name, by_last_part) for name in names}


def _of_name(name: str, by_last_part: dict[str, dict[Parts, _Dataset]]) -> Producers:
    """The longest beginning that names a dataset does, and the rest is a column."""
    parts = _parts(name)
    for length in range(len(parts), 0, -1):
        if datasets := next(filter(None, _matches(parts[:length], by_last_part[parts[length - 1]])), None):
            found = [_of_dataset(dataset, parts[length:]) for dataset in datasets]
            # Two tools may each have their own name for one table.
            distinct = {each.tasks: each for each in found if each.tasks}
            if len(distinct) < 2:
                return next(iter(distinct.values()), found[0])
            choices = [".".join([f"{each.namespace}/{each.name}", *parts[length:]]) for each in datasets]
            doubt = (
                f"{name!r} names {len(choices)} datasets; write one of {', '.join(map(repr, choices[:_MOST_LISTED]))}"
            )
            return Producers(frozenset[str]().union(*distinct), doubt, is_problem=True)
    return Producers(frozenset())


def _matches(parts: Parts, datasets: dict[Parts, _Dataset]) -> Iterator[list[_Dataset]]:
    """Best first: the name as it is stored, then with less or more before it, then with a database that it lacks."""
    yield [each for each in datasets.values() if _parts(each.name) == parts and each.writers]
    yield [each for whole, each in datasets.items() if whole[-len(parts) :] == parts]
    yield [each for each in datasets.values() if len(parts) == 3 and _parts(each.name) == parts[1:]]


def _of_dataset(dataset: _Dataset, column: Parts) -> Producers:
    writers = dataset.writers
    if not writers:
        return Producers(frozenset(), f"{dataset.name!r} is read, but no task is known to write it")
    if not column:
        return Producers(frozenset(writers))
    # A task that does not say which columns it writes may write this one.
    silent = {task for task, fields in writers.items() if not fields}
    sure = {task for task, fields in writers.items() if column in map(_parts, fields)}
    if sure:
        return Producers(frozenset(sure | silent))
    similar = nearest(".".join(column), set[str]().union(*writers.values()))
    hint = f"; did you mean {f'{dataset.name}.{similar}'!r}?" if similar else ""
    doubt = f"no task is known to write the column {'.'.join(column)!r} of {dataset.name!r}"
    doubt += ", so those that name no columns are guaranteed" if silent else ""
    return Producers(frozenset(silent), doubt + hint, is_problem=bool(similar) or not silent)


def _unseen(store: Store, name: str) -> Producers:
    rows, parts = store.scan(DATASETS.name, columns=["dataset", "access"]), _parts(name)
    known = store.db.execute(f"SELECT DISTINCT dataset FROM {rows} WHERE access = 'writes' ORDER BY 1").fetchall()
    for length in (len(parts), len(parts) - 1)[: 1 + (len(parts) > 2)]:
        endings = {".".join(_parts(dataset)[-length:]): dataset for (dataset,) in known}
        if similar := nearest(".".join(parts[:length]), endings, cutoff=0.75):
            return Producers(
                frozenset(), f"no dataset {name!r} has been seen; did you mean {endings[similar]!r}?", True
            )
    return Producers(frozenset(), f"no task is known to write {name!r} yet")
