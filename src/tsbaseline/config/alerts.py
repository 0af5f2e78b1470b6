"""`[alerts]`: who is told what, and when."""

from tsbaseline.config.fields import Section


class Alerts(Section):
    pass
