"""Where to draw the nodes of a directed graph: in layers, from left to right."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from tsbaseline.errors import InputError
from tsbaseline.server.auth import may_read
from tsbaseline.server.parameters import json_routes

MOST_NODES, MOST_EDGES = 500, 5000
# The work grows with the layers that edges cross, so past this many the longest edges have no say in the order.
_MOST_CROSSED = 5000
_SPACING = 100

router = json_routes("Drawing", may_read)


class Graph(BaseModel):
    model_config = ConfigDict(extra="forbid")

    nodes: list[str] = Field(max_length=MOST_NODES)
    edges: list[tuple[str, str]] = Field(default=[], max_length=MOST_EDGES, description="From, to. Cycles are allowed")


class Position(BaseModel):
    id: str
    x: int = Field(description="The layer, from 0")
    y: float = Field(description="From 0; the nodes of a layer are at least 1 apart")


class Layout(BaseModel):
    nodes: list[Position] = Field(description="In the order given")
    width: int = Field(description="In layers")
    height: float


def layout(nodes: Sequence[str], edges: Iterable[tuple[str, str]]) -> Layout:
    """Unconnected parts lie below each other. The same graph always gets the same positions."""
    from fast_sugiyama import from_edges

    numbers = {name: number for number, name in enumerate(dict.fromkeys(nodes))}
    try:
        links = sorted({(numbers[source], numbers[target]) for source, target in edges if source != target})
    except KeyError as error:
        raise InputError(f"an edge names {error.args[0]!r}, which is not among the nodes") from None
    links = _guiding(len(numbers), links)
    parts = from_edges(links, vertex_spacing=_SPACING, dummy_vertices=False, transpose=False) if links else []
    places: dict[int, tuple[int, float]] = {}
    top = 0.0
    for positions, *_ in sorted(parts, key=lambda part: min(node for node, _ in part[0])):
        first, least = max(down for _, (_, down) in positions), min(across for _, (across, _) in positions)
        below: dict[int, float] = {}
        for node, (across, down) in sorted(positions, key=lambda each: each[1]):
            x = round((first - down) / _SPACING)
            y = max(top + round((across - least) / _SPACING * 4) / 4, below.get(x, top))
            places[int(node)], below[x] = (x, y), y + 1
        top = max(below.values())
    for node in sorted(set(numbers.values()) - places.keys()):
        places[node], top = (0, top), top + 1
    placed = [Position(id=name, x=places[number][0], y=places[number][1]) for name, number in numbers.items()]
    return Layout(nodes=placed, width=max((each.x + 1 for each in placed), default=0), height=top)


def _guiding(size: int, links: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The edges that decide the positions: none that closes a cycle, and the shortest first."""
    import rustworkx

    graph: rustworkx.PyDiGraph[int, None] = rustworkx.PyDiGraph(check_cycle=True)
    graph.add_nodes_from(range(size))
    for link in links:
        with suppress(rustworkx.DAGWouldCycle):
            graph.add_edge(*link, None)
    layer = {node: depth for depth, nodes in enumerate(rustworkx.topological_generations(graph)) for node in nodes}
    spans = sorted((layer[target] - layer[source] - 1, source, target) for source, target in graph.edge_list())
    crossed = accumulate(span for span, _, _ in spans)
    return [each[1:] for each, total in zip(spans, crossed, strict=True) if total <= _MOST_CROSSED]


@router.post("/layout")
async def lay_out_graph(request: Request, graph: Graph) -> Layout:
    """Positions in layers and rows; multiply them by the size of a node and its gap. Nothing is stored."""
    async with request.app.state.reading_slots.one():
        return await run_in_threadpool(layout, graph.nodes, graph.edges)
