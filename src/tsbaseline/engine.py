"""The one step behind every way of running: evaluate all that is due up to a time."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tsbaseline.analyses import advance_analyses, rewind_analyses, take_back_analyses
from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError
from tsbaseline.progress import Progress, no_progress
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store
from tsbaseline.store.tables import (
    BASELINES_MARK,
    BUILT_IN,
    CUTOFFS_MARK,
    DEPENDENCIES,
    EDGE_SOURCES,
    EDGES_MARK,
    REPORT_MARK,
)
from tsbaseline.tracking.memory import Memory


@dataclass(frozen=True)
class StepOutcome:
    """`failures` maps each failed analysis, and report as `reports.NAME`, to its error; the next step tries again."""

    status_rows: int
    analysis_rows: int
    failures: dict[str, str]


@dataclass
class Live:
    """An engine that steps as rows arrive. Keep one for as long as the store and settings last and no step fails."""

    baselines: Memory = field(default_factory=Memory)


def advance(
    store: Store,
    settings: Settings,
    until: Instant,
    *,
    start: Instant | None = None,
    progress: Progress = no_progress,
    live: Live | None = None,
    on_events: Callable[[], None] | None = None,
) -> StepOutcome:
    """With `start`, compute again from then on under the present settings, and send nothing.

    With `live`, baselines with new runs are also evaluated at `until` itself. `on_events` is called once
    baselines and cut-offs have stored theirs, before slower work.
    """
    if start is not None:
        from tsbaseline.tracking.step import rewind_baselines

        if start > until:
            raise InputError("the time to compute from is after the time to compute until")
        rewind_analyses(store, settings, start)
        rewind_baselines(store, settings, start)
        if _has_cutoffs(store, settings):
            from tsbaseline.cutoffs.step import rewind_cutoffs

            rewind_cutoffs(store, start)
        if _has_reports(store, settings):
            from tsbaseline.reports import rewind_reports

            rewind_reports(store, settings, start)
    if store.last_seq(EDGE_SOURCES.name) and store.mark(EDGES_MARK) != store.last_seq(DEPENDENCIES.name):
        from tsbaseline.integrations.edges import restore_learnt_edges

        restore_learnt_edges(store, settings)
    seqs = _built_in_seqs(store)
    # Between ticks alerts go first: no run that has only just started needs the averages of this very step.
    alerts_first = live is not None and until < live.baselines.quiet_until
    analyses, status_rows = None if alerts_first else advance_analyses(store, settings, until, progress), 0
    # A project of analyses alone is spared the import of numpy and polars.
    if settings.baselines or store.mark(BASELINES_MARK):
        from tsbaseline.tracking.step import advance_baselines

        status_rows = advance_baselines(store, settings, until, progress, live.baselines if live else None)
    if _has_cutoffs(store, settings):
        from tsbaseline.cutoffs.step import advance_cutoffs

        status_rows += advance_cutoffs(store, settings, until)
    if on_events:
        on_events()
    if store.mark(BASELINES_MARK):
        from tsbaseline.tracking.priorities import refresh_priorities

        refresh_priorities(store, store.mark(BASELINES_MARK)["until"], between_ticks=alerts_first)
    # Baselines read the built-in averages, and analyses may in turn read what has just been said.
    if analyses is None or seqs != _built_in_seqs(store):
        analyses = advance_analyses(store, settings, until, progress, analyses)
    failures = analyses.failures | _write_reports(store, settings, until)
    return StepOutcome(status_rows, analyses.rows_written, failures)


def next_due(store: Store, settings: Settings, after: Instant, live: Live | None = None) -> Instant:
    """When the clock alone next makes work: a limit, a window or a cut-off, and a tick at the latest."""
    from tsbaseline.analyses import next_due as next_window

    tick = settings.tick.about
    times = [(after // tick + 1) * tick, next_window(store, settings, after), live and live.baselines.wake_at]
    if _has_cutoffs(store, settings):
        from tsbaseline.cutoffs.step import next_due as next_cutoff

        times.append(next_cutoff(store, settings, after))
    return min(time for time in times if time and time > after)


def take_back(store: Store, settings: Settings, began: Instant, until: Instant, progress: Progress) -> None:
    """Undo the steps that went past `began`, and leave the store evaluated until `until`, which is no later."""
    from tsbaseline.cutoffs.step import take_back_cutoffs
    from tsbaseline.tracking.step import take_back_baselines

    take_back_analyses(store, settings, began, until)
    take_back_baselines(store, settings, began, until)
    if _has_cutoffs(store, settings):
        take_back_cutoffs(store, began, until)
    advance(store, settings, until, progress=progress)


def _write_reports(store: Store, settings: Settings, until: Instant) -> dict[str, str]:
    if not _has_reports(store, settings):
        return {}
    from tsbaseline.reports import advance_reports

    if settings.worker and settings.baselines:
        from tsbaseline.tracking.overview import evaluated_until

        # Wait for the other workers: what they have yet to see finish would be reported as missed.
        reached = evaluated_until(store, settings.baselines)
        if reached is None:
            return {}
        until = min(until, reached)
    return {f"reports.{name}": error for name, error in advance_reports(store, settings, until).items()}


def _has_reports(store: Store, settings: Settings) -> bool:
    return settings.runs("reports") and bool(settings.reports or store.marks(REPORT_MARK))


def _has_cutoffs(store: Store, settings: Settings) -> bool:
    return settings.runs("cutoffs") and bool(settings.cutoffs or store.mark(CUTOFFS_MARK))


def _built_in_seqs(store: Store) -> list[int]:
    return [store.last_seq(table.name) for table in BUILT_IN]
