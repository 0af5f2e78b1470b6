"""Edges that integrations learn. Each source keeps its own lists, and `dependencies` gets their union."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from tsbaseline.config.settings import Settings
from tsbaseline.ingest.frames import counted, shown
from tsbaseline.integrations.cycles import EveryEdge, Pair, edges_on_cycles, edges_to_leave_out
from tsbaseline.integrations.task_rows import read_rows, replace_rows
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Store
from tsbaseline.store.protocol import SEQ
from tsbaseline.store.tables import DEPENDENCIES, EDGE_SOURCES, EDGES_MARK

# The source of what users loaded themselves, and that of the edges from a dataset's writers to its readers.
LOADED = "loaded"
FROM_DATASETS = "datasets"
# Upstreams with their offsets.
Edges = frozenset[tuple[str, str | None]]
# A task's lists by the time from which they hold.
History = dict[Instant, Edges]
_ALWAYS = -NEVER
_NONE: Edges = frozenset()
_MEMO = ("edges",)

log_note: Callable[[str], None] = logging.getLogger(__name__).warning


def update_edges(
    store: Store,
    settings: Settings,
    source: str,
    upstreams: Mapping[str, Collection[str]],
    at: Instant | None,
    note: Callable[[str], None] = log_note,
) -> int:
    """Take a source's whole lists of these tasks' upstreams, as seen at `at`. Returns how many edges changed.

    A source's first list of a task holds for all history, as does any without `at`. One older than its last is ignored.
    """
    # Out of the memo while it changes, so that a failure cannot leave it ahead of the store.
    graph: _Graph | None = store.memo.pop(_MEMO, None)
    if graph is None or graph.seqs != _seqs(store):
        graph = _Graph(store)
    changed = graph.update(store, source, upstreams, at, note)
    graph.seqs, store.memo[_MEMO] = _seqs(store), graph
    store.defer_marks({EDGES_MARK: store.last_seq(DEPENDENCIES.name)})
    return changed


def restore_learnt_edges(store: Store, settings: Settings) -> None:
    """A list that a user loads replaces the stored one, learnt edges and all. This puts those back."""
    update_edges(store, settings, LOADED, {}, None)


def _seqs(store: Store) -> tuple[int, int]:
    return store.last_seq(DEPENDENCIES.name), store.last_seq(EDGE_SOURCES.name)


class _Graph:
    def __init__(self, store: Store) -> None:
        self.seqs = _seqs(store)
        # Per task and source, when the list was last seen and what it was.
        self._said: dict[str, dict[str, tuple[Instant, Edges]]] = defaultdict(dict)
        # The write to `dependencies` that last held a task's union. Later rows are a user's.
        self._written: dict[str, int] = {}
        said = defaultdict(list)
        for ts, source, task, upstream, offset, written in read_rows(store, EDGE_SOURCES):
            said[task, source, ts].append((upstream, offset))
            self._written[task] = written
        for (task, source, ts), edges in said.items():
            self._said[task][source] = _since(ts), _edges(edges)
        learnt = set(self._said)

        stored, loaded = defaultdict(list), set()
        for task, upstream, offset, ts, seq in read_rows(store, DEPENDENCIES, SEQ):
            stored[task, ts].append((upstream, offset))
            if seq > self._written.get(task, 0):
                loaded.add((_since(ts), task))
        self._lists: dict[str, History] = defaultdict(dict)
        for (task, ts), edges in stored.items():
            self._lists[task][_since(ts)] = _edges(edges)
        for since, task in sorted(loaded):
            self._said[task][LOADED] = since, self._lists[task][since]
        self._wanted = {task: self._union(task) for task in self._said}
        # A user's list has replaced the union, a write was cut short, or an edge is left out.
        self._unsettled = {task for task in learnt if self._wanted[task] != self._current(task)}
        self._left_out: set[Pair] = set()
        self._every_edge: EveryEdge | None = None

    def _current(self, task: str) -> Edges:
        lists = self._lists.get(task)
        return lists[max(lists)] if lists else _NONE

    def _union(self, task: str) -> Edges:
        """A user's edge with an offset says which run is meant, so it stands in for a learnt one without."""
        said = self._said[task]
        union = _NONE.union(*(edges for _, edges in said.values()))
        if LOADED not in said:
            return union
        own = said[LOADED][1]
        return union - {(upstream, None) for upstream, offset in own if offset} | own

    def update(
        self,
        store: Store,
        source: str,
        upstreams: Mapping[str, Collection[str]],
        at: Instant | None,
        note: Callable[[str], None],
    ) -> int:
        changed, dated = set(), set()
        for task, names in upstreams.items():
            edges = frozenset((name, None) for name in names if name != task)
            seen, before = self._said[task].get(source, (_ALWAYS, None))
            if at is not None and at < seen:
                continue
            self._said[task][source] = seen if at is None else at, edges
            if edges != before:
                changed.add(task)
                self._wanted[task] = self._union(task)
                # That a dataset had no writer only means that none had been seen.
                if at is not None and (before or (before is not None and source != FROM_DATASETS)):
                    dated.add(task)
        if not changed and not self._unsettled:
            return 0
        asked, self._unsettled = changed | self._unsettled, set()
        may_cycle = self._may_cycle(asked)
        wanted = self._acyclic(asked, note) if may_cycle else {task: self._wanted[task] for task in asked}
        lists = {task: edges for task, edges in wanted.items() if edges != self._current(task)}
        if dated:
            dated |= lists.keys() - asked
        count = sum(len(edges ^ self._current(task)) for task, edges in lists.items())
        histories = {task: self._history(task, edges, at if task in dated else None) for task, edges in lists.items()}
        if may_cycle and self._ever_cyclic(histories):
            # An edge once ran the other way. Only the present graph is known to be sound, so the past is left alone.
            since = max([_since(at), *(max(history) for history in self._lists.values() if history)])
            histories = {task: self._lists[task] | {since: edges} for task, edges in lists.items()}
        self._write(store, changed, histories)
        return count

    def _may_cycle(self, tasks: set[str]) -> bool:
        lists = [(task, self._wanted[task]) for task in tasks]
        if self._every_edge is None:
            self._every_edge = EveryEdge()
            lists = [(task, self._wanted[task].union(*self._lists[task].values())) for task in self._wanted]
        self._every_edge.add([(task, upstream) for task, edges in lists for upstream in _same_period(edges)])
        return self._every_edge.has_cycle_through(tasks)

    def _acyclic(self, tasks: set[str], note: Callable[[str], None]) -> dict[str, Edges]:
        """The lists of these tasks and of those that share a cycle with them, less the edges that are left out."""
        tasks = tasks | {task for task, _ in self._left_out}
        on_cycles = edges_on_cycles(tasks, lambda task: _same_period(self._wanted.get(task, _NONE)))
        noted, self._left_out = self._left_out, edges_to_leave_out(on_cycles, self._rank)
        without = defaultdict(set)
        for task, upstream in self._left_out:
            without[task].add((upstream, None))
        lists = {task: self._wanted[task] - without[task] for task in tasks | {task for task, _ in on_cycles}}
        if news := sorted(self._left_out - noted):
            task, upstream = news[0]
            note(
                f"Left out {counted(len(news), 'edge')} that would close a cycle, such as {shown(task)} on "
                f"{shown(upstream)}. If it means an earlier period, load it with an offset such as -1d."
            )
        return lists

    def _rank(self, edge: Pair) -> int:
        """Users know best, and what a scheduler enforces counts for more than what datasets suggest."""
        task, upstream = edge
        sources = {source for source, (_, edges) in self._said[task].items() if (upstream, None) in edges}
        return 0 if LOADED in sources else 2 if sources == {FROM_DATASETS} else 1

    def _history(self, task: str, edges: Edges, at: Instant | None) -> History:
        """With `edges` from `at` on; without a time, changed alike for all history."""
        history, before = self._lists[task], self._current(task)
        if at is not None:
            return history | {max([at, *history]): edges}
        added, dropped = edges - before, before - edges
        return {since: old - dropped | added for since, old in ({_ALWAYS: _NONE} | history).items()}

    def _ever_cyclic(self, histories: dict[str, History]) -> bool:
        def at_any_time(task: str) -> list[str]:
            return _same_period(_NONE.union(*(histories.get(task) or self._lists.get(task, {})).values()))

        return any(task in histories for task, _ in edges_on_cycles(histories, at_any_time))

    def _write(self, store: Store, changed: set[str], histories: dict[str, History]) -> None:
        new = {
            (task, _ts(since)): edges
            for task, history in histories.items()
            for since, edges in history.items()
            if edges != self._lists[task].get(since)
        }
        tasks = changed | histories.keys()
        if not tasks:
            return
        with store.atomic():
            self._written |= dict.fromkeys(tasks, store.last_seq(DEPENDENCIES.name) + bool(new))
            said = [
                (_ts(seen), source, task, *edge, self._written[task])
                for task in tasks
                for source, (seen, edges) in self._said[task].items()
                for edge in edges or [(None, None)]
            ]
            # Sources first: the union can be made again from them, but without them it would pass for a user's.
            replace_rows(store, EDGE_SOURCES, said, ["task"], [(task,) for task in tasks])
            if new:
                rows = [(task, *edge, ts) for (task, ts), edges in new.items() for edge in edges or [(None, None)]]
                replace_rows(store, DEPENDENCIES, rows, ["task", "ts"], new)
        self._lists |= histories


def _edges(rows: list[tuple[str, str | None]]) -> Edges:
    return frozenset(row for row in rows if row[0] is not None)


def _same_period(edges: Edges) -> list[str]:
    return [upstream for upstream, offset in edges if offset is None]


def _since(ts: Instant | None) -> Instant:
    return _ALWAYS if ts is None else ts


def _ts(since: Instant) -> Instant | None:
    return None if since == _ALWAYS else since
