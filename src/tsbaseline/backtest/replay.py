"""Run the engine over a history in a scratch store, and score each baseline."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import polars as pl

from tsbaseline.backtest.history import History, restore
from tsbaseline.backtest.messages import count_messages
from tsbaseline.backtest.results import Backtest, Score
from tsbaseline.backtest.said import Extent, extents, read_events, read_instances, read_statuses
from tsbaseline.backtest.scoring import score
from tsbaseline.config.analyses import Analysis
from tsbaseline.config.settings import Settings
from tsbaseline.engine import advance
from tsbaseline.errors import ConfigError, InputError, did_you_mean
from tsbaseline.progress import Progress
from tsbaseline.schedule.instants import DAY, NEVER, Instant, to_datetime
from tsbaseline.store import Store, open_store
from tsbaseline.store.protocol import LAST_SEQ
from tsbaseline.store.tables import DEPENDENCIES
from tsbaseline.tracking.averages import AVERAGES
from tsbaseline.tracking.producers import with_producers

_col = pl.col


@dataclass(frozen=True)
class Period:
    """A missing bound is where each baseline's data begins or ends. `skip` is as in `estimate_error`."""

    start: Instant | None
    until: Instant | None
    now: Instant
    skip: int


def chosen_baselines(settings: Settings, names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in settings.baselines:
            raise InputError(f"there is no baseline {name!r}{did_you_mean(name, settings.baselines)}")
    if chosen := list(dict.fromkeys(names)) or [name for name, each in settings.baselines.items() if each.enabled]:
        return chosen
    raise InputError(f"no baseline is enabled in {settings.file or 'the configuration'}, so there is nothing to test")


def backtest(
    history: History,
    settings: Settings,
    names: Sequence[str],
    period: Period,
    changes: Sequence[str],
    changed: Settings | None,
    progress: Progress,
) -> Backtest:
    scores, until = _replay(history, _only_baselines(settings, names), period, progress)
    others = _replay(history, _only_baselines(changed, names), period, progress)[0] if changed else {}
    firsts = [each.outcomes[0].business_time for each in scores.values() if each.outcomes]
    if not firsts:
        raise InputError("no instance was decided in that period; check its times, and `tsbaseline check`")
    notes = [f"{name} has no decided instance in this period." for name, each in scores.items() if not each.instances]
    return Backtest(min(firsts), to_datetime(until, settings.zone), scores, list(changes), others, notes)


def _only_baselines(settings: Settings, names: Sequence[str]) -> Settings:
    baselines = {name: settings.baselines[name].model_copy(update={"enabled": True}) for name in names}
    analyses = {name: each for name, each in settings.analyses.items() if name == AVERAGES}
    analyses["task_stats"] = Analysis(enabled=False)
    nothing: dict[str, object] = {kind: {} for kind in ("cutoffs", "reports", "channels", "tables")}
    return settings.model_copy(update=nothing | {"baselines": baselines, "analyses": analyses, "worker": None})


def _replay(history: History, settings: Settings, period: Period, progress: Progress) -> tuple[dict[str, Score], int]:
    scratch = open_store(
        "duckdb:///:memory:",
        folder=settings.folder,
        timezone=settings.timezone,
        memory_limit=settings.store.memory_limit,
    )
    with closing(scratch):
        restore(history, scratch)
        found = extents(scratch, with_producers(scratch, settings), period.now)
        first = min(each.first for each in found.values())
        if first == NEVER:
            raise InputError("the store has no runs of these baselines' tasks; load some with `tsbaseline ingest`")
        # A finish shows in the status by the next tick.
        end = max(each.seen_until for each in found.values()) + settings.tick.about
        until = min(end if period.until is None else period.until, period.now)
        _evaluate(scratch, settings, history, first, until, progress)
        frames = [read(scratch) for read in (read_instances, read_statuses, read_events)]
        parts = [(frame.partition_by("baseline", as_dict=True), frame.clear()) for frame in frames]
        scores: dict[str, Score] = {}
        for name, extent in found.items():
            progress("Scoring", len(scores), len(found))
            instances, statuses, events = (by_name.get((name,), empty) for by_name, empty in parts)
            instances = _decided(instances, extent, period, until)
            events = events.join(instances.filter("scored"), on="business_time", how="semi")
            # A recovery that is being held back at the end still goes out.
            messages = count_messages(scratch, settings, events, instances, until + settings.alerts.hold_recovery.about)
            scores[name] = score(instances, statuses, events, messages, period.skip, settings.zone)
        progress("Scoring", len(found), len(found))
    return scores, until


def _evaluate(
    scratch: Store, settings: Settings, history: History, first: Instant, until: Instant, progress: Progress
) -> None:
    # A baseline's first step is silent, so that one ends before anything is planned.
    live_at = min(first - 2 * DAY, until)
    steps = [(seq, time) for seq, time in history.graphs if time > live_at]
    steps.append((scratch.last_seq(DEPENDENCIES.name), until))
    reached = -NEVER
    for seq, time in [(steps[0][0], live_at), *steps]:
        if min(time, until) > reached:
            reached = min(time, until)
            scratch.set_marks({LAST_SEQ + DEPENDENCIES.name: seq})
            for name, error in advance(scratch, settings, reached, progress=progress).failures.items():
                raise ConfigError(f"analysis {name}: {error}")


def _decided(instances: pl.DataFrame, extent: Extent, period: Period, until: Instant) -> pl.DataFrame:
    """Those whose outcome is known. The ones that are not `scored` are warm-up."""
    last, seen_until = (extent.last, min(extent.seen_until, until)) if period.until is None else (until - 1, until)
    return instances.filter(
        _col("period_end") > extent.first,
        _col("business_time") <= last,
        _col("finished_at").is_not_null() | (_col("commit_at") <= seen_until),
    ).with_columns(scored=_col("business_time") >= (-NEVER if period.start is None else period.start))
