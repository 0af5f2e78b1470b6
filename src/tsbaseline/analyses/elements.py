"""Elements: which one a row belongs to, the tags that it carries, and the partition that an analysis then has."""

import json
import re
from dataclasses import dataclass, field

from tsbaseline.analyses.definitions import Definition
from tsbaseline.analyses.relations import no_such, shown_columns, spelled
from tsbaseline.config.elements import Hierarchy
from tsbaseline.store import Table
from tsbaseline.store.sqltext import identifier, literal
from tsbaseline.store.tables import TASK_RUNS


def fingerprint_of(definition: Definition) -> str:
    """Changes when the elements that the analysis may use do; "" when it uses none."""
    options, hierarchy = definition.options, definition.settings.hierarchy
    if not (options.template or options.children or hierarchy.elements):
        return ""
    # The table's columns are not known here, so any mention of a tag's name counts.
    text = f"{definition.sql} {options.where} {options.partition_by} {definition.trigger}".lower()
    own = TASK_RUNS.columns if definition.source.lower() == TASK_RUNS.name else ()
    names = (name for name in hierarchy.columns if name not in own and name in text)
    if (
        options.template
        or options.children
        or any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in names)
    ):
        return f"{hierarchy.digest} {_declared_levels(definition)}"
    return ""


def _declared_levels(definition: Definition) -> tuple[str, ...]:
    tables = definition.settings.tables
    name = spelled(definition.source, tables)
    return tables[name].elements if name else ()


@dataclass(frozen=True)
class Elements:
    """How the rows of one table belong to elements, for one analysis."""

    definition: Definition
    table: Table
    # The table's columns that name elements, outermost first.
    levels: tuple[str, ...] = ()
    # The column that names a row's own element.
    column: str | None = None
    # The columns that declared elements add to the rows, with their types. The table's own columns win.
    tags: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, definition: Definition, table: Table) -> "Elements":
        hierarchy, stored = definition.settings.hierarchy, shown_columns(table)
        levels = []
        for name in _declared_levels(definition):
            if not (found := spelled(name, stored)):
                raise definition.mistake(f"tables.{table.name}.elements", no_such("column", name, stored))
            levels.append(found)
        column = levels[-1] if levels else _element_column(definition, table)
        tags = {name: kind for name, kind in hierarchy.columns.items() if column and not spelled(name, stored)}
        return cls(definition, table, tuple(levels), column, tags)

    @property
    def _hierarchy(self) -> Hierarchy:
        return self.definition.settings.hierarchy

    def tagged(self, rows: str, names: list[str]) -> str:
        """`rows` with these of the tags; they are NULL where the element is not declared."""
        values = self._hierarchy.values
        lists = "".join(
            f", {_unnested([own.get(name) for own in values.values()], self.tags[name])} AS {identifier(name)}"
            for name in names
        )
        return f"""(SELECT * EXCLUDE (_element) FROM {rows}
            LEFT JOIN (SELECT {_unnested(list(values), "VARCHAR")} AS _element{lists}) ON _element = {self._name})"""

    @property
    def _name(self) -> str:
        return f"{identifier(str(self.column))}::VARCHAR"

    def partition(self) -> tuple[str, ...]:
        """What stands for `partition_by` where the analysis has none."""
        options = self.definition.options
        if options.template:
            named = self._naming("template", options.template)
            return self.levels[: self.levels.index(named) + 1] if named in self.levels else (named,)
        if not options.children:
            return ()
        child = options.children.template and self._naming("children.template", options.children.template)
        if above := self.levels[: self.levels.index(child) if child in self.levels else -1]:
            return above
        if parent := spelled("parent", [*self.table.columns, *self.tags]):
            return (parent,)
        raise self.definition.mistake(
            "children",
            f"say whose children: give partition_by, or [elements.NAME] with a parent, "
            f"or [tables.{self.table.name}] elements = ['farm', 'turbine']",
        )

    def conditions(self, partition: tuple[str, ...]) -> dict[str, list[str]]:
        """What the templates ask of a row, each with the columns that it reads."""
        options = self.definition.options
        found: dict[str, list[str]] = {}
        if options.template:
            found |= self._having("template", options.template, itself=not options.children)
        if options.children and options.children.template:
            found |= self._having("children.template", options.children.template, itself=True)
        if options.children and self.tags:
            # An element is not its own child, and one without a parent is nobody's.
            for name in partition:
                if name in self.tags and (name == "parent" or name in self._hierarchy.templates):
                    found[f"{identifier(name)} <> {self._name}"] = [name, str(self.column)]
        return found

    def child(self, partition: tuple[str, ...]) -> tuple[str, ...]:
        """The columns that tell a partition's children apart."""
        children = self.definition.options.children
        choices = [
            self.levels,
            [self._naming("children.template", children.template)] if children and children.template else [],
            [self.column] if self.column else [],
            self.table.key or (),
        ]
        for choice in choices:
            if own := tuple(name for name in choice if name not in partition):
                return own
        others = [
            name for name, kind in shown_columns(self.table).items() if kind == "VARCHAR" and name not in partition
        ]
        if len(others) == 1:
            return tuple(others)
        raise self.definition.mistake("children", "say which column names a child, such as by = 'turbine'")

    def _naming(self, key: str, template: str) -> str:
        """The column that names the elements of a template."""
        stored, declared = shown_columns(self.table), self._hierarchy.templates
        if template.lower() in declared and not self.column:
            raise self.definition.mistake(
                key,
                f"no column of {self.table.name} is known to name its elements; call it 'element' or after their "
                f"template, or give [tables.{self.table.name}] elements = 'COLUMN'",
            )
        if found := spelled(template, [*stored, *(name for name in declared if name in self.tags)]):
            return found
        if self.column and spelled("template", stored):
            return self.column
        raise self.definition.mistake(key, no_such("template or column", template, [*declared, *stored]))

    def _having(self, key: str, template: str, *, itself: bool) -> dict[str, list[str]]:
        """Rows of the template's elements, or else rows that lie anywhere below one."""
        named, members = self._naming(key, template), self._hierarchy.templates.get(template.lower())
        if members:
            column = str(self.column) if itself and named in self.tags else named
            return {f"{identifier(column)}::VARCHAR IN (SELECT {_unnested(list(members), 'VARCHAR')})": [column]}
        if named.lower() != template.lower():
            column = str(spelled("template", self.table.columns))
            return {f"{identifier(column)} = {literal(template)}": [column]}
        return {f"{identifier(named)} IS NOT NULL": [named]}


def _element_column(definition: Definition, table: Table) -> str | None:
    options, hierarchy, stored = definition.options, definition.settings.hierarchy, shown_columns(table)
    children = options.children
    # Of several templates that have a column, the innermost names the row's own element.
    by_depth = sorted(hierarchy.templates, key=lambda name: -len(hierarchy.line(hierarchy.templates[name][0])))
    names = [*(children.by[-1:] if children else ()), "element"]
    names += [children.template] if children and children.template else []
    names += [options.template] if options.template and not children else []
    names += ["task"] if table.name == TASK_RUNS.name else []
    names += [
        *by_depth,
        *(table.key if table.key and len(table.key) == 1 and stored.get(table.key[0]) == "VARCHAR" else ()),
    ]
    return next((found for name in names if (found := spelled(name, stored))), None)


def _unnested(values: list[object], kind: str) -> str:
    # One text for all values: the parser is slow on long lists.
    return f"unnest({literal(json.dumps(values))}::JSON::{kind}[])"
