"""Change a flow's edges. Lines that a change does not concern stay as they were written."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice, pairwise, product

from tsbaseline.config.flow import MOST_CHARACTERS, MOST_EDGES, groups_in
from tsbaseline.errors import InputError

# A text, which may have several lines, or a list of them.
Flow = str | list[str]
Edge = tuple[str, str]
_Chain = list[list[str]]


def _lines(flow: Flow) -> list[str]:
    texts = [flow] if isinstance(flow, str) else flow
    if sum(map(len, texts)) > MOST_CHARACTERS:
        raise InputError(f"the flow is longer than the limit of {MOST_CHARACTERS:,} characters")
    return [line for text in texts for line in text.splitlines() if line.strip()]


def edges_of(flow: Flow, nodes: Collection[str]) -> list[Edge]:
    """Those between known nodes, however wrong the rest is."""
    edges: dict[Edge, None] = {}
    for line in _lines(flow):
        groups = [[word for word in group if word in nodes] for group in groups_in(line)]
        for givers, takers in pairwise(groups):
            edges |= dict.fromkeys(islice(((giver, taker) for giver in givers for taker in takers), MOST_EDGES + 1))
            if len(edges) > MOST_EDGES:
                raise InputError(f"the flow has more than the limit of {MOST_EDGES:,} edges")
    return list(edges)


def connected(flow: Flow, giver: str, taker: str) -> Flow:
    """The edge joins a line if that adds no other edge, and otherwise gets its own."""
    if (giver, taker) in edges_of(flow, (giver, taker)):
        return flow
    for extended, line in product((_widened, _lengthened), _lines(flow)):
        if longer := extended(line, giver, taker):
            return _with_lines(flow, {line: [longer]}.get)
    added = f"{giver} -> {taker}"
    if isinstance(flow, str) and "\n" in flow:
        last = _lines(flow)[-1:] or [""]
        body = flow.rstrip()
        return f"{body}\n{_indent(last[0])}{added}{flow[len(body) :]}"
    return [*([flow] if isinstance(flow, str) else flow), added] if flow else [added]


def _lengthened(line: str, giver: str, taker: str) -> str | None:
    groups = groups_in(line)
    if groups[-1] == [giver]:
        return f"{line.rstrip()} -> {taker}"
    if groups[0] == [taker]:
        return f"{_indent(line)}{giver} -> {line.lstrip()}"
    return None


def _widened(line: str, giver: str, taker: str) -> str | None:
    groups = groups_in(line)
    if groups[-2:-1] == [[giver]]:
        return f"{line.rstrip()} | {taker}"
    if groups[1:2] == [[taker]]:
        first, _, rest = line.partition("->")
        return f"{first.rstrip()} | {giver} ->{rest}"
    return None


def disconnected(flow: Flow, giver: str, taker: str) -> Flow:
    def hops(chain: _Chain) -> Iterator[_Chain]:
        for givers, takers in pairwise(chain):
            if giver in givers and taker in takers:
                yield [[giver], [each for each in takers if each != taker]]
                yield [[each for each in givers if each != giver], takers]
            else:
                yield [givers, takers]

    def cut(line: str) -> list[str] | None:
        return _written(line, hops(groups_in(line))) if (giver, taker) in edges_of(line, (giver, taker)) else None

    return _with_lines(flow, cut)


def without(flow: Flow, node: str) -> Flow:
    def cut(line: str) -> list[str] | None:
        groups = groups_in(line)
        rest = [[each for each in group if each != node] for group in groups]
        return None if rest == groups else _written(line, map(list, pairwise(rest)))

    return _with_lines(flow, cut)


def renamed(flow: Flow, node: str, name: str) -> Flow:
    def swap(line: str) -> list[str]:
        parts = re.split(r"(->|\|)", line)
        return ["".join(part.replace(node, name) if part.strip() == node else part for part in parts)]

    return _with_lines(flow, swap)


def _written(line: str, hops: Iterator[_Chain]) -> list[str]:
    """Hops that meet in the same group share a line."""
    chains: list[_Chain] = []
    for givers, takers in filter(all, hops):
        if chains and chains[-1][-1] == givers:
            chains[-1].append(takers)
        else:
            chains.append([givers, takers])
    return [_indent(line) + " -> ".join(map(" | ".join, chain)) for chain in chains]


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _with_lines(flow: Flow, instead: Callable[[str], list[str] | None]) -> Flow:
    """`instead` gives the lines that take a line's place, or None to keep it."""

    def lines_for(line: str) -> list[str]:
        return [line] if (found := instead(line)) is None else found

    def texts_for(text: str) -> list[str]:
        lines = [new for line in text.split("\n") for new in lines_for(line)]
        return ["\n".join(lines)] if "\n" in text else lines

    texts = [new for text in ([flow] if isinstance(flow, str) else flow) for new in texts_for(text)]
    return texts[0] if isinstance(flow, str) and len(texts) == 1 else texts
