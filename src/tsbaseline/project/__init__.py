"""The verbs of tsbaseline on one object. This is where the clock is read; everything below takes a time."""

from tsbaseline.project.results import CheckResult, Overview, RunResult, Silence
from tsbaseline.project.verbs import Project

__all__ = ["CheckResult", "Overview", "Project", "RunResult", "Silence"]
