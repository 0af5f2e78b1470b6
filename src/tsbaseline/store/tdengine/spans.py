"""The times that each recent write touched. The server finds rows quickly by time, and slowly by anything else."""

from tsbaseline.store.protocol import Range
from tsbaseline.store.tdengine.dialect import END_OF_TIME

# Each is [first write, last write, first time, last time], oldest first and without gaps.
Spans = list[list[int]]
_MOST = 24


def extended(spans: Spans, seq: int, first: int, last: int) -> Spans:
    spans = [*spans, [seq, seq, first, last]] if spans and spans[-1][1] == seq - 1 else [[seq, seq, first, last]]
    if len(spans) > _MOST:
        # Merging the pair with the fewest writes for its age keeps the recent ones apart.
        at = min(range(len(spans) - 1), key=lambda n: (spans[n + 1][1] - spans[n][0] + 1) / (seq - spans[n][0]))
        older, newer = spans[at : at + 2]
        spans[at : at + 2] = [[older[0], newer[1], min(older[2], newer[2]), max(older[3], newer[3])]]
    return spans


def touched_since(spans: Spans, seq: int, column: str) -> list[Range]:
    """A range that holds every row written or removed by the write `seq` or a later one, if one is known."""
    later = [span for span in spans if span[1] >= seq]
    if not later or later[0][0] > seq or max(span[3] for span in later) >= END_OF_TIME:
        return []
    return [Range(column, min(span[2] for span in later), max(span[3] for span in later) + 1)]
