"""Windows that are found by marking their first and last rows.

The rows are sorted once, and all else is read off them in passing. A window function without PARTITION BY and ORDER BY
keeps the order of its input and streams; with either it would sort again.
"""

from abc import abstractmethod

from tsbaseline.analyses.triggers.cutting import Cutter
from tsbaseline.store.sqltext import identifier, identifiers

SO_FAR = "OVER (ROWS UNBOUNDED PRECEDING)"


class Marker(Cutter):
    """A seed's `_since` and `_skip` say where the open window began."""

    @abstractmethod
    def marked(self, rows: str, heads: str) -> str:
        """`in_order`, with `_begins` and `_ends` true for a window's first and last row so far, and `_inside` for all.

        The last row has `_fires`, the trigger time if it is known, and `_open` if later rows could change the window.
        A beginning may come to nothing.
        """

    def in_order(self, rows: str, heads: str, seed: str = "") -> str:
        """`rows` and a seed for each of `heads`, with the further columns `seed`.

        `_starts` and `_stops` are true for a partition's first and last, and `_leads` for its first but the seed.
        `_n` is a row's place, and `_before` the time of the one before.
        """
        seeded = self.seeded(rows, heads, f"{seed} _wstart AS _since, _skip,")
        names = map(identifier, self.source.partition)
        differs = "".join(f" OR {name} IS DISTINCT FROM lag({name}) OVER ()" for name in names)
        return layered(
            f"FROM {seeded} ORDER BY {self.partition} {self.order}",
            f"row_number() OVER () AS _n, lag({self.time}) OVER () AS _before, _n = 1{differs} AS _starts",
            "lead(_starts, 1, true) OVER () AS _stops, NOT _seed AND (_starts OR lag(_seed) OVER ()) AS _leads",
        )

    def numbered(self, rows: str, heads: str) -> str:
        """The marked rows, each with its window's number `_run`. A first row has `_since` and `_skip` like a seed."""
        return f"""SELECT {identifiers(self.source.columns)}, _seed, _leads, _stops, _n, _begins, _ends, _inside, _open,
                _fires, count(*) FILTER (_begins) {SO_FAR} AS _run, coalesce(_since, {self.time}) AS _since,
                coalesce(_skip, {self.equals_before()}) AS _skip
            FROM {self.marked(rows, heads)}"""

    def equals_before(self) -> str:
        """How many rows of the same time come before this one."""
        return f"_n - {latest(f'if(_starts OR {self.time} > _before, _n, NULL)')}"

    def tails(self, numbered: str) -> str:
        first = f"if(_seed, NULL, if(_leads, {self.time}, lag({self.time}) OVER ())) AS _first"
        ends = layered(f"FROM {numbered} WHERE _leads OR _stops", first)
        return f"SELECT {self.partition} _first, {self.time} AS _last, _n AS _seen FROM {ends} WHERE _stops"

    def windows(self, numbered: str, tails: str, heads: str) -> str:
        firsts = {"_wstart": "_since", "_n0": "_n", "_skipped": "_skip", "_resumes": "_seed"}
        bounds = layered(
            f"FROM {numbered} WHERE _begins OR _ends",
            ", ".join(f"if(_begins, {value}, lag({value}) OVER ()) AS {name}" for name, value in firsts.items()),
        )
        memory = "".join(f"{value} AS {name}, " for name, (_, value) in self.memory.items())
        return f"""SELECT {self.partition} {memory} _run, _wstart, {self.time} AS _wend, _n0, _n AS _n1, _resumes,
            _skipped AS _skip, _open, _fires AS _fires_at FROM {bounds} WHERE _ends"""

    def members(self, numbered: str) -> str:
        return f"(FROM {numbered} WHERE _inside)"


def layered(query: str, *layers: str) -> str:
    """`query` with further columns. Each layer may use those before it in window functions."""
    for columns in layers:
        query = f"SELECT *, {columns} FROM ({query})"
    return f"({query})"


def latest(value: str) -> str:
    """The last `value` so far that is not NULL."""
    return f"last_value({value} IGNORE NULLS) {SO_FAR}"
