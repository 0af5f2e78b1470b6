"""`merge_shards`: the shards of a run read as one row, from the first start to the last end."""

from collections.abc import Sequence

from tsbaseline.analyses.relations import among, extent, written_since
from tsbaseline.store import Range, Store
from tsbaseline.store.protocol import within
from tsbaseline.store.sqltext import identifiers
from tsbaseline.store.tables import TASK_RUNS

_RUN = ("task", "business_time", "run_id")
_MERGED = ("shard", "attempt", "status", "queued_at", "started_at", "ended_at", "recorded_at")
# A run has the first of these that any of its shards has.
_STATUSES = "['running', 'queued', 'failed', 'cancelled', 'cleared', 'success', 'skipped']"


def whole_runs(store: Store, columns: Sequence[str], ranges: Sequence[Range]) -> str:
    fetched = list(dict.fromkeys([*columns, *_RUN, *_MERGED]))
    unsharded = f"(FROM {store.scan(TASK_RUNS.name, *ranges, columns=fetched)} WHERE shard IS NULL)"
    # Each time of a merged row is that of one of its shards, so this finds every run that matters.
    period = _period_of_shards(store, store.scan(TASK_RUNS.name, *ranges, columns=["business_time", "shard"]))
    if period is None:
        return unsharded
    run = identifiers(_RUN)
    newest_attempts = f"""FROM {store.scan(TASK_RUNS.name, period, columns=fetched)} WHERE shard IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY {run}, shard ORDER BY attempt DESC) = 1"""
    merged = f"""SELECT * REPLACE (
            NULL::VARCHAR AS shard,
            max(attempt) OVER run AS attempt,
            {_STATUSES}[min(list_position({_STATUSES}, status)) OVER run] AS status,
            min(queued_at) OVER run AS queued_at,
            min(started_at) OVER run AS started_at,
            if(bool_or(status IN ('running', 'queued')) OVER run, NULL, max(ended_at) OVER run) AS ended_at,
            max(recorded_at) OVER run AS recorded_at
        ) FROM ({newest_attempts}) part
        WINDOW run AS (PARTITION BY {run})
        QUALIFY row_number() OVER (PARTITION BY {run} ORDER BY part.ended_at DESC NULLS LAST, part.shard) = 1"""
    return f"({unsharded} UNION ALL (FROM ({merged}) WHERE {within(ranges)}))"


def runs_written_since(
    store: Store, columns: Sequence[str], seq: int, ranges: Sequence[Range]
) -> tuple[str, str | None]:
    """The changed rows that have no shard; and every shard, past or present, of the runs in which one changed."""
    fetched = list(dict.fromkeys([*columns, *_RUN, "shard"]))
    changed = written_since(store, TASK_RUNS.name, fetched, seq, ranges)
    unsharded = f"(FROM {changed} WHERE shard IS NULL)"
    # A shard outside the ranges, such as one with no end yet, still changes its run.
    anywhere = written_since(store, TASK_RUNS.name, [*_RUN, "shard"], seq)
    period = _period_of_shards(store, anywhere)
    if period is None:
        return unsharded, None
    siblings = store.scan(TASK_RUNS.name, period, *ranges, columns=fetched)
    return unsharded, (
        f"""(SELECT {identifiers(columns)} FROM ({changed} UNION ALL {siblings})
        WHERE shard IS NOT NULL AND {among(f"(FROM {anywhere} WHERE shard IS NOT NULL)", _RUN)})"""
    )


def _period_of_shards(store: Store, rows: str) -> Range | None:
    found = extent(store, f"{rows} WHERE shard IS NOT NULL", "business_time")
    return Range("business_time", *found) if found else None
