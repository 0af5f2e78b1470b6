"""Runs and graphs from other tools, turned into rows of the input tables."""
