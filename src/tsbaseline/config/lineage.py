"""`[lineage]`: how OpenLineage events are read."""

from tsbaseline.config.fields import Section


class Lineage(Section):
    pass
