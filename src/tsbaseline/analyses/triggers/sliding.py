"""`sliding`: windows `[start, start + interval)` that start at `offset + n * every`. They may overlap or leave gaps."""

from tsbaseline.analyses.triggers.periodic import build

__all__ = ["build"]
