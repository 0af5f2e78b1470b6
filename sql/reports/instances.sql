-- Every baseline instance with a deadline in the period or its trend, as it stood when the report was due.
-- The other queries read this as $instances.
SELECT
    *,
    CASE
        WHEN finished_at <= warn_at THEN 'on time'
        WHEN finished_at <= commit_at THEN 'near miss'
        WHEN finished_at IS NOT NULL OR commit_at <= $as_of THEN 'missed'
        ELSE 'open'
    END AS outcome,
    -- Negative when early. Of an unfinished instance, how late it is so far.
    (epoch_us(coalesce(finished_at, $as_of)) - epoch_us(commit_at)) / 6e7 AS minutes_late
FROM (
    SELECT baseline, business_time, unnest(arg_max({status: status, warn_at: warn_at, commit_at: commit_at,
        finished_at: finished_at}, ts))
    FROM $baseline_status
    GROUP BY baseline, business_time
)
WHERE status <> 'other' AND commit_at >= $trend_start AND commit_at < $period_end
