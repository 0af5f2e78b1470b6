-- Each baseline's worst and usual finish against its deadline; negative when early.
SELECT
    baseline,
    count(*) AS deadlines,
    count(*) FILTER (outcome <> 'missed') AS on_time,
    first(outcome ORDER BY minutes_late DESC, business_time) AS outcome,
    first(commit_at ORDER BY minutes_late DESC, business_time) AS deadline,
    first(finished_at ORDER BY minutes_late DESC, business_time) AS finished_at,
    round(max(minutes_late), 2) AS worst_minutes_late,
    round(median(minutes_late), 2) AS median_minutes_late
FROM $instances
WHERE outcome <> 'open' AND commit_at >= $period_start
GROUP BY baseline
ORDER BY worst_minutes_late DESC, baseline
