"""Which analyses can run, and in what order."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from tsbaseline.analyses.bookmarks import bookmark_of
from tsbaseline.analyses.definitions import Definition, configured, define, digest
from tsbaseline.analyses.other_tables import stored_names
from tsbaseline.config.settings import Settings
from tsbaseline.errors import TsbaselineError
from tsbaseline.store import Store
from tsbaseline.store.tables import EVENTS, VIEWS

_ABOUT_EVENTS = "an event about events must come from an analysis that reads them as its source only"


@dataclass(frozen=True)
class Plan:
    """Each analysis comes after those whose output it reads. `refused` says what is wrong with the others."""

    ordered: list[Definition]
    refused: dict[str, str]
    # Every analysis that could be made whole, disabled ones too.
    defined: dict[str, Definition]
    # A digest of each ordered analysis's definition, and of those of all that feed it.
    lineage: dict[str, str]


def plan_analyses(store: Store, settings: Settings) -> Plan:
    # Tables go by lower-case names here, as SQL ignores case.
    # A section that only sets a retention may be about any table.
    inputs = (name.lower() for name, table in settings.tables.items() if table.model_fields_set != {"retention"})
    owners = dict.fromkeys(inputs, "input") | dict.fromkeys(VIEWS, "tsbaseline")
    owners |= {name.lower(): table.owner or "input" for name, table in store.tables.items()}
    writers: dict[str, Definition] = {}
    reads: dict[str, set[str]] = {}
    refused: dict[str, str] = {}
    defined: dict[str, Definition] = {}
    analyses = configured(settings)
    possible = owners.keys() | {(options.into or name).lower() for name, options in analyses.items()}
    for name, options in analyses.items():
        try:
            definition = defined[name] = define(name, options, settings)
            if options.enabled:
                _claim_output(definition, owners)
                output = definition.output.lower()
                # Without its source it has nothing to do, so its query need not be parsed.
                reads[output] = _tables_read(store, definition) if definition.source.lower() in possible else set()
                writers[output] = definition
        except TsbaselineError as error:
            if options.enabled:
                refused[name] = str(error)
    order = _order(writers, reads, refused)
    lineage: dict[str, str] = {}
    for output in order:
        feeders = (lineage[writers[read].name] for read in sorted(reads[output]) if read in writers)
        lineage[writers[output].name] = digest(writers[output].fingerprint, *feeders)
    return Plan([writers[output] for output in order], refused, defined, lineage)


def _order(writers: dict[str, Definition], reads: dict[str, set[str]], refused: dict[str, str]) -> list[str]:
    """The outputs in order. Analyses in a cycle are moved from `writers` to `refused`."""
    while True:
        graph = {output: sorted(read for read in reads[output] if read in writers) for output in writers}
        raising = [output for output, definition in writers.items() if definition.options.event]
        for output, definition in writers.items():
            if EVENTS.name in reads[output]:
                graph[output] += [each for each in raising if not (definition.escalates and writers[each].escalates)]
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = error.args[1]
            path = " -> ".join(writers[output].name for output in cycle)
            if any(EVENTS.name in reads[output] for output in cycle):
                path += f"; {_ABOUT_EVENTS}"
            for output in cycle[1:]:
                definition = writers.pop(output)
                refused[definition.name] = f"{definition.file}: analyses feed each other in a cycle: {path}"


def _claim_output(definition: Definition, owners: dict[str, str]) -> None:
    output = definition.output
    if output.startswith("_") or output.lower() == "window_rows":
        raise definition.mistake("into", f"the name {output!r} is reserved; choose another")
    owner = owners.setdefault(output.lower(), definition.owner)
    if owner != definition.owner:
        whose = "is an input table" if owner == "input" else f"belongs to {owner}"
        raise definition.mistake("into", f"table {output} {whose}; choose another name for the results")


def _tables_read(store: Store, definition: Definition) -> set[str]:
    # The bookmark spares an idle analysis the parsing of its query.
    if bookmark := bookmark_of(store, definition):
        return set(map(str.lower, bookmark.seqs))
    if definition.source.lower() in VIEWS:
        table = VIEWS[definition.source.lower()]
        raise definition.mistake("source", f"{definition.source} is a view; use its table, {table}")
    if definition.escalates and EVENTS.name in definition.query.tables:
        raise definition.query.mistake(
            f"this would feed on itself; {_ABOUT_EVENTS}", definition.query.tables[EVENTS.name]
        )
    return {definition.source.lower(), *stored_names(definition.query)}
