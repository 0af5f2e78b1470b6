"""Whether the tables that a pipeline names can take its rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tsbaseline.analyses.definitions import configured, owners_of
from tsbaseline.analyses.relations import spelled
from tsbaseline.config.flow import parse_flow
from tsbaseline.config.pipeline_analyses import analysis_name
from tsbaseline.config.settings import Settings, TableSettings
from tsbaseline.pipelines.api import NodeError, Schema, Sink
from tsbaseline.pipelines.schemas import NUMBERS, word_for
from tsbaseline.store import ExternalTable, Store, Table
from tsbaseline.store.tables import BUILT_IN, DEPENDENCIES, EVENTS, TASK_RUNS, VIEWS


def known_table(name: str, store: Store | None) -> Table | None:
    tables = store.tables if store else {table.name: table for table in BUILT_IN}
    return tables.get(spelled(name, tables) or "")


def check_sink_table(sink: Sink, given: Schema, settings: Settings, store: Store | None) -> None:
    name = (sink.table or "").lower()
    stored = known_table(name, store)
    writers = {(options.into or key).lower(): f"analysis {key}" for key, options in configured(settings).items()}
    if writer := (dict.fromkeys(VIEWS, "tsbaseline") | writers).get(name) or (stored and stored.owner):
        raise sink.context.mistake("table", f"{sink.table} is written by {writer}; choose another table")
    wanted = settings.tables.get(spelled(name, settings.tables) or "")
    if isinstance(stored, ExternalTable) or (wanted and wanted.external):
        raise sink.context.mistake("table", f"{sink.table} is written by other programs; choose another table")
    if problem := _name_problem(name) or _column_problem(name, given, settings, store):
        raise sink.context.mistake("table", problem)


def _name_problem(name: str) -> str | None:
    if re.fullmatch(r"[^\W\d_]\w{0,63}", name):
        return None
    return f"{name!r} cannot name a table; use a letter, then up to 63 letters, digits or underscores"


def _column_problem(name: str, given: Schema, settings: Settings, store: Store | None) -> str | None:
    if hidden := [column for column in given if column.startswith("_")]:
        return f"a stored column's name cannot start with '_'; rename {hidden[0]!r} in a sql step"
    if name == DEPENDENCIES.name:
        return None
    stored, wanted = known_table(name, store), settings.tables.get(spelled(name, settings.tables) or "")
    table = stored or wanted or TableSettings()
    if lacking := _lacking(name, table.time, table.key or (), given):
        return f"table {name} needs a column {lacking[0]!r}, and gets: {', '.join(given)}"
    kept = {column.lower(): word_for(kind) for column, kind in stored.columns.items()} if stored else {}
    kept[table.time.lower()] = "timestamp"
    for column, word in given.items():
        pair = {word, kept.get(column.lower(), word)}
        # Text is read as the stored type, anything can be stored as text, and a number can be a time.
        converts = (
            "text" in pair or pair in (NUMBERS, {"date", "timestamp"}) or (word in NUMBERS and "timestamp" in pair)
        )
        if len(pair) > 1 and not converts:
            return f"column {column!r} is {word} here but {kept[column.lower()]} in table {name}"
    return None


def _lacking(table: str, time: str, key: Sequence[str], given: Schema) -> list[str]:
    """The columns that the table needs and does not get, under any of the spellings that ingest knows."""
    from tsbaseline.ingest.headers import folded
    from tsbaseline.ingest.run_spellings import HEADERS
    from tsbaseline.ingest.series import TIME_HEADERS

    if table == TASK_RUNS.name:
        groups = (("task", "dag_id"), ("business_time", "business_date", "run_id"))
        needed = [[word for each in group for word in (each, *HEADERS.get(each, "").split())] for group in groups]
    else:
        needed = [[time, *TIME_HEADERS.split()], *([column] for column in key)]
    present = set(map(folded, given))
    return [words[0] for words in needed if present.isdisjoint(map(folded, words))]


def check_results_table(pipeline: str, node: str, settings: Settings, store: Store | None) -> None:
    """An `aggregate` that writes straight into a sink's table must be its only writer."""
    analysis = analysis_name(pipeline, node)
    generated = settings.generated[analysis]
    name, stored = generated.output.lower(), known_table(generated.output, store)
    problem = _name_problem(name)
    if stored and stored.owner:
        rivals = [] if stored.owner == owners_of(analysis)[0] else [stored.owner]
    else:
        others = configured(settings).items()
        rivals = [f"analysis {key}" for key, each in others if key != analysis and (each.into or key).lower() == name]
        rivals += ["other input"] if stored else ["tsbaseline"] if name in VIEWS else []
    if rivals:
        problem = f"{name} is written by {rivals[0]}; choose another table for the results of {node}"
    if problem:
        raise NodeError(problem, pipeline, generated.sink, "table")


def refuse_loops(settings: Settings, pipeline: str) -> None:
    """Rows that come back to the table that they were read from, here or through other pipelines, never rest."""
    ways = [
        way
        for name, each in settings.pipelines.items()
        if each.enabled or name == pipeline
        for way in _ways(settings, name)
    ]
    onward: dict[str, set[str]] = {}
    for read, written, _, _ in ways:
        onward.setdefault(read, set()).add(written)
    for name, options in configured(settings).items():
        if options.enabled and options.source:
            outputs = {(options.into or name).lower(), *([EVENTS.name] if options.event else [])}
            onward.setdefault(options.source.lower(), set()).update(outputs)
    for read, written, _, sink in (way for way in ways if way[2] == pipeline):
        reached, new = set(), {written}
        while new:
            reached |= new
            new = {table for each in new for table in onward.get(each, ())} - reached
        if read in reached:
            raise NodeError(f"what it writes to {written} would be read again from {read}, for ever", pipeline, sink)


def _ways(settings: Settings, name: str) -> Iterator[tuple[str, str, str, str]]:
    """The table read, the table written, the pipeline and the sink."""
    pipeline = settings.pipelines[name]
    origins: dict[str, set[str]] = {}
    with suppress(NodeError):
        for node, givers in parse_flow(name, pipeline).items():
            given = pipeline.nodes[node]
            table = {"table": str(given.options.get("table")).lower(), "alert": EVENTS.name}.get(given.type)
            origins[node] = {table} if table and not givers else {each for giver in givers for each in origins[giver]}
            if table and givers:
                yield from ((origin, table, name, node) for origin in sorted(origins[node]))
