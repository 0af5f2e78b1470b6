"""`event = { ... }` of an analysis."""

from typing import Literal

from tsbaseline.config.fields import Names, Section, Text

Severity = Literal["critical", "major", "minor", "warning", "info"]


class EventRule(Section):
    when: Text
    clear: Text | None = None
    severity: Severity = "warning"
    ack: bool = False
    message: Text | None = None
    notify: Names = ()
