-- Each successful run of one task, beside the mean runtime of the 7 scheduled successes before it.
WITH runs AS (
    SELECT
        *,
        epoch_us(ended_at) - epoch_us(started_at) AS runtime_us,
        -- NULL for a run that feeds no average: manual, backfill, or without a start.
        CASE WHEN kind = 'scheduled' THEN runtime_us END AS sample_us
    FROM (SELECT business_time, run_id, attempt, kind, started_at, ended_at, recorded_at FROM window_rows)
)

SELECT
    ended_at AS ts,
    business_time,
    attempt,
    runtime_us / 1e6 AS runtime_s,
    -- A frame of 7 samples would need a second sort, which doubles the cost. Whole microseconds add up exactly,
    -- so the mean is the same however the runs were batched.
    list_avg([
        lag(sample_us, 1 IGNORE NULLS) OVER in_order,
        lag(sample_us, 2 IGNORE NULLS) OVER in_order,
        lag(sample_us, 3 IGNORE NULLS) OVER in_order,
        lag(sample_us, 4 IGNORE NULLS) OVER in_order,
        lag(sample_us, 5 IGNORE NULLS) OVER in_order,
        lag(sample_us, 6 IGNORE NULLS) OVER in_order,
        lag(sample_us, 7 IGNORE NULLS) OVER in_order
    ]) / 1e6 AS avg_runtime_s,
    runtime_s / nullif(avg_runtime_s, 0) AS slowdown_ratio,
    run_id,
    kind,
    recorded_at
FROM runs
-- A rerun by hand comes before the scheduled run of its business time, so both are held against the same average.
WINDOW in_order AS (ORDER BY business_time, kind = 'scheduled', ended_at, attempt, run_id, started_at)
