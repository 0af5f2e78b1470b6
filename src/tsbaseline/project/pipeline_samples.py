"""Try a pipeline on a file: the real steps and the real engine, in a store in memory. Nothing is sent."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from tsbaseline.analyses.relations import spelled
from tsbaseline.config.settings import Settings
from tsbaseline.engine import advance
from tsbaseline.errors import InputError, QueryError, did_you_mean
from tsbaseline.pipelines.api import Batch, NodeError, Sink
from tsbaseline.pipelines.builder import build
from tsbaseline.pipelines.compiled import Compiled, Node, Segment
from tsbaseline.pipelines.modules.table import TableSource
from tsbaseline.pipelines.running.destination import Destination
from tsbaseline.pipelines.running.lanes import stand_in
from tsbaseline.pipelines.running.sample_files import sample_batch
from tsbaseline.pipelines.running.segments import deliver
from tsbaseline.pipelines.schemas import polars_schema, schema_of
from tsbaseline.project.expiry import window_length
from tsbaseline.project.results import SampleResult
from tsbaseline.schedule.instants import SECOND, Instant
from tsbaseline.store import Store
from tsbaseline.store.sqltext import identifier, identifiers, literal
from tsbaseline.store.tables import DEAD_LETTERS, EVENTS


def try_sample(
    given: Settings,
    name: str,
    file: Path,
    source: str | None,
    now: Instant,
    stored_tables: Callable[[], Iterable[Mapping[str, Any]]],
) -> SampleResult:
    """`stored_tables` is asked only if the pipeline cannot be built without them."""
    try:
        build(given, name)
        tables: Iterable[Mapping[str, Any]] = ()
    except NodeError:
        tables = stored_tables()
    settings = _alone(given, name)
    with closing(stand_in(settings, tables)) as store:
        compiled, sent = build(settings, name, store), defaultdict[str, list[pl.DataFrame]](list)
        destination = Destination(lambda: nullcontext(store), lambda: settings, lambda: now)
        sampled = _segment_of(compiled, source)
        readers = [each for each in compiled.segments if isinstance(each.module, TableSource) and each is not sampled]

        def pass_on(segment: Segment, batches: Iterable[Batch]) -> None:
            with closing(segment):
                for batch in batches:
                    deliver(segment, batch, destination, {}, lambda node, rows: sent[node.name].append(rows))

        pass_on(sampled, [sample_batch(sampled, file, now)])
        until = _all_closed(store, settings, now)
        for _ in range(len(readers) + 1):
            for analysis, error in advance(store, settings, until).failures.items():
                raise QueryError(f"{analysis}: {error}")
            for segment in readers:
                context = replace(segment.context, reading=destination.reading)
                positions = partial(destination.position, name, segment.name)
                with closing(segment.module.open(context, positions)) as reader:
                    pass_on(segment, iter(partial(reader.read, 0), None))
        sinks = {key: _got(store, node, sent[key]) for key, node in compiled.nodes.items() if node.role == "sink"}
        dead = store.frame(f"SELECT origin, reason, message FROM {store.scan(DEAD_LETTERS.name)}")
        return SampleResult(sampled.name, sinks, dead)


def _alone(settings: Settings, name: str) -> Settings:
    """With nothing else to evaluate, and this pipeline enabled."""
    own = {key: each.analysis for key, each in settings.generated.items() if key.startswith(f"{name}.")}
    analyses = {key: analysis.model_copy(update={"enabled": True}) for key, analysis in own.items()}
    nothing: dict[str, Any] = {"baselines": {}, "cutoffs": {}, "reports": {}, "worker": None}
    return settings.model_copy(update={"analyses": analyses, **nothing})


def _segment_of(compiled: Compiled, source: str | None) -> Segment:
    sources = {each.name: each for each in compiled.segments if not each.source.analysis}
    if source is not None and source not in sources:
        hint = did_you_mean(source, sources) or f"; there are: {', '.join(sources)}"
        raise InputError(f"pipeline {compiled.name} has no source {source!r}{hint}")
    return sources[source or next(iter(sources))]


def _all_closed(store: Store, settings: Settings, now: Instant) -> Instant:
    """A time by which every window over the sample has ended, and those over their results."""
    inputs = [store.tables[each.source] for each in settings.analyses.values() if each.source in store.tables]
    ends = (
        store.value(f"SELECT epoch_us(max({identifier(each.time)})) FROM {store.scan(each.name)}") for each in inputs
    )
    last: Instant = max((end for end in ends if end is not None), default=now)
    return last + sum(window_length(each, settings, last) for each in settings.analyses.values()) + SECOND


def _got(store: Store, node: Node, sent: list[pl.DataFrame]) -> pl.DataFrame:
    assert isinstance(node.module, Sink)
    if node.analysis:
        columns = "ts, severity, state, recovered_at, message, attributes"
        events = f"{store.scan(EVENTS.name)} WHERE source = {literal(node.analysis)}"
        return store.frame(f"SELECT {columns} FROM {events} ORDER BY ts, message")
    if name := spelled(node.module.table or "", store.tables):
        table = store.tables[name]
        order = identifiers(table.identity)
        return store.frame(f"SELECT {identifiers(schema_of(table.columns))} FROM {store.scan(name)} ORDER BY {order}")
    return pl.concat(sent) if sent else pl.DataFrame(schema=polars_schema(node.input or {}))
