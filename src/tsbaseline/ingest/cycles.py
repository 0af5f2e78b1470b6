"""Refuse a task that waits for itself within one period, in the graph as it stands at any time."""

import polars as pl

from tsbaseline.errors import InputError
from tsbaseline.ingest.frames import shown
from tsbaseline.schedule.instants import NEVER, to_datetime

_LONGEST_PATH_SHOWN = 40


def refuse_cycles(dependencies: pl.DataFrame) -> None:
    rows = dependencies.with_columns(since=pl.col("ts").cast(pl.Int64).fill_null(-NEVER))
    lists = rows.select("task", "since").unique().sort("task", "since")
    same_task = pl.col("task") == pl.col("task").shift(-1)
    lists = lists.with_columns(until=pl.when(same_task).then(pl.col("since").shift(-1)).otherwise(NEVER))
    edges = rows.filter(pl.col("upstream").is_not_null(), pl.col("offset").is_null()).join(lists, ["task", "since"])
    names = pl.concat([edges["task"], edges["upstream"]]).unique().sort()
    ends = {column: names.search_sorted(edges[column]) for column in ("task", "upstream")}
    if found := _cycle(edges.select("since", "until", **ends), -NEVER):
        since, cycle = found
        path = [shown(name)[1:-1] for name in names.gather([*cycle, cycle[0]])]
        if len(path) > _LONGEST_PATH_SHOWN:
            path[_LONGEST_PATH_SHOWN // 2 : -_LONGEST_PATH_SHOWN // 2] = [f"({len(path) - _LONGEST_PATH_SHOWN:,} more)"]
        when = "" if since == -NEVER else f" from {to_datetime(since).isoformat()}"
        raise InputError(
            f"the dependencies would have a cycle{when}: {' -> '.join(path)} (each waits for the next). "
            "Nothing was loaded. Remove an edge, or give it an offset such as -1d if it means an earlier period."
        )


def _cycle(edges: pl.DataFrame, start: int) -> tuple[int, list[int]] | None:
    """The first time from `start` at which edges that hold together form a cycle, and its tasks.

    Only edges on a cycle of all times taken together can be on one at some time, so halve the times among those.
    """
    import rustworkx

    graph: rustworkx.PyDiGraph[None, None] = rustworkx.PyDiGraph()
    nodes = pl.concat([edges["task"], edges["upstream"]]).unique().sort()
    tasks, upstreams = nodes.search_sorted(edges["task"]), nodes.search_sorted(edges["upstream"])
    graph.extend_from_edge_list(list(zip(tasks.to_list(), upstreams.to_list(), strict=True)))
    if rustworkx.is_directed_acyclic_graph(graph):
        return None
    groups = pl.DataFrame({"node": rustworkx.strongly_connected_components(graph)}).with_row_index("group")
    group = groups.explode("node").sort("node")["group"]
    edges = edges.filter(group.gather(tasks) == group.gather(upstreams))
    times = edges["since"].clip(start).unique().sort()
    if times.len() == 1:
        return times[0], _walk(edges)
    middle = times[times.len() // 2]
    earlier, later = edges.filter(pl.col("since") < middle), edges.filter(pl.col("until") > middle)
    return _cycle(earlier, start) or _cycle(later, middle)


def _walk(edges: pl.DataFrame) -> list[int]:
    """Every task here has an upstream here, so following them comes round."""
    upstream = dict(edges.select("task", "upstream").sort("upstream", descending=True).iter_rows())
    steps: dict[int, int] = {}
    task = min(upstream)
    while task not in steps:
        steps[task] = len(steps)
        task = upstream[task]
    return list(steps)[steps[task] :]
