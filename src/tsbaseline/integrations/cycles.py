"""Which edges to leave out of a graph so that no task waits for itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from heapq import heappop, heappush
from itertools import groupby

import rustworkx

# A task and its upstream.
Pair = tuple[str, str]
# Both bound the work on a tangle of many thousands of tasks.
_LOOK_AHEAD, _MOST_SECOND_LOOKS = 200, 500


class EveryEdge:
    """All edges that have ever been seen. What is on no cycle here needs no closer look, and this is quick to tell."""

    def __init__(self) -> None:
        self._graph: rustworkx.PyDiGraph[str, None] = rustworkx.PyDiGraph(multigraph=False)
        self._number: dict[str, int] = {}

    def add(self, edges: list[Pair]) -> None:
        number = self._number
        new = [name for name in {name for edge in edges for name in edge} if name not in number]
        number.update(zip(new, self._graph.add_nodes_from(new), strict=True))
        self._graph.add_edges_from_no_data([(number[task], number[upstream]) for task, upstream in edges])

    def has_cycle_through(self, tasks: Iterable[str]) -> bool:
        if rustworkx.is_directed_acyclic_graph(self._graph):
            return False
        nodes = {self._number.get(task) for task in tasks}
        groups = rustworkx.strongly_connected_components(self._graph)
        return any(len(group) > 1 and not nodes.isdisjoint(group) for group in groups)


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
    """Few edges, of the last rank that will do. The choice goes by shape and name, never by the order of arrival."""
    kept: list[Pair] = []
    left_out: set[Pair] = set()
    for _, ranked in groupby(sorted((rank(edge), edge) for edge in edges), key=lambda each: each[0]):
        group = [edge for _, edge in ranked]
        doubtful = _on_cycles(kept + group)
        suspects = _against_the_flow(doubtful, set(kept))
        graph, number = _graph([edge for edge in doubtful if edge not in suspects], doubtful)
        for task, upstream in sorted(suspects)[:_MOST_SECOND_LOOKS]:
            if not rustworkx.has_path(graph, number[upstream], number[task]):
                graph.add_edge(number[task], number[upstream], None)
                suspects.remove((task, upstream))
        kept += [edge for edge in group if edge not in suspects]
        left_out |= suspects
    return left_out


def _against_the_flow(edges: list[Pair], fixed: set[Pair]) -> set[Pair]:
    """Run the tasks in order. When all wait, start the one that frees the most, and give up what it waits for."""
    upstreams, downstreams = defaultdict(list), defaultdict(list)
    for task, upstream in edges:
        upstreams[task].append(upstream)
        downstreams[upstream].append(task)

    def freed_by(start: str, ended: Counter[str], started: set[str], most: int) -> list[str]:
        freed = [start]
        started.add(start)
        for task in freed:
            for below in downstreams[task]:
                ended[below] += 1
                if ended[below] == len(upstreams[below]) and below not in started:
                    started.add(below)
                    freed.append(below)
            if len(freed) > most:
                break
        return freed

    gain = {task: min(len(freed_by(task, Counter(), set(), _LOOK_AHEAD)), _LOOK_AHEAD) for task in upstreams}
    cost = {task: (len(names) / gain[task], task) for task, names in upstreams.items()}
    held = Counter(task for task, upstream in edges if (task, upstream) in fixed)
    queue = sorted(cost[task] for task in upstreams if not held[task])
    ended, started, given_up = Counter[str](), set[str](), set[Pair]()
    while queue:
        if (start := heappop(queue)[1]) in started:
            continue
        given_up.update((start, upstream) for upstream in upstreams[start] if upstream not in started)
        for task in freed_by(start, ended, started, len(cost)):
            for below in (below for below in downstreams[task] if (below, task) in fixed):
                held[below] -= 1
                if not held[below]:
                    heappush(queue, cost[below])
    return given_up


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
