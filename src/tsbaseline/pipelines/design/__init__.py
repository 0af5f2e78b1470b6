"""Pipelines while they are being designed: edited step by step, and checked however unfinished they are."""
