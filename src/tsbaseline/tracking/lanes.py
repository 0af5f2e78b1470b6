"""Baselines that have come equally far, and so are evaluated together.

An engine keeps one progress mark for its baselines. One that changes hands carries a copy of that progress in its
own mark, and is evaluated apart until it is level with the others of its new owner.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tsbaseline.config.settings import Settings
from tsbaseline.config.worker import Selection
from tsbaseline.schedule.instants import NEVER
from tsbaseline.store import Store
from tsbaseline.store.share import share_of
from tsbaseline.store.tables import BASELINES_MARK

BASELINE_MARK = "baseline:"
Mark = dict[str, Any]


def _progress_mark(worker: str | None) -> str:
    return BASELINES_MARK if worker is None else f"{BASELINES_MARK} of:{worker}"


def progress_of(store: Store, state: Mapping[str, Any]) -> Mark:
    return state.get("progress") or store.mark(_progress_mark(state.get("worker"))) or {}


def _bare(state: Mapping[str, Any]) -> Mark:
    return {key: value for key, value in state.items() if key not in ("worker", "progress")}


def _at_home(state: Mapping[str, Any], worker: str | None) -> Mark:
    return _bare(state) | ({} if worker is None else {"worker": worker})


@dataclass(frozen=True)
class Lane:
    """`store` and `settings` show these baselines only. `known` has the state of those that have been evaluated."""

    whole: Store
    store: Store
    settings: Settings
    progress: Mark
    known: dict[str, Mark]
    is_home: bool

    def save(self, states: Mapping[str, Mark | None], progress: Mark) -> None:
        """A state of None forgets the baseline. Progress is written last."""
        worker = self.settings.worker_name
        marks = {
            BASELINE_MARK + name: state
            and (_at_home(state, worker) if self.is_home else state | {"progress": progress})
            for name, state in states.items()
        }
        if worker is not None:
            # Ingest dates a correction after all that any engine has said.
            rest = (state for name, state in self.whole.marks(BASELINE_MARK).items() if name not in states)
            others = (progress_of(self.whole, state).get("until", -NEVER) for state in rest)
            marks[BASELINES_MARK] = {"until": max([progress["until"], *others])}
        self.store.set_marks(marks | ({_progress_mark(worker): progress} if self.is_home else {}))


def hand_over(store: Store, worker: str, kept: Selection) -> None:
    """Let go of the worker's baselines that it does not keep, and of all those of the unnamed engine."""
    store.set_marks(
        {
            BASELINE_MARK + name: _bare(state) | {"progress": progress_of(store, state)}
            for name, state in store.marks(BASELINE_MARK).items()
            if "progress" not in state and ("worker" not in state or (state["worker"] == worker and name not in kept))
        }
    )


def lanes_of(store: Store, settings: Settings) -> list[Lane]:
    """This engine's baselines. The first lane is its own, to which new baselines belong."""
    worker, states = settings.worker_name, store.marks(BASELINE_MARK)
    if worker is None and not any("progress" in state for state in states.values()):
        return [Lane(store, store, settings, store.mark(BASELINES_MARK) or {}, states, is_home=True)]
    owned = settings.owned("baselines")
    home: dict[str, Mark] = {}
    apart: dict[str, dict[str, Mark]] = defaultdict(dict)
    for name in owned.among(states):
        progress = states[name].get("progress")
        (apart[json.dumps(progress, sort_keys=True)] if progress else home)[name] = _bare(states[name])
    if apart and not home:
        store.set_marks({_progress_mark(worker): json.loads(max(apart, key=lambda key: len(apart[key])))})
    progress = store.mark(_progress_mark(worker)) or {}
    level = apart.pop(json.dumps(progress, sort_keys=True), {})
    store.set_marks({BASELINE_MARK + name: _at_home(state, worker) for name, state in level.items()})

    def lane(progress: Mark, known: dict[str, Mark], new: set[str], *, is_home: bool) -> Lane:
        names = known.keys() | new
        baselines = {name: each for name, each in settings.baselines.items() if name in names}
        own = settings.model_copy(update={"baselines": baselines})
        return Lane(store, share_of(store, names), own, progress, known, is_home)

    new = set(owned.among(settings.baselines)) - states.keys()
    others = [lane(json.loads(key), known, set(), is_home=False) for key, known in apart.items()]
    return [lane(progress, home | level, new, is_home=True), *others]
