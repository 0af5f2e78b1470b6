"""What can be done to a pipeline on a canvas. Each edit changes the values of its section in place."""

from itertools import count
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from tsbaseline.config.pipelines import Name
from tsbaseline.errors import InputError, did_you_mean
from tsbaseline.pipelines.design import flow_edits
from tsbaseline.pipelines.design.survey import flow_of, table_at

Values = dict[str, Any]


class _Edit(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Add(_Edit):
    """A loose node, named after its type."""

    do: Literal["add"]
    type: str = Field(min_length=1)

    def apply(self, values: Values) -> None:
        nodes = _table(values, "nodes")
        taken = set(map(str.lower, nodes))
        names = (f"{self.type}{number if number > 1 else ''}" for number in count(1))
        nodes[next(name for name in names if name.lower() not in taken)] = {"type": self.type}


class Remove(_Edit):
    do: Literal["remove"]
    node: str

    def apply(self, values: Values) -> None:
        del _having(values, "nodes", self.node)[self.node]
        values["flow"] = flow_edits.without(flow_of(values), self.node)


class Rename(_Edit):
    do: Literal["rename"]
    node: str
    to: str

    def apply(self, values: Values) -> None:
        try:
            _Named(name=self.to)
        except ValueError:
            raise InputError("a node's name is a letter, then letters, digits, '_' and '-', 64 at most") from None
        _rename(values, "nodes", self.node, self.to)
        values["flow"] = flow_edits.renamed(flow_of(values), self.node, self.to)


class _Named(BaseModel):
    name: Name


class RenameSchema(_Edit):
    """The nodes that name it follow."""

    do: Literal["rename_schema"]
    name: str = Field(alias="schema")
    to: str = Field(min_length=1)

    def apply(self, values: Values) -> None:
        _rename(values, "schema", self.name, self.to)
        nodes = table_at(values, "nodes")
        for node in (node for node in nodes if table_at(nodes, node).get("schema") == self.name):
            nodes[node]["schema"] = self.to


class Link(_Edit):
    do: Literal["connect", "disconnect"]
    node: str
    to: str

    def apply(self, values: Values) -> None:
        _having(values, "nodes", self.node, self.to)
        change = flow_edits.connected if self.do == "connect" else flow_edits.disconnected
        values["flow"] = change(flow_of(values), self.node, self.to)


class Set(_Edit):
    """A key of the pipeline, a node or a schema. Null removes it."""

    do: Literal["set"]
    path: list[str] = Field(min_length=1, max_length=3)
    value: JsonValue

    def apply(self, values: Values) -> None:
        # A form's last keystrokes must not bring back a node that was just renamed or removed.
        if self.path[0] == "nodes":
            _having(values, "nodes", *self.path[1:2])
        for key in self.path[:-1]:
            values = _table(values, key)
        if self.value is None:
            values.pop(self.path[-1], None)
        else:
            values[self.path[-1]] = self.value


Edit = Annotated[Add | Remove | Rename | RenameSchema | Link | Set, Field(discriminator="do")]


def _table(values: Values, key: str) -> Values:
    if not isinstance(table := values.setdefault(key, {}), dict):
        raise InputError(f"{key} is not a table of keys; mend it in the text")
    return table


def _having(values: Values, key: str, *names: str) -> Values:
    table = _table(values, key)
    for name in (name for name in names if name not in table):
        raise InputError(f"there is no {key.removesuffix('s')} {name!r}{did_you_mean(name, table)}")
    return table


def _rename(values: Values, key: str, old: str, new: str) -> None:
    table = _having(values, key, old)
    if any(name.lower() == new.lower() for name in table if name != old):
        raise InputError(f"there is a {key.removesuffix('s')} {new!r} already")
    values[key] = {new if name == old else name: value for name, value in table.items()}
