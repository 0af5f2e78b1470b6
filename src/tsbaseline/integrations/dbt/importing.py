"""Store invocations: their runs, then the graph and the datasets of the nodes that are in use."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set

import polars as pl

from tsbaseline.config.settings import Settings
from tsbaseline.ingest import ingest
from tsbaseline.integrations.datasets import READS, WRITES, Use, update_datasets
from tsbaseline.integrations.dbt import terms
from tsbaseline.integrations.dbt.graph import NodeGraph
from tsbaseline.integrations.dbt.placing import INVOCATION, Choices, Place, place_of
from tsbaseline.integrations.dbt.records import DbtImport, ImportedInvocation, Invocation
from tsbaseline.integrations.edges import update_edges
from tsbaseline.schedule.instants import DAY, parse_instant, to_datetime, to_instant
from tsbaseline.store import Range, Store
from tsbaseline.store.tables import TASK_RUNS

_EXPOSURES = "dbt"
# Long enough to see a weekly job twice.
_IN_USE_WITHIN = 15 * DAY


def import_invocations(
    store: Store, settings: Settings, invocations: Sequence[Invocation], choices: Choices, namespace: str | None
) -> DbtImport:
    ordered = sorted(invocations, key=lambda invocation: invocation.started_at)
    graphs = [NodeGraph(invocation.file, invocation.parents) for invocation in ordered]
    imported, notes = [], list[str]()
    with store.atomic():
        for invocation, graph in zip(ordered, graphs, strict=True):
            notes += invocation.notes
            if invocation.runs.is_empty():
                continue
            place = place_of(store, invocation, choices, notes)
            changed = _store_runs(store, settings, invocation, place)
            _store_graph(store, settings, invocation, graph, place, namespace or invocation.adapter, notes)
            time = to_datetime(parse_instant(place.business_time, settings.zone), settings.zone)
            command = "retry" if invocation.is_retry else invocation.command
            statuses = dict(Counter(invocation.runs["status"]).most_common())
            imported.append(ImportedInvocation(invocation.file, command, time, place.kind, statuses, changed))
    return DbtImport(imported, list(dict.fromkeys(notes)))


def _store_runs(store: Store, settings: Settings, invocation: Invocation, place: Place) -> int:
    shared = vars(place) | {"business_time": place.business_time.isoformat(), INVOCATION: invocation.id}
    rows = invocation.runs.with_columns(pl.lit(value).alias(column) for column, value in shared.items())
    return ingest(store, settings, rows, text_columns=[INVOCATION]).changed


def _store_graph(
    store: Store,
    settings: Settings,
    invocation: Invocation,
    graph: NodeGraph,
    place: Place,
    namespace: str,
    notes: list[str],
) -> None:
    at, source, ran = to_instant(invocation.started_at), f"dbt:{invocation.project}", set(invocation.runs["task"])
    in_use = ran | _run_by_other_jobs(store, invocation)
    upstreams = graph.nearest(in_use)
    update_edges(store, settings, source, {task: upstreams[task] for task in in_use}, at, notes.append)
    # A retry or a run by hand does not show which tests the scheduled job waits for.
    if place.kind == "scheduled" and not invocation.is_retry:
        gates = graph.gates(ran) if invocation.command == "build" else {}
        lists = {task: gates.get(task, ()) for task in ran if not terms.is_test(task)}
        update_edges(store, settings, f"{source}:tests", lists, at, notes.append)
    sources = graph.nearest(in_use | {node for node in invocation.relations if node.startswith("source.")})
    writers = {task for task in in_use if not terms.is_test(task)}
    uses = _uses(invocation, writers, sources, namespace)
    update_datasets(store, settings, uses, at, whole=writers, note=notes.append)


def _run_by_other_jobs(store: Store, invocation: Invocation) -> set[str]:
    """The nodes that ran within a day, or repeatedly. Waiting for one that nobody runs would raise false alarms."""
    start, end = to_instant(invocation.started_at), to_instant(invocation.ended_at)
    lately = Range("ended_at", start - _IN_USE_WITHIN, end + 1)
    runs = store.scan(TASK_RUNS.name, lately, columns=["task", "business_time", "ended_at"])
    tasks = store.frame(
        f"""SELECT task FROM {runs} GROUP BY task
        HAVING epoch_us(max(ended_at)) > {start - DAY} OR min(business_time) < max(business_time)"""
    )
    # Live events report the compiling of an ephemeral model as a run.
    return {task for task in tasks["task"] if task in invocation.parents and terms.is_task(task)} - invocation.ephemeral


def _uses(invocation: Invocation, writers: Set[str], above: Mapping[str, Set[str]], namespace: str) -> Iterator[Use]:
    """Only sources count as read: the manifest orders the rest, and knows which of its nodes are in use."""
    for task in writers:
        if relation := invocation.relations.get(task):
            for column in (None, *relation.columns):
                yield Use(task, namespace, relation.name, column, WRITES)
        for node in above[task]:
            if node.startswith("source."):
                yield Use(task, namespace, invocation.relations[node].name, None, READS)
    for exposure, nodes in above.items():
        if exposure.startswith("exposure."):
            yield from (Use(task, _EXPOSURES, exposure, None, WRITES) for task in nodes & writers)
