-- The latest status row of each analysis.
SELECT *
FROM analysis_status
QUALIFY row_number() OVER (PARTITION BY analysis ORDER BY revision DESC) = 1
