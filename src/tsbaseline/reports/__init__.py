"""Reports on periods, as HTML, Markdown and CSV files."""

from tsbaseline.reports.making import MadeReport, check_reports, make_report
from tsbaseline.reports.step import advance_reports, failing_reports, rewind_reports

__all__ = ["MadeReport", "advance_reports", "check_reports", "failing_reports", "make_report", "rewind_reports"]
