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
    FROM told SEMI JOIN blockers USING (baseline, business_time, task)
    -- A slowdown of less than a minute begins and ends at once.
    WHERE kind = 'failure' OR (kind = 'slowdown' AND least(recovered_at, $as_of) > ts)
    GROUP BY baseline, business_time
),

warnings AS (
    SELECT baseline, business_time, first(message ORDER BY ts DESC, id) AS warning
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
