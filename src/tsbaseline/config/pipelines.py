"""`[pipelines.NAME]`. A node's own keys are checked by its module, when the pipeline is built."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field

from tsbaseline.config.fields import Names, Section, Text
from tsbaseline.errors import ConfigError, did_you_mean

MOST_NODES = 500
MOST_COLUMNS = 1000
MOST_READERS = 64
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*(?:-[A-Za-z0-9_]+)*")
_LONGEST_NAME = 64

TYPE_WORDS = ("timestamp", "date", "text", "double", "bigint", "boolean")
_OTHER_WORDS = {
    **dict.fromkeys(("string", "varchar"), "text"),
    **dict.fromkeys(("float", "number"), "double"),
    **dict.fromkeys(("int", "integer", "long"), "bigint"),
    "bool": "boolean",
    "timestamptz": "timestamp",
}


class NodeError(ConfigError):
    """A pipeline cannot be built. `node` and `key` say where, as far as one node or key is at fault."""

    def __init__(self, problem: str, pipeline: str, node: str | None = None, key: str | None = None) -> None:
        super().__init__(problem, pipeline, node, key)
        self.problem, self.pipeline, self.node, self.key = problem, pipeline, node, key

    def __str__(self) -> str:
        path = ["pipelines", self.pipeline, self.node and f"nodes.{self.node}", self.key]
        return f"{'.'.join(filter(None, path))}: {self.problem}"


def _name(text: str) -> str:
    if len(text) > _LONGEST_NAME or not NAME.fullmatch(text):
        raise ValueError(f"a name is a letter, then letters, digits, '_' and '-', and at most {_LONGEST_NAME} of them")
    return text


def _type_word(text: str) -> str:
    word = _OTHER_WORDS.get(text.lower(), text.lower())
    if word not in TYPE_WORDS:
        hint = did_you_mean(text, TYPE_WORDS) or f"; there are: {', '.join(TYPE_WORDS)}"
        raise ValueError(f"there is no type {text!r}{hint}")
    return word


def distinct_names(named: dict[str, Any]) -> dict[str, Any]:
    """SQL and the store ignore case."""
    seen: dict[str, str] = {}
    for name in named:
        if seen.setdefault(name.lower(), name) != name:
            raise ValueError(f"{seen[name.lower()]!r} and {name!r} differ only in case")
    return named


def _at_most(most: int, what: str) -> AfterValidator:
    def check(named: dict[str, Any]) -> dict[str, Any]:
        if not 1 <= len(named) <= most:
            raise ValueError(f"must have from 1 to {most:,} {what}")
        return distinct_names(named)

    return AfterValidator(check)


Name = Annotated[str, AfterValidator(_name)]
Columns = Annotated[dict[Text, Annotated[str, AfterValidator(_type_word)]], _at_most(MOST_COLUMNS, "columns")]


class NodeSettings(Section):
    model_config = ConfigDict(extra="allow")

    type: Text

    @property
    def options(self) -> dict[str, Any]:
        """Every key but `type`."""
        return dict(self.model_extra or {})

    def __repr_args__(self) -> Any:
        # The other keys may hold secrets.
        return [("type", self.type)]


class Pipeline(Section):
    description: str | None = None
    enabled: bool = True
    flow: Names
    schemas: dict[str, Columns] = Field(default_factory=dict, alias="schema")
    nodes: Annotated[dict[Name, NodeSettings], _at_most(MOST_NODES, "nodes")]
    parallelism: Annotated[int, Field(ge=1, le=MOST_READERS)] = 1
