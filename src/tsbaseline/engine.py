"""The one step behind every way of running: evaluate all that is due up to a time."""

from dataclasses import dataclass

from tsbaseline.analyses import advance_analyses, rewind_analyses
from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError
from tsbaseline.progress import Progress, no_progress
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store


@dataclass(frozen=True)
class StepOutcome:
    """`failures` maps each analysis that failed to its error; the next step tries those again."""

    status_rows: int
    analysis_rows: int
    failures: dict[str, str]


def advance(
    store: Store, settings: Settings, until: Instant, *, start: Instant | None = None, progress: Progress = no_progress
) -> StepOutcome:
    """With `start`, compute again from then on under the present settings, and send nothing."""
    from tsbaseline.tracking.step import advance_baselines, rewind_baselines

    if start is not None:
        if start > until:
            raise InputError("the time to compute from is after the time to compute until")
        rewind_analyses(store, settings, start)
        rewind_baselines(store, start)
    before = advance_analyses(store, settings, until, progress)
    status_rows = advance_baselines(store, settings, until, progress)
    # Baselines read the built-in averages, and analyses may in turn read what baselines have just said.
    after = advance_analyses(store, settings, until, progress)
    return StepOutcome(status_rows, before.rows_written + after.rows_written, before.failures | after.failures)
