"""Where each header, key and value lies in a valid TOML text, and how new ones are written."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time
from typing import Any

Keys = tuple[str, ...]

_STRING = r'''"""(?:[^"\\]|\\.|"(?!""))*+"{3,5}|\'\'\'(?:[^']|'(?!''))*+'{3,5}|"(?:[^"\\]|\\.)*+"|'[^']*+\''''
_TOKEN = re.compile(rf"{_STRING}|#[^\r\n]*|[\[\]{{}},\r\n]|[^\s\"'#\[\]{{}},]+", re.DOTALL)
_KEY = re.compile(rf"(?:{_STRING}|[\w. \t-])+")
_GAP = re.compile(r"(?:[\s,]|#[^\r\n]*)*+")
_REST_OF_LINE = re.compile(r"[^\n]*\n?")
_CLOSING_COMMENTS = re.compile(r"(?:[ \t]*#.*(?:\n|\Z))*+(?=[ \t\r]*(?:\n|\Z))")
_BARE = re.compile(r"[A-Za-z0-9_-]+")


@dataclass(frozen=True)
class Statement:
    """A header, which has no `value`, or a key with the span of its value. `table` is the header that it is under."""

    path: Keys
    table: Keys
    start: int
    value: tuple[int, int] | None
    end: int


def statements(text: str) -> list[Statement]:
    """Each spans whole lines."""
    found: list[Statement] = []
    table: Keys = ()
    at = 0
    while (at := _after(_GAP, text, at)) < len(text):
        start = text.rfind("\n", 0, at) + 1
        if text[at] == "[":
            table, at = _key(text, at + 1 + (text[at + 1] == "["))
            path, value = table, None
        else:
            key, value = _pair(text, at)
            path, at = table + key, value[1]
        at = _after(_REST_OF_LINE, text, at)
        found.append(Statement(path, table, start, value, at))
    return found


def entries(inline_table: str) -> Iterator[Statement]:
    at = 1
    while inline_table[at := _after(_GAP, inline_table, at)] != "}":
        key, value = _pair(inline_table, at)
        yield Statement(key, (), at, value, value[1])
        at = value[1]


def comments(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if token[0][0] == "#"]


def past_comments(text: str, line_start: int) -> int:
    """The end of the comment lines from here on, unless they touch the next statement, which they then introduce."""
    return _after(_CLOSING_COMMENTS, text, line_start)


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    return match.end() if (match := pattern.match(text, at)) else at


def _key(text: str, at: int) -> tuple[Keys, int]:
    written = text[at : (end := _after(_KEY, text, at))]
    if "'" not in written and '"' not in written:
        return tuple(part.strip() for part in written.split(".")), end
    path, nested = [], tomllib.loads(f"{written} = 0")
    while nested:
        [(key, nested)] = nested.items()
        path.append(key)
    return tuple(path), end


def _pair(text: str, at: int) -> tuple[Keys, tuple[int, int]]:
    key, at = _key(text, at)
    start = end = _after(_GAP, text, at + 1)
    depth = 0
    for token in _TOKEN.finditer(text, start):
        first = token[0][0]
        if not depth and first in "#,}\r\n":
            break
        depth += (first in "[{") - (first in "]}")
        end = token.end()
    return key, (start, end)


def key_text(path: Keys) -> str:
    return ".".join(key if _BARE.fullmatch(key) else _quoted(key) for key in path)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def value_text(value: Any, *, one_line: bool = False) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{key_text((key,))} = {value_text(each, one_line=True)}" for key, each in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(value_text(each, one_line=True) for each in value)}]"
    if isinstance(value, str):
        if one_line or "\n" not in value:
            return _quoted(value)
        return '"""\n' + "\n".join(_quoted(line)[1:-1] for line in value.split("\n")) + '"""'
    return value.isoformat() if isinstance(value, date | time) else str(value).lower()


def table_text(path: Keys, values: dict[str, Any]) -> str:
    """A header and its keys. A table of tables, such as a pipeline's nodes, gets a header for each."""
    groups = {
        key: group
        for key, group in values.items()
        if isinstance(group, dict) and group and all(isinstance(each, dict) for each in group.values())
    }
    lines = [f"{key_text((key,))} = {value_text(value)}\n" for key, value in values.items() if key not in groups]
    below = [f"\n{table_text((*path, key, name), each)}" for key in groups for name, each in groups[key].items()]
    return "".join([f"[{key_text(path)}]\n", *lines, *below])
