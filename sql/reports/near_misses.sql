-- Finished in time, but inside the margin.
SELECT baseline, business_time, commit_at AS deadline, finished_at, round(-minutes_late, 2) AS minutes_to_spare
FROM $instances
WHERE outcome = 'near miss' AND commit_at >= $period_start
ORDER BY minutes_to_spare, baseline, business_time
