"""Events into the store: runs, then the graph, then what the reader must remember."""

from collections.abc import Sequence
from typing import NamedTuple

from tsbaseline.config.settings import Settings
from tsbaseline.integrations.datasets import update_datasets
from tsbaseline.integrations.edges import update_edges
from tsbaseline.integrations.lineage.events import Event
from tsbaseline.integrations.lineage.memory import Memory
from tsbaseline.integrations.lineage.run_storing import store_rows
from tsbaseline.schedule.instants import HOUR, Instant
from tsbaseline.store import Store


class Stored(NamedTuple):
    runs: int
    edges: int
    notes: list[str]


def store_events(
    store: Store, settings: Settings, events: Sequence[Event], now: Instant, *, live: bool | None = None
) -> Stored:
    """`live` says whether runs are news; None leaves that to their times."""
    with store.atomic():
        memory = Memory.take(store)
        news = memory.reader.read(events, settings)
        runs, notes = store_rows(store, settings, news.rows, now, live)
        edges = 0
        if graph := news.graph:
            # Never earlier than last time, even if the clock is set back, or the lists would be ignored as old.
            at = min(max(now, memory.written_at), memory.reader.heard_at + HOUR)
            for source, lists in (("airflow", graph.within_dags), ("dependencies", graph.between_jobs)):
                edges += update_edges(store, settings, f"lineage:{source}", lists, at, notes.append)
            uses = [use for uses in graph.uses.values() for use in uses]
            # A manifest may know more of a dbt node than its events tell.
            whole = graph.uses.keys() - graph.nodes
            edges += update_datasets(store, settings, uses, at, whole=whole, note=notes.append)
        # Last: until it is stored, the same events are news again, and mend a write that was cut short.
        memory.keep(store, news, now)
    return Stored(runs, edges, news.notes + notes)
