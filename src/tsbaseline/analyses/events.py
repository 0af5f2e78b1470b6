"""Keep an analysis's events up with its results, and decide when they are history and so not to be sent."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace

from tsbaseline.analyses.bookmarks import PREFIX as BOOKMARKS
from tsbaseline.analyses.bookmarks import bookmark_of
from tsbaseline.analyses.definitions import Definition, digest
from tsbaseline.analyses.episodes import ANALYSIS_EVENTS, Alerting, recover_all, update_events
from tsbaseline.analyses.event_rule import BoundRule
from tsbaseline.analyses.limits import guarded
from tsbaseline.config.events import EventRule
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Store
from tsbaseline.store.sqltext import timestamp
from tsbaseline.store.tables import EVENTS

EVENTS_MARK = "analysis events:"


@dataclass(frozen=True)
class _Mark:
    # Digests of what decides the episodes, and of what only describes them. An empty one matches nothing.
    meaning: str = ""
    wording: str = ""
    # The last write of the results that the events follow.
    seq: int = 0
    # How far history was last filled in.
    history_until: Instant = -NEVER
    # After a recomputation that stopped short, what had been computed before is still the past.
    replay_until: Instant | None = None

    def save(self, store: Store, name: str) -> None:
        store.set_marks({EVENTS_MARK + name: asdict(self)})


def _marks(store: Store) -> dict[str, _Mark]:
    return {name: _Mark(**mark) for name, mark in store.marks(EVENTS_MARK).items()}


def advance_events(
    store: Store, definition: Definition, rule: EventRule, lineage: str, until: Instant, *, filling: bool
) -> bool:
    """Returns whether this filled in history, which `filling` asks for. `lineage` changes when the results could."""
    stored = store.mark(EVENTS_MARK + definition.name)
    mark = _Mark(**stored or {})
    # A pipeline's first rows can be stored before the first step. What holds in them is news all the same.
    starts_live = stored is None and definition.name in definition.settings.generated
    meaning = digest(lineage, rule.when, rule.clear)
    wording = digest(rule.message, rule.severity, rule.ack, definition.options.name)
    filling = filling or meaning != mark.meaning
    judged = definition.judged
    bookmark, seq = bookmark_of(store, judged), store.last_seq(judged.output)
    history_until = max(until, mark.history_until) if filling else mark.history_until
    anew = (meaning, wording) != (mark.meaning, mark.wording) or store.dropped_seq(judged.output) > mark.seq
    if bookmark and (anew or seq != mark.seq):
        replayed = -NEVER if mark.replay_until is None else mark.replay_until
        alerting = Alerting(until, NEVER if filling and not starts_live else replayed, history_until)
        with guarded(store, definition):
            bound = BoundRule.of(store, definition, rule, store.tables[judged.output].columns, bookmark.partition)
            update_events(store, bound, judged.output, None if anew else mark.seq, alerting)
    replay_until = mark.replay_until if mark.replay_until is not None and until < mark.replay_until else None
    reached = _Mark(meaning, wording if bookmark else "", seq, history_until, replay_until)
    if reached != mark:
        reached.save(store, definition.name)
    return filling


def retire_events(store: Store, still_raising: set[str], until: Instant) -> None:
    """Nothing could ever clear the events of a rule that is gone, so they recover now."""
    for name in store.marks(EVENTS_MARK).keys() - still_raising:
        with store.atomic():
            recover_all(store, name, until)
            store.set_marks({EVENTS_MARK + name: None})


def silence_events(store: Store, unstarted: Iterable[str] = ()) -> None:
    """Have the next step send nothing, nor any later one for the time that has been computed already."""
    for name, mark in (dict.fromkeys(unstarted, _Mark()) | _marks(store)).items():
        reached = (store.mark(BOOKMARKS + name) or {}).get("until", -NEVER)
        replay_until = reached if mark.replay_until is None else max(reached, mark.replay_until)
        replace(mark, meaning="", replay_until=replay_until).save(store, name)


def take_back_events(store: Store, began: Instant) -> None:
    """Forget the events of steps that went past `began`. The next step raises those that hold, as if for once."""
    for name, mark in _marks(store).items():
        replay_until = None if mark.replay_until is None else min(mark.replay_until, began)
        meaning = "" if mark.history_until > began else mark.meaning
        _Mark(meaning, "", mark.seq, min(mark.history_until, began), replay_until).save(store, name)
    store.remove(EVENTS.name, where=f"{ANALYSIS_EVENTS} AND _raised_at > {timestamp(began)}")
