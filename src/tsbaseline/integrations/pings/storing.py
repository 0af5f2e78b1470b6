"""Store pings, with the upstreams that they name."""

from collections.abc import Sequence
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


def store_pings(
    store: Store, settings: Settings, given: Sequence[Any], now: Instant, *, live: bool | None
) -> tuple[list[dict[str, Any]], list[str]]:
    """The rows stored, and notes on what was left out. One bad ping must not block a spool for ever."""
    pings: list[Ping] = []
    notes = []
    for each in given:
        try:
            pings.append(checked(each))
        except ValueError as error:
            notes.append(f"A ping was dropped: {error}.")
    if not pings:
        return [], notes
    with store.atomic():
        rows, loader = placed(store, settings, pings), Loader(store, settings, TASK_RUNS.name, now)
        loader.load([whole := prepared(rows, settings, {}, live)])
        if whole.error:
            loader.load(posts := [prepared([row], settings, {}, live) for row in rows])
            pairs = list(zip(rows, posts, strict=True))
            notes += [f"A ping of {row['task']!r} was dropped: {post.error}." for row, post in pairs if post.error]
            rows = [row for row, post in pairs if not post.error]
        if upstreams := {ping["task"]: ping["upstream"] for ping in pings if "upstream" in ping}:
            update_edges(store, settings, "pings", upstreams, now, notes.append)
    return rows, notes
