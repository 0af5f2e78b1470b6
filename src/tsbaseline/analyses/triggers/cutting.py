"""What a kind of trigger says when the rows themselves decide where windows begin and end.

The rows are sorted once, and all else is read off them in passing. A window function without PARTITION BY and ORDER BY
keeps the order of its input and streams; with either it would sort again.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from tsbaseline.analyses.relations import leading
from tsbaseline.analyses.source import Source
from tsbaseline.schedule.durations import Duration
from tsbaseline.store.sqltext import identifier, identifiers

SO_FAR = "OVER (ROWS UNBOUNDED PRECEDING)"


class Cutter(ABC):
    """Cuts a stretch of rows into windows. It can go on where an earlier stretch ended, without that one's rows.

    They are stood in for by a seed: one row at the time of the last of them, for which `_seed` is true. Its `_since`
    and `_skip` say where the open window began.
    """

    # Columns, with types, that an open window needs besides those of every checkpoint, and the SQL for each.
    memory: Mapping[str, tuple[str, str]] = {}
    # Whether an open window has a trigger time, at which the clock closes it.
    closes_by_clock = False
    # A window that is shorter gives no result.
    true_for = Duration()

    def __init__(self, source: Source, ties: Sequence[str] = ()) -> None:
        """`ties` are the columns that order rows of equal time."""
        self.source = source.reading(ties)
        self.time = identifier(source.time)
        self.partition = leading(source.partition)
        self.order = identifiers([source.time, *ties])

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
        seeded = f"""SELECT *, false AS _seed FROM {rows} UNION ALL BY NAME
            SELECT {self.partition} _last AS {self.time}, {seed} _wstart AS _since, _skip, true AS _seed FROM {heads}"""
        names = map(identifier, self.source.partition)
        differs = "".join(f" OR {name} IS DISTINCT FROM lag({name}) OVER ()" for name in names)
        return layered(
            f"FROM ({seeded}) ORDER BY {self.partition} {self.order}",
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
        """Each partition's `_first` time but the seed's, its `_last` time, and its last place `_seen`."""
        first = f"if(_seed, NULL, if(_leads, {self.time}, lag({self.time}) OVER ())) AS _first"
        ends = layered(f"FROM {numbered} WHERE _leads OR _stops", first)
        return f"SELECT {self.partition} _first, {self.time} AS _last, _n AS _seen FROM {ends} WHERE _stops"

    def windows(self, numbered: str, tails: str, heads: str) -> str:
        """`_n0` and `_n1` are the places of a window's first and last row. It `_resumes` if it has earlier rows."""
        firsts = {"_wstart": "_since", "_n0": "_n", "_skipped": "_skip", "_resumes": "_seed"}
        bounds = layered(
            f"FROM {numbered} WHERE _begins OR _ends",
            ", ".join(f"if(_begins, {value}, lag({value}) OVER ()) AS {name}" for name, value in firsts.items()),
        )
        memory = "".join(f"{value} AS {name}, " for name, (_, value) in self.memory.items())
        return f"""SELECT {self.partition} {memory} _run, _wstart, {self.time} AS _wend, _n0, _n AS _n1, _resumes,
            _skipped AS _skip, _open, _fires AS _fires_at FROM {bounds} WHERE _ends"""

    def members(self, numbered: str) -> str:
        """The rows, once for each window `_run`. The last has `_fires`, and `_open` is true for it if it is open."""
        return f"(FROM {numbered} WHERE _inside)"

    def counts(self) -> str:
        """A condition on `_wstart` and `_wend`."""
        return f"_wend >= {later('_wstart', self.true_for)}" if self.true_for else "true"


def layered(query: str, *layers: str) -> str:
    """`query` with further columns. Each layer may use those before it in window functions."""
    for columns in layers:
        query = f"SELECT *, {columns} FROM ({query})"
    return f"({query})"


def latest(value: str) -> str:
    """The last `value` so far that is not NULL."""
    return f"last_value({value} IGNORE NULLS) {SO_FAR}"


def by_content(source: Source) -> list[str]:
    """Columns that put rows of equal time in an order that does not depend on how they arrived."""
    table = source.table
    names = [*table.identity] if table.key is not None else []
    if table.key is None or source.definition.options.merge_shards:
        names += source.columns
    return [name for name in dict.fromkeys(names) if name != source.time and name not in source.partition]


def later(time: str, duration: Duration) -> str:
    """The SQL for `duration` after `time`. Adding an interval goes through the calendar, which is slow."""
    if duration.follows_calendar:
        time = f"({time} + INTERVAL '{duration.months} months {duration.days} days')"
    return f"make_timestamptz(epoch_us({time}) + {duration.micros})" if duration.micros else time
