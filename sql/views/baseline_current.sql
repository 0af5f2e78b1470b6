-- The latest status row of each baseline instance.
SELECT *
FROM baseline_status
QUALIFY row_number() OVER (PARTITION BY baseline, business_time ORDER BY ts DESC) = 1
