"""`[analyses.NAME]`."""

from tsbaseline.config.fields import Section


class Analysis(Section):
    source: str
