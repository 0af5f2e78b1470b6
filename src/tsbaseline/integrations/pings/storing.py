"""Store pings, with the upstreams that they name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tsbaseline.client.pings import Ping, checked
from tsbaseline.config.settings import Settings
from tsbaseline.ingest.groups import Loader
from tsbaseline.ingest.posts import prepared
from tsbaseline.integrations.edges import update_edges
from tsbaseline.integrations.pings.placing import placed
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store
from tsbaseline.store.tables import TASK_RUNS


@dataclass(eq=False)
class Outcome:
    """The row that a ping became. Without one, the notes say why."""

    row: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)


def notes_of(outcomes: Iterable[Outcome]) -> list[str]:
    return list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes))


def store_pings(
    store: Store, settings: Settings, given: Sequence[Any], now: Instant, *, live: bool | None
) -> list[Outcome]:
    """An outcome for each. A bad ping is dropped alone, or it would block its spool for ever."""
    outcomes = [Outcome() for _ in given]
    pings: dict[Outcome, Ping] = {}
    for outcome, each in zip(outcomes, given, strict=True):
        try:
            pings[outcome] = checked(each)
        except ValueError as error:
            outcome.notes.append(f"A ping was dropped: {error}.")
    if pings:
        with store.atomic():
            _store_runs(store, settings, pings, now, live)
            _store_upstreams(store, settings, pings, now)
    return outcomes


def _store_runs(store: Store, settings: Settings, pings: dict[Outcome, Ping], now: Instant, live: bool | None) -> None:
    rows, loader = placed(store, settings, list(pings.values())), Loader(store, settings, TASK_RUNS.name, now)
    posts = [prepared(rows, settings, {}, live)] * len(rows)
    loader.load(posts[:1])
    if posts[0].error:
        loader.load(posts := [prepared([row], settings, {}, live) for row in rows])
    for outcome, row, post in zip(pings, rows, posts, strict=True):
        if post.error:
            outcome.notes.append(f"A ping of {row['task']!r} was dropped: {post.error}.")
        else:
            outcome.row = row


def _store_upstreams(store: Store, settings: Settings, pings: dict[Outcome, Ping], now: Instant) -> None:
    if naming := {outcome: ping for outcome, ping in pings.items() if outcome.row and "upstream" in ping}:
        notes: list[str] = []
        upstreams = {ping["task"]: ping["upstream"] for ping in naming.values()}
        update_edges(store, settings, "pings", upstreams, now, notes.append)
        for outcome in naming:
            outcome.notes += notes
