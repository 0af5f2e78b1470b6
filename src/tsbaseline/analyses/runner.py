"""All analyses together: advance, rewind and check them."""

from dataclasses import dataclass, field, replace

import duckdb

from tsbaseline.analyses import events, retries, settled, status, step
from tsbaseline.analyses.bookmarks import PREFIX, Bookmark, bookmark_of
from tsbaseline.analyses.definitions import Definition, built_in, configured, define, unfiltered_name
from tsbaseline.analyses.event_rule import BoundRule, parse_rule
from tsbaseline.analyses.events import EVENTS_MARK
from tsbaseline.analyses.limits import TimedOut
from tsbaseline.analyses.other_tables import stored_names
from tsbaseline.analyses.plan import plan_analyses
from tsbaseline.analyses.relations import spelled
from tsbaseline.analyses.status import State
from tsbaseline.config.settings import Settings
from tsbaseline.errors import StoreError, TsbaselineError
from tsbaseline.progress import Progress, no_progress
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Store
from tsbaseline.store.retention import over_by
from tsbaseline.store.share import share_of
from tsbaseline.store.tables import ANALYSIS_STATUS, EVENTS

_LONGEST_ERROR = 2000


@dataclass
class AnalysesOutcome:
    rows_written: int = 0
    states: dict[str, State] = field(default_factory=dict)
    # The analyses whose events were history, and so not to be sent.
    filled: set[str] = field(default_factory=set)

    @property
    def failures(self) -> dict[str, str]:
        return {name: state.error for name, state in self.states.items() if state.error is not None}


def advance_analyses(
    store: Store,
    settings: Settings,
    until: Instant,
    progress: Progress = no_progress,
    earlier: AnalysesOutcome | None = None,
) -> AnalysesOutcome:
    """Compute all that is due at or before `until`. One that fails stops no other, and is tried again: see `retries`.

    `earlier` is the outcome of a pass in the same step, which this one goes on from.
    """
    share, owned, plan = _share(store, settings), settings.owned("analyses"), plan_analyses(store, settings)
    analyses = {name: options for name, options in configured(settings).items() if name in owned}
    outcome = earlier or AnalysesOutcome(states=dict.fromkeys(analyses, State("disabled")))
    outcome.states |= {name: State("failed", problem) for name, problem in plan.refused.items() if name in owned}
    sections = {name: options for name, options in settings.analyses.items() if name in owned}
    status.record_settings(share, settings.model_copy(update={"analyses": sections}), plan.defined, until)
    _retire(share, settings, until)
    for definition in plan.ordered:
        if definition.name in owned and outcome.states[definition.name].error is None:
            lineage = plan.lineage[definition.name]
            outcome.states[definition.name] = _attempt(store, definition, lineage, until, progress, outcome)
    _define_built_in_tables(store, settings)
    status.record_states(share, analyses, outcome.states, until)
    return outcome


def next_due(store: Store, settings: Settings, after: Instant) -> Instant | None:
    """The first time past `after` at which the clock alone makes work, once the store has been advanced.

    Other programs' tables give no notice of new rows, so whoever reads those must also step at intervals.
    """
    plan, owned, due = plan_analyses(store, settings), settings.owned("analyses"), NEVER
    for definition in (each for each in plan.ordered if each.name in owned):
        if setback := retries.standing(store, definition, plan.lineage[definition.name]):
            due = min(due, setback.retry_at)
            continue
        for part in (definition, definition.judged) if definition.options.event else (definition,):
            if bookmark := bookmark_of(store, part):
                due = min(due, bookmark.due_at if bookmark.redo_from is None else after)
    return None if due >= NEVER else max(due, after + 1)


def _share(store: Store, settings: Settings) -> Store:
    """The store without what it says of other workers' analyses, which would look removed."""
    if settings.worker is None:
        return store
    recorded = store.db.sql(f"SELECT DISTINCT * FROM {store.scan(ANALYSIS_STATUS.name, columns=['analysis'])}")
    names = settings.owned("analyses").among([*configured(settings), *(name for (name,) in recorded.fetchall())])
    return share_of(store, [*names, *map(unfiltered_name, names)])


def _attempt(
    store: Store, definition: Definition, lineage: str, until: Instant, progress: Progress, outcome: AnalysesOutcome
) -> State:
    setback = retries.standing(store, definition, lineage)
    if setback and setback.failed_at <= until < setback.retry_at:
        return setback.state
    try:
        state = _advance(store, definition, lineage, until, progress, outcome)
    except Exception as error:
        state = State("timed_out" if isinstance(error, TimedOut) else "failed", _own_fault(error))
    retries.note(store, definition, lineage, state, until)
    return state


def _advance(
    store: Store, definition: Definition, lineage: str, until: Instant, progress: Progress, outcome: AnalysesOutcome
) -> State:
    outcome.rows_written += settled.advance(store, definition, until, progress)
    if rule := definition.options.event:
        if definition.judged is not definition:
            settled.advance(store, definition.judged, until, no_progress)
        _count_expired_events_as_history(store, definition.name)
        if events.advance_events(store, definition, rule, lineage, until, filling=definition.name in outcome.filled):
            outcome.filled.add(definition.name)
    return State("ok" if bookmark_of(store, definition) else "waiting")


def _count_expired_events_as_history(store: Store, name: str) -> None:
    """They can be raised again from the results, and must not be sent again."""
    mark, gone = store.mark(EVENTS_MARK + name), over_by(store, EVENTS.name)
    if mark and mark["history_until"] < gone:
        store.set_marks({EVENTS_MARK + name: mark | {"history_until": gone}})


def _retire(store: Store, settings: Settings, until: Instant) -> None:
    """Tidy up after event rules that are gone. The results of a removed analysis stay."""
    raising = {name: options for name, options in configured(settings).items() if options.event}
    events.retire_events(store, set(raising), until)
    needed = {unfiltered_name(name) for name, options in raising.items() if options.filter}
    for name in store.marks(PREFIX).keys() - needed - settings.analyses.keys():
        if name.startswith("_") and name in store.tables:
            step.discard(store, name)


def rewind_analyses(store: Store, settings: Settings, start: Instant) -> None:
    """Have the next advance compute again from `start`, silently. A disabled analysis does so once it is enabled."""
    retries.forget(store)
    store = _share(store, settings)
    with store.atomic():
        events.silence_events(store, settings.owned("analyses").among(list(settings.generated)))
        _redo_from(store, start)


def take_back_analyses(store: Store, settings: Settings, began: Instant, start: Instant) -> None:
    """Undo what steps past `began` have said. The next advance computes again from `start`, and may send."""
    retries.forget(store)
    store = _share(store, settings)
    with store.atomic():
        events.take_back_events(store, began)
        status.take_back_states(store, began)
        _redo_from(store, start)


def _redo_from(store: Store, start: Instant) -> None:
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
            _parse_conditions(definition)
            if unknown.isdisjoint(stored_names(definition.query)) and (query := step.bind(store, definition, tables)):
                tables[definition.output] = step.output_table(query)
                unknown.remove(definition.output.lower())
                if rule := definition.options.event:
                    BoundRule.of(store, definition, rule, query.columns, query.trigger.source.partition)
        except Exception as error:
            problems[definition.name] = _own_fault(error)
    # Building a pipeline checks those of its nodes, against the columns that they are going to get.
    return [f"analysis {name}: {problem}" for name, problem in problems.items() if name not in settings.generated]


def _parse_conditions(definition: Definition) -> None:
    options = definition.options
    for key, text in (("where", options.where), ("filter", options.filter)):
        if text:
            definition.condition(key, text)
    if options.event:
        parse_rule(definition, options.event)


def _define_built_in_tables(store: Store, settings: Settings) -> None:
    """Baselines read these, even when an override is disabled, broken or writes elsewhere."""
    for name, options in built_in().items():
        if not spelled(name, store.tables) and (
            query := step.bind(store, define(name, options, settings), store.tables)
        ):
            store.define(step.output_table(query))


def _own_fault(error: Exception) -> str:
    """One line about an error that concerns one analysis. A broken store or a Ctrl-C concerns all, and is raised."""
    interrupted = isinstance(error, RuntimeError) and str(error) == "Query interrupted"
    if interrupted or isinstance(error, StoreError | duckdb.FatalException | duckdb.InterruptException):
        raise error
    # DuckDB's excerpt would show the generated query, which the user never wrote.
    text = " ".join(str(error).split("\n\nLINE ")[0].split())[:_LONGEST_ERROR]
    return text if isinstance(error, TsbaselineError | duckdb.Error) else f"{type(error).__name__}: {text}"
