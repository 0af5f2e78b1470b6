"""The verbs that take rows into the store and out of it."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsbaseline.project.results import File
from tsbaseline.project.routing import Verbs, served

if TYPE_CHECKING:
    import polars as pl

    from tsbaseline.ingest import IngestResult
    from tsbaseline.store.copying import CopyResult


def _with_uploads(args: tuple[Any, ...], cleanup: ExitStack) -> tuple[Any, ...]:
    from tsbaseline.project.uploads import portable

    sources, into = args
    return portable(sources, into, cleanup), into


class DataVerbs(Verbs):
    def ingest(
        self, *sources: Any, into: str = "task_runs", rejects: File | None = None, **options: Any
    ) -> "IngestResult":
        """Load paths, polars frames or lists of dicts: all of them or none.

        `options` are those of `tsbaseline.ingest.ingest`, such as `mapping`, `skip_bad` and `timezone`.
        """
        given = sources[0] if len(sources) == 1 else sources
        # A service has another working directory.
        result = self._ingest(given, into, rejects=Path(rejects).absolute() if rejects else None, **options)
        if rejects and result.rejects_file:
            return replace(result, rejects_file=Path(rejects).with_name(result.rejects_file.name))
        return result

    @partial(served, pack=_with_uploads)
    def _ingest(self, sources: Any, into: str, **options: Any) -> "IngestResult":
        from tsbaseline.integrations.airflow.exports import load_with_exports
        from tsbaseline.integrations.lineage.files import ingest_rows_or_events

        options["runs_loader"] = partial(load_with_exports, in_utc=not options.get("timezone"))
        with self.writing() as store:
            return ingest_rows_or_events(
                store, self.settings, sources, self._now(), into=into, progress=self._progress, **options
            )

    def sql(self, query: str, *, native: bool = False) -> "pl.DataFrame":
        """The result of one read-only query. With `native`, it is in TDengine's dialect and runs on the server."""
        import polars as pl

        return pl.concat(self._frames(query, native), rechunk=False)

    @served
    def _frames(self, query: str, native: bool) -> Iterator["pl.DataFrame"]:
        """In batches, so that a service never holds the whole result."""
        import polars as pl

        from tsbaseline.project.queries import user_query

        with self.reading() as store:
            if native:
                from tsbaseline.store.tdengine.native import native_query

                yield native_query(store, query)
                return
            with user_query(store, query) as rows:
                batches, is_empty = rows.arrow_reader(), True
                for batch in batches:
                    is_empty = False
                    yield pl.DataFrame(batch)
                if is_empty:
                    yield pl.DataFrame(batches.read_all())

    @served
    def export(self, query: str, format: str = "csv", *, native: bool = False) -> Generator[Any, None, None]:
        """The result of a query of any size, in pieces: text for "csv" and "json", bytes for "parquet"."""
        from tsbaseline.project.exports import exported

        with self.reading() as store:
            yield from exported(store, query, format, native=native)

    @served
    def copy(self, to: str, *, password: str | None = None) -> "CopyResult":
        """Copy the whole store to the URL `to`, or go on with an interrupted copy. `password` is the target's."""
        from tsbaseline.project.copies import copy_to

        return copy_to(self._opened, self.settings, to, password, self._progress)

    def backup(self, file: File) -> "CopyResult":
        """Write the store as it stands at one moment into a new DuckDB file."""
        return self._backup(Path(file).expanduser().absolute())

    @served
    def _backup(self, file: Path) -> "CopyResult":
        from tsbaseline.project.copies import back_up

        return back_up(self.reading, self.settings, file, self._progress)
