"""All analyses together: advance, rewind and check them."""

from dataclasses import dataclass, replace

import duckdb

from tsbaseline.analyses import step
from tsbaseline.analyses.bookmarks import PREFIX, Bookmark
from tsbaseline.analyses.definitions import built_in, define
from tsbaseline.analyses.other_tables import stored_names
from tsbaseline.analyses.plan import plan_analyses
from tsbaseline.analyses.relations import spelled
from tsbaseline.config.settings import Settings
from tsbaseline.errors import StoreError, TsbaselineError
from tsbaseline.progress import Progress, no_progress
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store

# The last two come from times in the data that no calendar reaches.
_FAULTS = (TsbaselineError, duckdb.Error, OverflowError, ValueError)


@dataclass(frozen=True)
class AnalysesOutcome:
    rows_written: int
    failures: dict[str, str]


def advance_analyses(
    store: Store, settings: Settings, until: Instant, progress: Progress = no_progress
) -> AnalysesOutcome:
    """Compute all that is due at or before `until`. One that fails stops no other, and is tried again next time."""
    plan = plan_analyses(store, settings)
    failures = dict(plan.refused)
    written = 0
    for definition in plan.ordered:
        try:
            written += step.advance(store, definition, until, progress)
        except (StoreError, duckdb.FatalException, duckdb.InterruptException):
            raise
        except _FAULTS as error:
            failures[definition.name] = _one_line(error)
    _define_built_in_tables(store, settings)
    return AnalysesOutcome(written, failures)


def rewind_analyses(store: Store, settings: Settings, start: Instant) -> None:
    """Have the next advance compute again from `start`. A disabled analysis does so once it is enabled."""
    with store.atomic():
        for name, mark in store.marks(PREFIX).items():
            bookmark = Bookmark(**mark)
            redo_from = start if bookmark.redo_from is None else min(start, bookmark.redo_from)
            replace(bookmark, redo_from=redo_from).save(store, name)


def check_analyses(store: Store, settings: Settings) -> list[str]:
    """What is wrong with the analyses. Nothing is written, and a source that does not exist yet is no fault."""
    plan = plan_analyses(store, settings)
    problems = dict(plan.refused)
    tables = dict(store.tables)
    # Outputs whose columns cannot be known yet; what reads them can be parsed but not bound.
    unknown: set[str] = set()
    for definition in plan.ordered:
        tables.pop(spelled(definition.output, tables) or "", None)
        unknown.add(definition.output.lower())
        try:
            if definition.options.where:
                definition.condition("where", definition.options.where)
            if unknown.isdisjoint(stored_names(definition.query)) and (query := step.bind(store, definition, tables)):
                tables[definition.output] = step.output_table(query)
                unknown.remove(definition.output.lower())
        except _FAULTS as error:
            problems[definition.name] = _one_line(error)
    return [f"analysis {name}: {problem}" for name, problem in problems.items()]


def _define_built_in_tables(store: Store, settings: Settings) -> None:
    """Baselines read these, even when an override is disabled, broken or writes elsewhere."""
    for name, options in built_in().items():
        if not spelled(name, store.tables) and (
            query := step.bind(store, define(name, options, settings), store.tables)
        ):
            store.define(step.output_table(query))


def _one_line(error: Exception) -> str:
    # DuckDB's excerpt would show the generated query, which the user never wrote.
    return " ".join(str(error).split("\n\nLINE ")[0].split())
