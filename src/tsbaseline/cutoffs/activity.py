"""What tasks did, as SQL over `task_runs`. All times are microseconds. Backfills are no arrivals."""

from tsbaseline.store import Range, Store
from tsbaseline.store.tables import TASK_RUNS

_COLUMNS = [
    "task",
    "business_time",
    "run_id",
    "shard",
    "attempt",
    "status",
    "kind",
    "started_at",
    "ended_at",
    "recorded_at",
]


def versions(store: Store, *ranges: Range, only_replaced: bool = False) -> str:
    """Replaced rows too, since a start was known before the row that brought its end."""
    parts = (
        f"SELECT *, {not old} AS current FROM {store.scan(TASK_RUNS.name, *ranges, columns=_COLUMNS, removed=old)}"
        for old in ((True,) if only_replaced else (False, True))
    )
    return f"(FROM ({' UNION ALL '.join(parts)}) WHERE kind <> 'backfill')"


def activity(rows: str, tasks: str) -> str:
    """For each `task` of `tasks`: `activity`, business_time, run_id, and when it `happened` and was `known`.

    A run comes in once, however often it is retried; each attempt that succeeds goes out, once all its shards have.
    """
    started, ended = "epoch_us(started_at)", "epoch_us(ended_at)"
    run = "task, business_time, run_id"
    return f"""(
        WITH attempts AS MATERIALIZED (
            SELECT {run}, shard, attempt, any_value(run_id = kind) AS unnamed,
                any_value(status) FILTER (current) AS status,
                any_value({started}) FILTER (current) AS started, any_value({ended}) FILTER (current) AS ended,
                min(greatest({started}, epoch_us(recorded_at))) FILTER (started_at IS NOT NULL) AS start_known,
                min(greatest({ended}, epoch_us(recorded_at))) FILTER (ended_at IS NOT NULL) AS end_known
            FROM {rows} SEMI JOIN {tasks} USING (task) GROUP BY {run}, shard, attempt HAVING bool_or(current)
        ), shards AS (
            SELECT {run}, unnamed, if(shard IS NULL, attempt, 0) AS attempt,
                min(ended) FILTER (status = 'success') AS ended, min(end_known) FILTER (status = 'success') AS known
            FROM attempts GROUP BY {run}, unnamed, shard, if(shard IS NULL, attempt, 0)
        ), found AS (
            SELECT {run}, unnamed, 'outgoing' AS activity, max(ended) AS happened, max(known) AS known
            FROM shards GROUP BY {run}, unnamed, attempt HAVING count(ended) = count(*)
            UNION ALL SELECT {run}, unnamed, 'incoming', min(started), min(start_known) FROM attempts GROUP BY ALL
            UNION ALL SELECT {run}, unnamed, 'any', min(least(started, ended)), min(least(start_known, end_known))
            FROM attempts GROUP BY ALL
        )
        SELECT task, epoch_us(business_time) AS business_time, if(unnamed, '', run_id) AS run_id, activity, happened,
            greatest(happened, known) AS known
        FROM found WHERE happened IS NOT NULL
    )"""
