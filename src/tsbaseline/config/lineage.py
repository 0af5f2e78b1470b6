"""`[lineage]`: how OpenLineage events are read."""

from pydantic import Field

from tsbaseline.config.fields import Names, Section


class Lineage(Section):
    # What goes before the names of a namespace's tasks. Namespaces with the same prefix share their tasks.
    prefixes: dict[str, str] = Field(default_factory=dict)
    # Namespaces whose events are accepted and dropped.
    ignore: Names = ()
