"""What a kind of trigger says when the rows themselves decide where windows begin and end."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from tsbaseline.analyses.relations import leading
from tsbaseline.analyses.source import Source
from tsbaseline.schedule.durations import Duration
from tsbaseline.store.sqltext import identifier, identifiers


class Cutter(ABC):
    """Cuts a stretch of rows into windows. It can go on where an earlier stretch ended, without that one's rows.

    They are stood in for by a seed: one row at the time of the last of them, for which `_seed` is true.
    """

    # Columns, with types, that an open window needs besides those of every checkpoint, and the SQL for each.
    memory: Mapping[str, tuple[str, str]] = {}
    # Whether an open window has a trigger time, at which the clock closes it.
    closes_by_clock = False
    # Whether an open window can have results, now or once it closes, that end at its latest row.
    ends_as_it_is = True
    # A window that is shorter gives no result.
    true_for = Duration()

    def __init__(self, source: Source, ties: Sequence[str] = ()) -> None:
        """`ties` are the columns that order rows of equal time."""
        self.source = source.reading(ties)
        self.time = identifier(source.time)
        self.partition = leading(source.partition)
        self.order = identifiers([source.time, *ties])

    @abstractmethod
    def numbered(self, rows: str, heads: str) -> str:
        """`rows` and the seeds of the checkpoints `heads`, in the form that the other methods read."""

    @abstractmethod
    def tails(self, numbered: str) -> str:
        """Each partition's `_first` time but the seed's, its `_last` time, and its last place `_seen`."""

    @abstractmethod
    def windows(self, numbered: str, tails: str, heads: str) -> str:
        """Each has the partition, its number `_run`, `_wstart`, `_wend`, `_fires_at` if known, and the `memory`.

        `_n0` and `_n1` are the places of its first and last row. It `_resumes` if it has rows before these, and it
        is `_open` if later rows could change it. `_skip` is as in a checkpoint.
        """

    def edges(self, numbered: str, tails: str, heads: str) -> str | None:
        """The windows that resume or are open, if those cost less to find than all. Only they then need `_skip`."""
        return None

    @abstractmethod
    def members(self, numbered: str) -> str:
        """The rows, once for each window `_run`. The last has `_fires`, and `_open` is true for it if it is open."""

    def seeded(self, rows: str, heads: str, seed: str) -> str:
        """`seed` are further columns, ending in a comma."""
        return f"""(SELECT *, false AS _seed FROM {rows} UNION ALL BY NAME
            SELECT {self.partition} _last AS {self.time}, {seed} true AS _seed FROM {heads})"""

    def counts(self) -> str:
        """A condition on `_wstart` and `_wend`."""
        return f"_wend >= {later('_wstart', self.true_for)}" if self.true_for else "true"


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
