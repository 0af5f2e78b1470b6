"""Instants, durations, time zones and cron texts."""
