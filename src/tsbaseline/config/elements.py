"""`[elements.NAME]`, and the keys by which an analysis uses elements or a range of its own."""

from tsbaseline.config.fields import Offset, Section, Text
from tsbaseline.schedule.durations import Duration


class Element(Section):
    template: Text | None = None
    parent: Text | None = None
    tags: dict[str, bool | int | float | str] | None = None


class ElementTags(Section):
    """`[tables.NAME] elements`: the table's tag columns, as a hierarchy."""


class Children(Section):
    template: Text | None = None
    where: Text | None = None
    snapshot: bool = False


class Template(Section):
    """`[templates.NAME]`."""


class QueryRange(Section):
    start: Offset
    end: Offset = Duration()
