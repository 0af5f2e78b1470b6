"""The task graph as arrays. Tasks are numbered by level, upstreams first, and by name within a level."""

from collections.abc import Iterable, Sequence
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import rustworkx

from tsbaseline.baselines.arrays import Flags, Ints, bounds_of, ints, spread_largest
from tsbaseline.errors import StoreError
from tsbaseline.schedule.durations import Duration


class TaskGraph:
    """`edges` has task, upstream and offset (text, null for none). `tasks` may add tasks without edges.

    An edge that *loops* reaches an earlier run of a task that depends on this one. That run is waited
    for, but its own upstreams are not followed: there would be no end to them.
    """

    def __init__(self, edges: pl.DataFrame, tasks: Iterable[str] = ()) -> None:
        edges = edges.drop_nulls("upstream").unique()
        names = pl.concat([edges["task"], edges["upstream"], pl.Series(list(tasks), dtype=pl.String)]).unique().sort()
        task, upstream = (ints(edges[end].cast(pl.Enum(names)).to_physical()) for end in ("task", "upstream"))
        offset_texts = ["0s", *edges["offset"].drop_nulls().unique().sort()]
        offset = ints(edges["offset"].fill_null("0s").cast(pl.Enum(offset_texts)).to_physical())
        loops = _loops(len(names), task, upstream, offset)
        level = _levels(len(names), task[~loops], upstream[~loops])

        by_level = np.argsort(level, kind="stable")
        number = np.argsort(by_level)
        order = np.lexsort((number[upstream], number[task]))
        self.names: pl.Series = names.gather(by_level)
        self.numbers: dict[str, int] = dict(zip(self.names.to_list(), range(len(names)), strict=True))
        self.level: Ints = level[by_level]
        self.offsets = [Duration.parse(text) for text in offset_texts]
        self.edge_task: Ints = number[task][order]
        self.edge_upstream: Ints = number[upstream][order]
        self.edge_offset: Ints = offset[order]
        self.edge_loops: Flags = loops[order]
        self.edge_bounds = bounds_of(self.edge_task, len(names))

    def __len__(self) -> int:
        return len(self.level)

    def numbers_of(self, names: Iterable[str]) -> Ints:
        return ints([self.numbers[name] for name in names if name in self.numbers])

    def numbers_or_absent(self, names: Iterable[str]) -> Ints:
        """-1 for a task that is not in the graph."""
        return ints([self.numbers.get(name, -1) for name in names])

    def with_upstreams(self, tasks: Ints) -> Flags:
        reached = np.zeros(len(self), dtype=np.int64)
        reached[tasks] = 1
        straight = ~self.edge_loops
        task, upstream = self.edge_task[straight], self.edge_upstream[straight]
        reached = spread_largest(reached, task, upstream, -self.level[task])
        reached[self.edge_upstream[self.edge_loops & (reached[self.edge_task] > 0)]] = 1
        return reached > 0

    def largest_upstream(self, values: Ints, weights: Ints | None = None) -> Ints:
        """For each task, the largest value among itself and its upstreams, each edge adding its weight."""
        sources = np.where(self.edge_loops, self.edge_upstream + len(self), self.edge_upstream)
        doubled = np.concatenate((values, values))
        return spread_largest(doubled, sources, self.edge_task, self.level[self.edge_task], weights)[: len(self)]

    def longest_offset(self) -> int:
        """How far back in business time any chain of edges reaches."""
        if len(self.offsets) == 1:
            return 0
        weights = ints([abs(offset.about) for offset in self.offsets])[self.edge_offset]
        return int(self.largest_upstream(np.zeros(len(self), dtype=np.int64), weights).max())

    def shifted(self, business_times: Ints, edges: Ints, zone: ZoneInfo) -> Ints:
        """Each business time moved by its edge's offset."""
        moved = business_times.copy()
        for number, offset in list(enumerate(self.offsets))[1:]:
            chosen = self.edge_offset[edges] == number
            distinct, which = np.unique(business_times[chosen], return_inverse=True)
            moved[chosen] = ints([offset.after(time, zone) for time in distinct.tolist()])[which]
        return moved


def _digraph(size: int, task: Ints, upstream: Ints) -> "rustworkx.PyDiGraph[int | None, None]":
    graph: rustworkx.PyDiGraph[int | None, None] = rustworkx.PyDiGraph()
    graph.add_nodes_from(range(size))
    graph.extend_from_edge_list(list(zip(upstream.tolist(), task.tolist(), strict=True)))
    return graph


def _group_numbers(size: int, groups: Sequence[Sequence[int]]) -> Ints:
    number = np.empty(size, dtype=np.int64)
    number[[task for group in groups for task in group]] = np.repeat(
        np.arange(len(groups)), [len(group) for group in groups]
    )
    return number


def _loops(size: int, task: Ints, upstream: Ints, offset: Ints) -> Flags:
    if not np.any((offset > 0) & (task != upstream)):
        return np.asarray(offset > 0)
    component = _group_numbers(size, rustworkx.strongly_connected_components(_digraph(size, task, upstream)))
    return np.asarray((offset > 0) & (component[task] == component[upstream]))


def _levels(size: int, task: Ints, upstream: Ints) -> Ints:
    try:
        return _group_numbers(size, rustworkx.topological_generations(_digraph(size, task, upstream)))
    except rustworkx.DAGHasCycle:
        raise StoreError("the stored dependencies hold a cycle within one period; ingest a corrected list") from None
