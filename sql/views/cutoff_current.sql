-- The latest status row of each due time of a planned cut-off, and of each run of a flow under a duration cut-off.
SELECT *
FROM cutoff_status
QUALIFY row_number() OVER (PARTITION BY cutoff, business_time, run_id ORDER BY ts DESC) = 1
