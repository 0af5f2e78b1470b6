"""Which edges to leave out of a graph so that no task waits for itself."""

from collections.abc import Callable, Collection, Iterable
from itertools import groupby

import rustworkx

# A task and its upstream.
Pair = tuple[str, str]


def edges_on_cycles(tasks: Collection[str], upstreams_of: Callable[[str], Iterable[str]]) -> list[Pair]:
    """If a cycle may pass through one of `tasks`: the edges of all cycles at or above them."""
    lists: dict[str, Iterable[str]] = {}
    frontier, comes_back = set(tasks), False
    while frontier:
        level = {task: upstreams_of(task) for task in frontier}
        lists |= level
        above = set[str]().union(*level.values())
        comes_back = comes_back or any(task in tasks for task in above)
        frontier = {task for task in above if task not in lists}
    return _on_cycles([(task, each) for task, names in lists.items() for each in names]) if comes_back else []


def edges_to_leave_out(edges: Iterable[Pair], rank: Callable[[Pair], int]) -> set[Pair]:
    """Those that close a cycle when edges are taken by rank and then by name, so never by their order of arrival."""
    kept: list[Pair] = []
    left_out: set[Pair] = set()
    for _, ranked in groupby(sorted(edges, key=lambda edge: (rank(edge), edge[::-1])), key=rank):
        group = list(ranked)
        doubtful = set(_on_cycles(kept + group))
        graph, number = _graph([edge for edge in kept if edge in doubtful], doubtful)
        for task, upstream in (edge for edge in group if edge in doubtful):
            if rustworkx.has_path(graph, number[upstream], number[task]):
                left_out.add((task, upstream))
            else:
                graph.add_edge(number[task], number[upstream], None)
        kept += [edge for edge in group if edge not in left_out]
    return left_out


def _on_cycles(edges: list[Pair]) -> list[Pair]:
    graph, number = _graph(edges, edges)
    groups = (group for group in rustworkx.strongly_connected_components(graph) if len(group) > 1)
    group_of = {node: index for index, group in enumerate(groups) for node in group}
    if not group_of:
        return []
    return [edge for edge in edges if group_of.get(number[edge[0]], -1) == group_of.get(number[edge[1]])]


def _graph(edges: list[Pair], ends: Iterable[Pair]) -> "tuple[rustworkx.PyDiGraph[int, None], dict[str, int]]":
    number = {name: index for index, name in enumerate({name for edge in ends for name in edge})}
    graph: rustworkx.PyDiGraph[int, None] = rustworkx.PyDiGraph()
    graph.add_nodes_from(range(len(number)))
    graph.add_edges_from_no_data([(number[task], number[upstream]) for task, upstream in edges])
    return graph, number
