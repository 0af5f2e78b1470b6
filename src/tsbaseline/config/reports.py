"""`[reports.NAME]`."""

from tsbaseline.config.fields import Section, Text


class Report(Section):
    calendar: Text | None = None
