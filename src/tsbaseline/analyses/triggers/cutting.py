"""What a kind of trigger says when the rows themselves decide where windows begin and end."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from tsbaseline.analyses.relations import leading, matching
from tsbaseline.analyses.source import Source
from tsbaseline.schedule.durations import Duration
from tsbaseline.store.sqltext import identifier, identifiers


class Cutter(ABC):
    """Cuts a stretch of rows into windows. It can go on where an earlier stretch ended, without that one's rows.

    They are stood in for by a seed: one row at the time of the last of them, for which `_seed` is true.
    """

    # Columns, with types, that an open window needs besides those of every checkpoint.
    memory: Mapping[str, str] = {}
    # Whether an open window has a trigger time, at which the clock closes it.
    closes_by_clock = False

    def __init__(self, source: Source, ties: Sequence[str] = ()) -> None:
        """`ties` are the columns that order rows of equal time."""
        self.source = source.reading(ties)
        self.time = identifier(source.time)
        self.partition = leading(source.partition)
        self.order = identifiers([source.time, *ties])
        grouping = f"PARTITION BY {identifiers(source.partition)}" if source.partition else ""
        self.in_order = f"{grouping} ORDER BY {self.order}"

    @abstractmethod
    def numbered(self, rows: str, heads: str) -> str:
        """`rows` and the seeds of the checkpoints `heads`, each with its place `_n` in its partition."""

    @abstractmethod
    def windows(self, numbered: str, tails: str, heads: str) -> str:
        """All windows, given each partition's last time `_last` and last place `_seen` in `tails`.

        Each has the partition, its number `_run`, `_wstart`, `_wend`, the places `_n0` and `_n1` of its first and
        last row, `_fires_at`, `_open` if later rows could change it, `_counts` unless it is too short, the
        `memory`, and the checkpoint's `_skip` if it began before these rows.
        """

    def members(self, numbered: str, windows: str) -> str:
        """The rows, each with the `_run` of its window."""
        return numbered

    def _seeded(self, rows: str, heads: str, values: str = "") -> str:
        """With a seed for each open window. `values` are further columns of it, ending in a comma."""
        return f"""(SELECT *, false AS _seed FROM {rows} UNION ALL BY NAME
            SELECT {self.partition} _last AS {self.time}, {values} true AS _seed FROM {heads} WHERE _open)"""

    def _resumed(self, runs: str, heads: str, least: Duration) -> str:
        """Windows from `runs`, of which those with `_resumes` begin where their partition's open window did."""
        return f"""SELECT *, _wend >= {later("_wstart", least)} AS _counts FROM (
            SELECT run.* REPLACE (if(_resumes, head._wstart, run._wstart) AS _wstart), if(_resumes, _skip, NULL) AS _skip
            FROM ({runs}) run LEFT JOIN (FROM {heads} WHERE _open) head
            ON {matching(self.source.partition, "run", "head")})"""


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
