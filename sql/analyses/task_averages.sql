-- After each scheduled success of one task: its means over the last 7 of them, this one included.
WITH runs AS (
    SELECT
        business_time, run_id, attempt, started_at, ended_at, recorded_at,
        -- Whole microseconds add up exactly, so the means are the same however the runs were batched.
        epoch_us(ended_at) - epoch_us(started_at) AS runtime_us,
        epoch_us(ended_at) - epoch_us(business_time) AS finish_us
    FROM window_rows
)

SELECT
    ended_at AS ts,
    business_time,
    avg(runtime_us) OVER last_7 / 1e6 AS avg_runtime_s,
    avg(finish_us) OVER last_7 / 1e6 AS avg_finish_s,
    -- The means were not known before the last of their runs was reported.
    max(recorded_at) OVER last_7 AS recorded_at
FROM runs
WINDOW last_7 AS (ORDER BY ended_at, business_time, attempt, run_id, started_at ROWS 6 PRECEDING)
