"""Which analyses can run, and in what order."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from tsbaseline.analyses.bookmarks import bookmark_of
from tsbaseline.analyses.definitions import Definition, configured, define
from tsbaseline.analyses.other_tables import stored_names
from tsbaseline.config.settings import Settings
from tsbaseline.errors import TsbaselineError
from tsbaseline.store import Store
from tsbaseline.store.tables import VIEWS


@dataclass(frozen=True)
class Plan:
    """Each analysis comes after those whose output it reads. `refused` says what is wrong with the others."""

    ordered: list[Definition]
    refused: dict[str, str]


def plan_analyses(store: Store, settings: Settings) -> Plan:
    # Tables go by lower-case names here, as SQL ignores case.
    owners = dict.fromkeys(map(str.lower, settings.tables), "input") | dict.fromkeys(VIEWS, "tsbaseline")
    owners |= {name.lower(): table.owner or "input" for name, table in store.tables.items()}
    writers: dict[str, Definition] = {}
    reads: dict[str, set[str]] = {}
    refused: dict[str, str] = {}
    for name, options in configured(settings).items():
        if not options.enabled:
            continue
        try:
            definition = define(name, options, settings)
            _claim_output(definition, owners)
            output = definition.output.lower()
            reads[output] = _tables_read(store, definition)
            writers[output] = definition
        except TsbaselineError as error:
            refused[name] = str(error)
    while True:
        graph = {output: sorted(reads[output] & writers.keys()) for output in writers}
        try:
            return Plan([writers[output] for output in TopologicalSorter(graph).static_order()], refused)
        except CycleError as error:
            cycle = [writers[output] for output in error.args[1]]
            path = " -> ".join(definition.name for definition in cycle)
            for definition in cycle[1:]:
                refused[definition.name] = f"{definition.file}: analyses feed each other in a cycle: {path}"
                del writers[definition.output.lower()]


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
    return {definition.source.lower(), *stored_names(definition.query)}
