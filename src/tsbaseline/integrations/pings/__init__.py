"""Pings from `exec`, `tsbaseline.task`, curl and watched folders become task runs."""
