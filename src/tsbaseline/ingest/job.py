"""What the loaders of one call share, and the reading of its sources."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import polars as pl

from tsbaseline.config.settings import Settings
from tsbaseline.ingest.columns import ColumnTypes
from tsbaseline.ingest.headers import Layout, folded
from tsbaseline.ingest.options import Options
from tsbaseline.ingest.rejects import Rejects
from tsbaseline.ingest.rows import Rows, Spelling
from tsbaseline.ingest.sources import Source
from tsbaseline.progress import Progress
from tsbaseline.store import Store


@dataclass
class Job:
    store: Store
    settings: Settings
    table: str
    sources: list[Source]
    options: Options
    rejects: Rejects
    progress: Progress
    cleanup: ExitStack
    read: int = 0
    notes: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def passes(self, types: ColumnTypes | None = None) -> Iterator[list[Spelling]]:
        """Go over the sources again while a later row changes how an earlier one had to be read.

        What is known only grows, so there are few passes; a clean file takes one.
        """
        spellings = [Spelling(self.options, source) for source in self.sources]
        while True:
            self.read = 0
            self.notes.clear()
            self.rejects.clear()
            yield spellings
            settled = [spelling.settle() for spelling in spellings]
            if (types is None or types.settle()) and all(settled):
                return

    def batches(self, spelling: Spelling, layout: Layout, *, whole: bool = False) -> Iterator[Rows]:
        source = spelling.source
        frames = source.frames(layout.likeness, self.note, self.progress, whole=whole)
        for frame in frames:
            self.read += frame.height
            yield Rows(frame, layout.match(source.name, frame, self.note), spelling, self.note)

    def read_all(
        self, layout: Layout, convert: Callable[[Rows], pl.DataFrame], types: ColumnTypes | None = None
    ) -> list[tuple[Rows, pl.DataFrame]]:
        """Each source that has rows as one batch, beside what `convert` makes of it."""
        for spellings in self.passes(types):
            read = [(rows, convert(rows)) for one in spellings for rows in self.batches(one, layout, whole=True)]
        return read

    def names_need_dag(self, rows: Rows) -> bool:
        """Airflow's task ids are unique only within a DAG, so two DAGs' `start` tasks would merge."""
        mapped = {folded(name) for name in self.options.mapping.values()}
        return "dag_id" in rows and folded(rows.headers.get("task", "")).endswith("taskid") and "task" not in mapped

    def task_names(self, rows: Rows, column: str) -> pl.Series:
        if not self.names_need_dag(rows):
            return rows.text(column)
        self.note(f"Tasks are named DAG_ID.TASK_ID; --map '{rows.headers['task']}=task' keeps the bare id.")
        return (rows.text("dag_id") + ".").fill_null("") + rows.text(column)
