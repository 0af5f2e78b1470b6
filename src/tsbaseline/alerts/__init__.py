"""Who is told what, and when."""

from tsbaseline.alerts.checks import check_alerts
from tsbaseline.alerts.notices import end_notice, raise_notice
from tsbaseline.alerts.sending import begin, deliver

__all__ = ["begin", "check_alerts", "deliver", "end_notice", "raise_notice"]
