"""Analyses: a SQL query, run over each window that a trigger cuts from a table."""

from tsbaseline.analyses.runner import (
    AnalysesOutcome,
    advance_analyses,
    check_analyses,
    next_due,
    rewind_analyses,
    take_back_analyses,
)

__all__ = ["AnalysesOutcome", "advance_analyses", "check_analyses", "next_due", "rewind_analyses", "take_back_analyses"]
