-- The on-time rate of this period, which comes last, and of those before it.
SELECT
    make_timestamptz(starts) AS period,
    count(outcome) AS deadlines,
    count(outcome) FILTER (outcome <> 'missed') AS on_time,
    round(100 * on_time / nullif(deadlines, 0), 2) AS on_time_percent
FROM $periods
LEFT JOIN $instances ON epoch_us(commit_at) >= starts AND epoch_us(commit_at) < ends AND outcome <> 'open'
GROUP BY starts
ORDER BY starts
