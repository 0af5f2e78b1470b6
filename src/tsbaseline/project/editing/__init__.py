"""Changing the configuration file: its text, and what a caller over HTTP may see and set."""
