"""Files of events, which `ingest` knows by their content."""

import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError
from tsbaseline.ingest import IngestResult, ingest
from tsbaseline.ingest.delimited import MAX_LINE, read_line
from tsbaseline.ingest.frames import counted
from tsbaseline.ingest.options import options_for
from tsbaseline.ingest.rejects import NAMED, refusal, write_beside
from tsbaseline.ingest.sources import Source, open_sources
from tsbaseline.progress import Progress
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Store
from tsbaseline.store.tables import TASK_RUNS

_PEEKED = 1 << 20
# JSON has none, but a file that starts with one still holds events, and the error should name that line.
_COMMENTS = ("#", "//", "```")
_EVENT_TIME, _SUBJECT = re.compile(r'"eventTime"\s*:'), re.compile(r'"(job|run|dataset)"\s*:\s*{')
_ADVICE = "Nothing was loaded. Mend the input, or pass --skip-bad to load the other events."
_UNREADABLE = (OSError, EOFError, UnicodeError, zlib.error)


def ingest_rows_or_events(
    store: Store, settings: Settings, sources: Any, now: Instant, *, into: str, progress: Progress, **options: Any
) -> IngestResult:
    """As `ingest`. With a `mapping`, or for a table of the user's, events are rows like any others."""
    with ExitStack() as cleanup:
        if into.lower() == TASK_RUNS.name and not options.get("mapping"):
            sources = open_sources(sources, options_for(settings, encoding=options.get("encoding")), cleanup)
            found = [_holds_events(source) for source in sources]
            if found and all(found):
                rejects = options.get("rejects") or settings.folder / f"{_stem(sources)}.rejects.jsonl"
                return _load(
                    store, settings, sources, now, progress, Path(rejects) if options.get("skip_bad") else None
                )
            if any(found):
                events, rows = (sources[found.index(wanted)].name for wanted in (True, False))
                raise InputError(f"{events} holds OpenLineage events and {rows} does not; load them in separate calls")
        return ingest(store, settings, sources, into=into, progress=progress, **options)


def _stem(sources: list[Source]) -> str:
    return sources[0].path.name.partition(".")[0] if len(sources) == 1 and sources[0].is_file else "events"


@contextmanager
def _opened(source: Source) -> Iterator[TextIO]:
    with source.path.open("rb") as file:
        unpacked = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        with io.TextIOWrapper(unpacked, encoding=source.options.encoding or "utf-8-sig") as text:
            yield text


def _holds_events(source: Source) -> bool:
    if source.in_memory is not None:
        rows = source.in_memory
        holders = [name for name in ("job", "dataset") if rows.schema.get(name) == pl.String]
        return "eventTime" in rows.columns and any(rows[name].str.starts_with("{").any() for name in holders)
    try:
        with _opened(source) as text:
            if not text.read(256).lstrip().startswith(("{", "[", *_COMMENTS)):
                return False
            text.seek(0)
            start = text.read(_PEEKED)
    except _UNREADABLE:
        # Loading it as rows says what is wrong.
        return False
    return bool(_EVENT_TIME.search(start) and _SUBJECT.search(start))


def _documents(source: Source, progress: Progress) -> Iterator[tuple[str, Any]]:
    """Each event's place, and the event or the text of a line that may hold one."""
    if source.in_memory is not None:
        # Nested values have become JSON text.
        for number, row in enumerate(source.in_memory.iter_rows(named=True), 1):
            nested = ("job", "run", "dataset", "inputs", "outputs")
            yield (
                f"event {number}",
                {key: _nested(value) if key in nested else value for key, value in row.items() if value is not None},
            )
        return
    with _opened(source) as text:
        first = ""
        while not first.strip():
            first = text.readline(MAX_LINE)
        text.seek(0)
        if first.lstrip().startswith(_COMMENTS) or (
            first.lstrip().startswith("{") and (len(first) == MAX_LINE or _is_one_of_lines(first, text))
        ):
            for number, line in enumerate(iter(lambda: read_line(source.name, text), ""), 1):
                if line.strip():
                    yield f"line {number}", line
                if number % 5000 == 0:
                    progress(
                        f"Reading {source.name}", os.lseek(text.fileno(), 0, os.SEEK_CUR), source.path.stat().st_size
                    )
            return
        document = json.load(text)
    listed = document.get("events", [document]) if isinstance(document, dict) else document
    yield from (
        (f"event {number}", event) for number, event in enumerate(listed if isinstance(listed, list) else [document], 1)
    )


def _nested(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) and value.startswith(("{", "[")) else value


def _is_one_of_lines(first: str, text: TextIO) -> bool:
    """Whether a second object follows at the start of a line, which in one indented document none does."""
    lines = [line for line in text.read(len(first) + 4096).splitlines() if line.strip()]
    text.seek(0)
    return len(lines) > 1 and (lines[1].startswith("{") or first.rstrip().endswith("}"))


def _load(
    store: Store, settings: Settings, sources: list[Source], now: Instant, progress: Progress, rejects: Path | None
) -> IngestResult:
    from tsbaseline.integrations.lineage.events import read_event
    from tsbaseline.integrations.lineage.storing import store_events

    events, faults, bad = [], [], []
    for source in sources:
        try:
            for place, given in _documents(source, progress):
                is_line = place.startswith("line")
                try:
                    events.append(read_event(json.loads(given) if is_line else given))
                except (InputError, ValueError, RecursionError) as error:
                    reason = (
                        str(error) if isinstance(error, InputError) else f"not JSON: {getattr(error, 'msg', error)}"
                    )
                    faults.append(f"{source.name}, {place}: {reason}")
                    bad.append(given.strip() if is_line else json.dumps(given, default=str))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{source.name}, line {error.lineno}, character {error.colno}: not JSON: {error.msg}"
            ) from None
        except (*_UNREADABLE, ValueError, RecursionError) as error:
            raise InputError(f"cannot read {source.name}: {error}") from None
    file = None
    if bad:
        if rejects is None:
            raise refusal(faults[:NAMED], len(bad), _ADVICE)
        file = write_beside(rejects, "".join(line + "\n" for line in bad).encode())
    stored = store_events(store, settings, events, now, live=False)
    summary = f"Read as OpenLineage events; {counted(stored.edges, 'edge')} added or changed."
    notes = [summary, *stored.notes, *faults[:NAMED]]
    if events and not any(event.run and (event.run.started_at or event.run.outcome) for event in events):
        notes.append("No event tells that a task started or ended, so there are no runs.")
    return IngestResult(TASK_RUNS.name, len(events) + len(bad), stored.runs, len(bad), file, notes)
