-- The events that had not recovered when the report was due, however old: the gravest, then the newest, first.
SELECT ts AS since, severity, source, kind, message
FROM $events
WHERE recovered_at IS NULL OR recovered_at > $as_of
ORDER BY list_position(['critical', 'major', 'warning', 'minor', 'info'], severity), ts DESC, id
