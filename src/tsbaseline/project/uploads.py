"""The sources of `ingest`, in forms that can travel to a service and that load just the same."""

import shutil
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tsbaseline.errors import InputError
from tsbaseline.project.wire import Upload


def portable(given: Any, table: str, cleanup: ExitStack) -> list[Any]:
    """`given` is a sequence of sources, or a single one."""
    is_one = isinstance(given, str | PathLike | Mapping) or _is_frame(given)
    listed = [given] if is_one else list(given)
    if listed and isinstance(listed[0], Mapping):
        listed = [listed]
    sources: list[Any] = []
    for position, one in enumerate(listed, 1):
        if isinstance(one, str | PathLike):
            sources.append(_upload(one, table, cleanup))
        elif isinstance(one, list | tuple):
            sources.append(_rows("the given rows" if len(listed) == 1 else f"source {position}", one))
        elif _is_frame(one):
            sources.append(one.lazy().collect())
        else:
            raise InputError(f"cannot load a {type(one).__name__}; give a path, a polars frame or a list of dicts")
    return sources


def _is_frame(value: Any) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(value, polars.DataFrame | polars.LazyFrame)


def _rows(name: str, records: Any) -> Any:
    """Their values may be of any class, so they are made plain here, as the loader would."""
    from tsbaseline.ingest.frames import FAULT, ROW
    from tsbaseline.ingest.records import from_records

    read = from_records(name, records)
    cells = read.drop(ROW, FAULT, strict=False)
    if FAULT not in read.columns:
        return cells
    rows = cells.to_dicts() if cells.width else [{}] * len(records)
    return [row if isinstance(record, Mapping) else str(record) for row, record in zip(rows, records, strict=True)]


def _upload(given: str | PathLike[str], table: str, cleanup: ExitStack) -> Upload:
    path, is_stdin = Path(given), str(given) == "-"
    if path.is_file() and not is_stdin:
        return Upload(str(given), path)
    # A pipe may be slow and can be read only once. Its bad rows go to a file named after the table.
    name = "standard input" if is_stdin else str(given)
    folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="tsbaseline-")))
    copy = folder / (table if table.isidentifier() and len(table) <= 64 else "input")
    try:
        with copy.open("wb") as kept:
            shutil.copyfileobj(sys.stdin.buffer if is_stdin else cleanup.enter_context(path.open("rb")), kept)
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    return Upload(name, copy)
