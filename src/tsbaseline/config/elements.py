"""`[elements.NAME]`, and the keys by which an analysis uses elements or a range of its own."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Self

from pydantic import model_validator

from tsbaseline.config.fields import Names, Offset, Section, Text
from tsbaseline.errors import did_you_mean
from tsbaseline.schedule.durations import Duration

MOST_LEVELS = 100
OWN_COLUMNS = ("element", "parent", "template")

Tag = bool | int | float | str


class Element(Section):
    template: Text | None = None
    parent: Text | None = None
    tags: dict[Text, Tag] | None = None


class Children(Section):
    template: Text | None = None
    where: Text | None = None
    snapshot: bool = False
    by: Names = ()


class QueryRange(Section):
    start: Offset
    end: Offset = Duration()

    @model_validator(mode="after")
    def _before_the_trigger(self) -> Self:
        if self.end.about > 0 or self.start.about >= self.end.about:
            raise ValueError("start must be before end, and end at most 0s; the last hour is { start = '-1h' }")
        return self


@dataclass(frozen=True)
class Hierarchy:
    """The declared elements. Templates and tags become columns, so their names go in lower case here."""

    elements: Mapping[str, Element]

    def line(self, name: str) -> list[str]:
        """The element and its ancestors, nearest first."""
        line = [name]
        while (parent := self.elements[line[-1]].parent) is not None:
            if parent not in self.elements:
                hint = did_you_mean(parent, self.elements) or f"; add [elements.{parent}]"
                raise ValueError(f"{line[-1]} has the unknown parent {parent!r}{hint}")
            if parent in line:
                raise ValueError(f"parents form a cycle: {' -> '.join([*line[line.index(parent) :], parent])}")
            if len(line) == MOST_LEVELS:
                raise ValueError(f"{name} lies deeper than the limit of {MOST_LEVELS} levels")
            line.append(parent)
        return line

    def check(self) -> None:
        kinds: dict[str, tuple[str, str]] = {}
        for name, element in self.elements.items():
            self.line(name)
            for tag, value in (element.tags or {}).items():
                if tag.startswith("_") or tag.lower() in (*OWN_COLUMNS, *self.templates):
                    raise ValueError(f"{name}: the tag name {tag!r} is reserved or names a template; choose another")
                kind = {bool: "true or false", str: "text"}.get(type(value), "a number")
                first, usual = kinds.setdefault(tag.lower(), (name, kind))
                if kind != usual:
                    raise ValueError(f"the tag {tag!r} is {usual} for {first} but {kind} for {name}")

    @cached_property
    def templates(self) -> dict[str, list[str]]:
        """Each template's elements."""
        members: dict[str, list[str]] = {}
        for name, element in self.elements.items():
            if element.template:
                members.setdefault(element.template.lower(), []).append(name)
        return members

    @cached_property
    def values(self) -> dict[str, dict[str, Tag | None]]:
        """By element: its tags, inherited ones too, and under each template's name the nearest element that has it."""
        found: dict[str, dict[str, Tag | None]] = {}
        for name, element in self.elements.items():
            values = found[name] = {}
            for holder in reversed(self.line(name)):
                above = self.elements[holder]
                values |= {tag.lower(): value for tag, value in (above.tags or {}).items()}
                values |= {above.template.lower(): holder} if above.template else {}
            values |= {"element": name, "parent": element.parent, "template": element.template}
        return found

    @cached_property
    def columns(self) -> dict[str, str]:
        """The names in `values`, with their SQL types."""
        types = dict.fromkeys(OWN_COLUMNS if self.elements else (), "VARCHAR")
        for values in self.values.values():
            for name, value in values.items():
                if types.get(name) != "DOUBLE":
                    types[name] = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE"}.get(type(value), "VARCHAR")
        return types

    @cached_property
    def digest(self) -> str:
        return sha256(json.dumps(self.values, sort_keys=True).encode()).hexdigest()
