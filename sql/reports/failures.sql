-- Tasks that failed in the period, and when they then succeeded. Those that have not come first.
WITH known AS NOT MATERIALIZED (
    FROM $task_runs WHERE coalesce(recorded_at, ended_at) <= $as_of
),

failed AS (
    SELECT task, business_time, shard, count(*) AS attempts, max(ended_at) AS failed_at
    FROM known
    WHERE status = 'failed' AND ended_at < $period_end
    GROUP BY ALL
),

shards AS (
    SELECT failed.*, min(later.ended_at) AS mended_at
    FROM failed
    LEFT JOIN (FROM known WHERE status = 'success') later
        ON later.task = failed.task AND later.business_time = failed.business_time
        AND later.shard IS NOT DISTINCT FROM failed.shard AND later.ended_at >= failed_at
    GROUP BY ALL
)

SELECT
    task,
    business_time,
    sum(attempts) AS failed_attempts,
    max(failed_at) AS last_failed_at,
    if(count(mended_at) = count(*), max(mended_at), NULL) AS succeeded_at
FROM shards
GROUP BY task, business_time
ORDER BY succeeded_at IS NOT NULL, failed_attempts DESC, last_failed_at, task, business_time
