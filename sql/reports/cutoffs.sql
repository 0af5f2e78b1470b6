-- The cut-offs that fell due in the period, the worst first.
SELECT
    cutoff,
    run_id,
    due_at AS deadline,
    status,
    arrived,
    expected,
    arrived_at,
    round(CASE status
        WHEN 'late' THEN epoch_us(arrived_at) - epoch_us(due_at)
        WHEN 'missed' THEN epoch_us($as_of) - epoch_us(due_at)
    END / 6e7, 2) AS minutes_late
FROM (
    FROM $cutoff_status
    QUALIFY row_number() OVER (PARTITION BY cutoff, business_time, run_id ORDER BY ts DESC) = 1
)
WHERE due_at >= $period_start AND due_at < $period_end
ORDER BY list_position(['missed', 'late', 'overflow', 'warning', 'pending', 'met'], status), due_at, cutoff, run_id
