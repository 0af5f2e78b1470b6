"""Keep two engines from working on the same baseline, analysis, cut-offs or reports.

The unnamed engine owns everything, and holds one claim while it runs. A worker holds a claim of its own name, and
what it owns is written down in the store, where it stands between its runs too.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from tsbaseline.analyses.definitions import configured
from tsbaseline.config.settings import Settings
from tsbaseline.config.worker import Selection, Worker
from tsbaseline.errors import ConfigError
from tsbaseline.project.freshness import rehearsal_mark
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Store
from tsbaseline.store.tables import REHEARSAL_MARK
from tsbaseline.tracking.lanes import hand_over

_ENGINE = "running the engine"
# Per worker: its patterns of each kind, the names that they took, and how far it has evaluated.
_OWNS, _REACHED = "worker:", "worker reached:"
_KINDS = ("baselines", "analyses")
# What is not shared out, and how it is spoken of. A worker's mark lists those it has under "whole".
_WHOLE: dict[Literal["cutoffs", "reports"], str] = {"cutoffs": "cut-offs", "reports": "reports"}
_MOST_NAMED = 10


@contextmanager
def engine_turn(store: Store, settings: Settings, wait_s: float) -> Iterator[list[str]]:
    """The right to evaluate what the settings own. Gives notes about what no engine owns."""
    worker = settings.worker
    if worker is None:
        with store.exclusively(_ENGINE, wait_s):
            if names := ", ".join(store.marks(_OWNS)):
                raise ConfigError(
                    f"this store is run by workers ({names}), and an engine without [worker] would own all that they "
                    "own; to retire a worker, run it once with a [worker] that has only its name"
                )
            yield []
        return
    with store.exclusively(f"running worker {worker.name}", wait_s):
        with store.exclusively(_ENGINE, max(wait_s, 2)), store.atomic():
            clashes = _register(store, settings, worker)
        if clashes:
            raise ConfigError(
                f"worker {worker.name} would share {'; '.join(clashes)}. "
                "To move something, take it from its owner's [worker] and run that worker first"
            )
        yield _unowned(store, settings)


def note_reached(store: Store, settings: Settings, until: Instant, failing: Iterable[str]) -> None:
    if settings.worker:
        store.set_marks({_REACHED + settings.worker.name: {"until": until, "failing": sorted(failing)}})


def workers_progress(store: Store) -> tuple[Instant, set[str]]:
    """How far every worker has come, and the analyses that failed on the way."""
    marks = [store.mark(_REACHED + name) or {"until": -NEVER, "failing": []} for name in store.marks(_OWNS)]
    return min((mark["until"] for mark in marks), default=NEVER), {name for mark in marks for name in mark["failing"]}


def _defined(settings: Settings) -> dict[str, list[str]]:
    return {"baselines": list(settings.baselines), "analyses": list(configured(settings))}


def _register(store: Store, settings: Settings, worker: Worker) -> list[str]:
    """Write down what the worker owns, or return what it would share with others."""
    others = store.marks(_OWNS)
    before, defined = others.pop(worker.name, None), _defined(settings)
    patterns = {"baselines": list(worker.baselines), "analyses": list(worker.analyses)}
    taken = {kind: Selection(patterns[kind]) for kind in _KINDS}
    whole = [kind for kind in _WHOLE if settings.runs(kind)]
    changed = before is not None and (before["patterns"], before.get("whole", [])) != (patterns, whole)
    if store.mark(REHEARSAL_MARK) or (changed and store.mark(rehearsal_mark(settings))):
        raise ConfigError("worker: a rehearsal has yet to be taken back; first run once as it was configured then")
    hand_over(store, worker.name, taken["baselines"])
    if before and changed:
        # Letting go comes first, and stands even if the rest is refused: so two workers can swap.
        kept = {kind: taken[kind].among(before["names"][kind]) for kind in _KINDS}
        kept_whole = [kind for kind in whole if kind in before.get("whole", ())]
        store.set_marks({_OWNS + worker.name: {"patterns": kept, "names": kept, "whole": kept_whole}})
    names = {kind: taken[kind].among(defined[kind]) for kind in _KINDS}
    own = {"patterns": patterns, "names": names, "whole": whole}
    clashes = [
        f"{shared} with worker {name}" for name, other in sorted(others.items()) if (shared := _shared(own, other))
    ]
    if not clashes:
        store.set_marks({_OWNS + worker.name: own if whole or any(patterns.values()) else None})
    return clashes


def _shared(one: dict[str, Any], other: dict[str, Any]) -> str:
    both = {
        kind: {
            *Selection(one["patterns"][kind]).among(other["names"][kind]),
            *Selection(other["patterns"][kind]).among(one["names"][kind]),
        }
        for kind in _KINDS
    }
    parts = [f"the {kind} {_listed(sorted(names))}" for kind, names in both.items() if names]
    return " and ".join(parts + [f"the {_WHOLE[kind]}" for kind in one["whole"] if kind in other.get("whole", ())])


def _unowned(store: Store, settings: Settings) -> list[str]:
    notes = []
    for kind, names in _defined(settings).items():
        owned = {name for each in store.marks(_OWNS).values() for name in each["names"][kind]}
        if left := [name for name in names if name not in owned]:
            notes.append(f"No worker that has run owns the {kind} {_listed(left)}; they wait for one.")
    for kind, noun in _WHOLE.items():
        wanted = any(each.enabled for each in getattr(settings, kind).values())
        if wanted and not any(kind in each.get("whole", ()) for each in store.marks(_OWNS).values()):
            notes.append(f"No worker that has run owns the {noun}; they wait for one with {kind} = true.")
    return notes


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
