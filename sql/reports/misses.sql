-- Each missed deadline and its cause: the longest failure or slowdown of a task that held the instance up,
-- or else what was said when it fell behind.
WITH missed AS (
    FROM $instances WHERE outcome = 'missed' AND commit_at >= $period_start
),

blockers AS (
    SELECT baseline, business_time, ts, blocking_task AS task, commit_at
    FROM $baseline_status SEMI JOIN missed USING (baseline, business_time)
    WHERE blocking_task IS NOT NULL
),

at_deadline AS (
    SELECT baseline, business_time, arg_max(task, ts) AS blocking_task
    FROM blockers
    WHERE ts <= commit_at
    GROUP BY ALL
),

told AS (
    SELECT source AS baseline, * FROM $events
),

incidents AS (
    SELECT baseline, business_time, first(message ORDER BY least(recovered_at, $as_of) - ts DESC, ts, id) AS incident
    FROM told SEMI JOIN blockers USING (baseline, business_time, task) JOIN missed USING (baseline, business_time)
    -- A hitch of two minutes does not explain being hours late.
    WHERE kind IN ('failure', 'slowdown') AND epoch(least(recovered_at, $as_of) - ts) / 60 > minutes_late / 4
    GROUP BY baseline, business_time
),

warnings AS (
    -- The forecast with which the message opens has been overtaken by what happened.
    SELECT
        baseline,
        business_time,
        regexp_replace(first(message ORDER BY ts DESC, id), '^.*? its commit time of .*?: ', '') AS warning
    FROM told SEMI JOIN missed USING (baseline, business_time)
    WHERE kind = 'baseline_breached'
    GROUP BY baseline, business_time
)

SELECT
    baseline,
    business_time,
    commit_at AS deadline,
    finished_at,
    round(minutes_late, 2) AS minutes_late,
    blocking_task,
    coalesce(incident, warning, blocking_task || ' was unfinished at the deadline') AS cause
FROM missed
LEFT JOIN at_deadline USING (baseline, business_time)
LEFT JOIN incidents USING (baseline, business_time)
LEFT JOIN warnings USING (baseline, business_time)
ORDER BY minutes_late DESC, baseline, business_time
