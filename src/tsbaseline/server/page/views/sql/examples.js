// Queries to start from. They need only the tables that every store has.

export const EXAMPLES = {
  "Baselines now": `SELECT baseline, business_time, status, estimated_finish, round(slack_s / 60) AS slack_minutes, blocking_task
FROM baseline_current
ORDER BY business_time DESC, slack_minutes`,
  "Slowest tasks": `SELECT task, round(avg(runtime_s) / 60, 1) AS mean_minutes, round(max(runtime_s) / 60, 1) AS longest_minutes
FROM task_stats
WHERE ts > now() - INTERVAL 30 DAY
GROUP BY task
ORDER BY mean_minutes DESC
LIMIT 20`,
  "Runs and failures by day": `SELECT ended_at::DATE AS day, count(*) AS runs, count(*) FILTER (status = 'failed') AS failures
FROM task_runs
WHERE ended_at > now() - INTERVAL 30 DAY
GROUP BY day
ORDER BY day`,
  "Tasks behind the most alerts": `SELECT task, count(*) AS alerts, count(DISTINCT source) AS sources
FROM events
WHERE alert AND task IS NOT NULL AND ts > now() - INTERVAL 30 DAY
GROUP BY task
ORDER BY alerts DESC
LIMIT 20`,
};
