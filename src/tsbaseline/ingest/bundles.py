"""Read many posts at the cost of a few, and each as if it had come alone.

Small posts of one shape are read as one frame. That stands only if no row was read by what another shows.
"""

from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np
import polars as pl

from tsbaseline.config.settings import Settings
from tsbaseline.errors import StoreError
from tsbaseline.ingest.columns import ColumnTypes
from tsbaseline.ingest.dependencies import read_dependencies
from tsbaseline.ingest.job import Job
from tsbaseline.ingest.posts import NAME, Post, source_of
from tsbaseline.ingest.rejects import NAMED, Rejects, bad_cells, described, refusal
from tsbaseline.ingest.rows import Rows
from tsbaseline.ingest.runs import read_runs
from tsbaseline.ingest.series import read_series
from tsbaseline.progress import no_progress
from tsbaseline.store import Store
from tsbaseline.store.tables import DEPENDENCIES, TASK_RUNS

# A row's post, by its place in the group, and the row's number in its bundle.
POST, NUMBER = "_post", "_number"
ADVICE = "Nothing was loaded."


@dataclass
class Bundle:
    """The posts at `places` of a group. Each has `starts` rows before it."""

    places: list[int]
    starts: list[int]
    rows: Rows
    values: pl.DataFrame
    types: ColumnTypes

    def refusals(self) -> dict[int, Exception]:
        """What is wrong with each post that has bad rows, by its place."""
        faults = self.rows.faults()
        if faults is None:
            return {}
        cells, done, errors = bad_cells(self.rows), 0, dict[int, Exception]()
        for index, bad in groupby(faults["row"], lambda number: bisect_left(self.starts, number) - 1):
            count = sum(1 for _ in bad)
            messages = described(NAME, faults.slice(done, min(count, NAMED)), cells.slice(done), self.starts[index])
            errors[self.places[index]] = refusal(messages, count, ADVICE)
            done += count
        return errors


def read_group(store: Store, settings: Settings, table: str, posts: Sequence[Post]) -> Iterator[Bundle]:
    """A post that cannot be read at all gets its `error`."""
    by_shape: dict[Hashable, list[int]] = {}
    for place, post in enumerate(posts):
        by_shape.setdefault(post.shape or place, []).append(place)
    waiting = list(by_shape.values())
    while waiting:
        places = waiting.pop()
        try:
            bundle = _read(store, settings, table, [posts[place] for place in places], places)
            if len(places) == 1 or bundle is None or bundle.rows.spelling.is_row_by_row:
                yield from [bundle] if bundle else []
                continue
        except StoreError:
            raise
        except Exception as error:
            if len(places) == 1:
                posts[places[0]].error = error
                continue
        waiting += [places[: len(places) // 2], places[len(places) // 2 :]]


def _read(store: Store, settings: Settings, table: str, posts: list[Post], places: list[int]) -> Bundle | None:
    # Bad rows stay with their `Rows`, and are never written to a file.
    unused = Rejects(False, Path())
    job = Job(store, settings, table, [source_of(posts)], posts[0].options, unused, no_progress, ExitStack())
    if table == DEPENDENCIES.name:
        read, types = read_dependencies(job), ColumnTypes(store, table, ())
    else:
        read, types = (read_runs if table == TASK_RUNS.name else read_series)(job)
    if not read:
        return None
    rows, values = read[0]
    starts = list(accumulate((len(post.rows) for post in posts[:-1]), initial=0))
    place = pl.Series(np.array(places)[np.searchsorted(starts, rows.numbers.to_numpy()) - 1])
    for post in posts:
        post.notes = list(job.notes)
    return Bundle(places, starts, rows, values.hstack([place.alias(POST), rows.numbers.alias(NUMBER)]), types)
