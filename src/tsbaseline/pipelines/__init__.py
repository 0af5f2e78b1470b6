"""Pipelines: sources, steps and sinks that are joined in the configuration."""
