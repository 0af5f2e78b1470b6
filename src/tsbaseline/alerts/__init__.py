"""Who is told what, and when."""

from tsbaseline.alerts.checks import check_alerts
from tsbaseline.alerts.notices import end_notice, raise_notice

__all__ = ["check_alerts", "end_notice", "raise_notice"]
