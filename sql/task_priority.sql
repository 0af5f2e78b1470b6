-- Each task's priority and weight, from the `standings` of instances and their monitoring `points`.
-- A weight is a 32-bit integer: the priority in millions, the slack in thousands (steps of two minutes, from 25 hours
-- down to -8), and the minutes of work from the task's start to the deadline.
SELECT task, priority, slack_s, baseline,
    least(greatest(priority, -2000), 2000) * 1000000
        + if(slack_s IS NULL, 0, least(greatest(750 - floor(slack_s / 120), 1), 999))::BIGINT * 1000
        + least(lead_minutes, 999) AS weight
FROM (
    SELECT task, max(priority)::BIGINT AS priority, min(slack_s::DOUBLE) AS slack_s, min(place) AS place,
        max((epoch_us(commit_at) - epoch_us(latest_start_commit)) // 60000000) AS lead_minutes
    FROM points
    JOIN (
        SELECT *, row_number() OVER (ORDER BY priority DESC, slack_s NULLS LAST, baseline, due) AS place FROM standings
    ) ranked ON points.baseline = ranked.baseline AND epoch_us(business_time) = due
    GROUP BY task
)
JOIN (
    SELECT baseline, row_number() OVER (ORDER BY priority DESC, slack_s NULLS LAST, baseline, due) AS place FROM standings
) USING (place)
