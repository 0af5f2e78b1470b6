"""Checked rows that wait to be stored: in memory while they are few, then in temporary files."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from tsbaseline.errors import StoreError
from tsbaseline.ingest.times import span_of
from tsbaseline.store import Range

IN_MEMORY_BYTES = 200 << 20
SLICE_ROWS = 1_000_000
_SAMPLES_A_SLICE = 100

Batch = tuple[Range, pl.DataFrame | Path]


class Spool:
    """The batches of each source, by its number."""

    def __init__(self, time: str, cleanup: ExitStack) -> None:
        self._time = time
        self._cleanup = cleanup
        self._batches: dict[int, list[Batch]] = {}
        self._samples: dict[int, list[pl.Series]] = {}
        self._bytes = 0

    @cached_property
    def _folder(self) -> Path:
        return Path(self._cleanup.enter_context(TemporaryDirectory(prefix="tsbaseline-")))

    @property
    def sources(self) -> list[int]:
        return list(self._batches)

    def add(self, source: int, rows: pl.DataFrame) -> None:
        if rows.is_empty():
            return
        batches = self._batches.setdefault(source, [])
        kept: pl.DataFrame | Path = rows
        self._bytes += int(rows.estimated_size())
        if self._bytes > IN_MEMORY_BYTES:
            try:
                kept = self._folder / f"{source}-{len(batches)}.arrow"
                rows.write_ipc(kept, compression="lz4")
            except OSError as error:
                raise StoreError(f"cannot keep rows in the temporary folder: {error}; TMPDIR moves it") from None
        batches.append((span_of(rows, self._time), kept))
        sample = rows[self._time].gather_every(max(1, SLICE_ROWS // _SAMPLES_A_SLICE)).cast(pl.Int64)
        self._samples.setdefault(source, []).append(sample)

    def span(self, source: int) -> Range:
        spans = [span for span, _ in self._batches[source]]
        return Range(self._time, min(span.start or 0 for span in spans), max(span.end or 0 for span in spans))

    def batches(self, source: int) -> Iterator[pl.DataFrame]:
        """In the source's order, joined up to about `SLICE_ROWS` rows."""
        waiting: list[pl.DataFrame] = []
        for _, kept in self._batches[source]:
            waiting.append(_loaded(kept))
            if sum(map(len, waiting)) >= SLICE_ROWS:
                yield pl.concat(waiting, how="diagonal_relaxed")
                waiting = []
        if waiting:
            yield pl.concat(waiting, how="diagonal_relaxed")

    def slices(self, source: int) -> Iterator[pl.DataFrame]:
        """By time, about `SLICE_ROWS` rows each. All rows of one time are in one slice, in the source's order."""
        whole = self.span(source)
        cuts = pl.concat(self._samples[source]).sort().gather_every(_SAMPLES_A_SLICE, _SAMPLES_A_SLICE)
        for start, end in pairwise(sorted({whole.start or 0, *cuts, whole.end or 0})):
            within = pl.col(self._time).cast(pl.Int64).is_between(start, end, closed="left")
            parts = [
                _loaded(kept).filter(within)
                for span, kept in self._batches[source]
                if (span.start or 0) < end and start < (span.end or 0)
            ]
            yield pl.concat(parts, how="diagonal_relaxed")


def _loaded(kept: pl.DataFrame | Path) -> pl.DataFrame:
    return pl.read_ipc(kept.read_bytes()) if isinstance(kept, Path) else kept
