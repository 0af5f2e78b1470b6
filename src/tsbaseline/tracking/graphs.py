"""The dependency graph as it stood at a time."""

from bisect import bisect_right
from collections.abc import Iterable

from tsbaseline.baselines.arrays import ints
from tsbaseline.baselines.graph import TaskGraph
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.protocol import REMOVED_SEQ, SEQ
from tsbaseline.store.tables import DEPENDENCIES, EDGE_SOURCES

# The last write that a graph includes, and the time of its newest list.
GraphVersion = tuple[int, Instant]
_COLUMNS = ["task", "upstream", "offset", "ts"]


class Graphs:
    """`tasks` are in every graph, whether or not they have an edge."""

    def __init__(self, store: Store, tasks: Iterable[str]) -> None:
        self._store, self._tasks = store, sorted(set(tasks))
        self._change_times: dict[int, list[Instant]] = {}
        self._last: tuple[GraphVersion, TaskGraph] | None = None
        self._first_linked: dict[int, set[str]] = {}
        self.latest_seq = store.last_seq(DEPENDENCIES.name)

    def version(self, seq: int, at: Instant) -> GraphVersion:
        # An instance planned before any edge was known has no graph worth keeping.
        seq = seq or self.latest_seq
        if seq not in self._change_times:
            query = f"SELECT DISTINCT epoch_us(ts) FROM {self._rows(seq)} WHERE ts IS NOT NULL ORDER BY 1"
            self._change_times[seq] = [-NEVER, *(time for (time,) in self._store.db.sql(query).fetchall())]
        times = self._change_times[seq]
        return seq, times[bisect_right(times, at) - 1]

    def get(self, version: GraphVersion) -> TaskGraph:
        if self._last is None or self._last[0] != version:
            seq, at = version
            edges = self._store.frame(
                f"""SELECT task, upstream, "offset" FROM (SELECT *, coalesce(epoch_us(ts), {-NEVER}) AS since
                FROM {self._rows(seq)}) WHERE since <= {at} QUALIFY since = max(since) OVER (PARTITION BY task)"""
            )
            self._last = version, TaskGraph(edges, self._tasks)
        return self._last[1]

    def at(self, instant: Instant) -> TaskGraph:
        return self.get(self.version(self.latest_seq, instant))

    def below_first_edges(self, seq: int, at: Instant) -> set[str]:
        """The tasks at or below one that had no upstream at the write `seq`, and has since been learnt to have some."""
        store = self._store
        if seq == self.latest_seq or not store.last_seq(EDGE_SOURCES.name):
            return set()
        if seq not in self._first_linked:
            new = store.scan(DEPENDENCIES.name, Range(SEQ, seq + 1), columns=_COLUMNS)
            learnt = store.scan(EDGE_SOURCES.name, columns=["task"])
            linked = store.frame(
                f"""SELECT DISTINCT task FROM {new} SEMI JOIN {learnt} USING (task)
                ANTI JOIN (SELECT task FROM {self._rows(seq)} WHERE upstream IS NOT NULL) USING (task)
                WHERE ts IS NULL AND upstream IS NOT NULL"""
            )["task"]
            self._first_linked[seq] = set()
            if len(linked):
                graph = self.at(at)
                below = graph.largest_upstream(ints(graph.names.is_in(linked.implode()))) > 0
                self._first_linked[seq].update(graph.names.filter(below))
        return self._first_linked[seq]

    def _rows(self, seq: int) -> str:
        name, written = DEPENDENCIES.name, Range(SEQ, end=seq + 1)
        replaced = self._store.scan(name, written, Range(REMOVED_SEQ, seq + 1), columns=_COLUMNS, removed=True)
        return f"({self._store.scan(name, written, columns=_COLUMNS)} UNION ALL {replaced})"
