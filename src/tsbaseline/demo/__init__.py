"""The files of the demo: a configuration and a made-up pipeline's history."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tsbaseline.demo.configuration import configuration
from tsbaseline.demo.history import CHECKOUT_COLUMNS, RUN_COLUMNS, Story
from tsbaseline.demo.pipeline import TASKS
from tsbaseline.errors import InputError
from tsbaseline.schedule.instants import NEVER, Instant

SLIDING_BASELINE = "revenue"
_SIGNATURE = b"# Written by `tsbaseline demo`, which replaces this file and the store each time.\n"
_STORE = "demo.duckdb"


@dataclass(frozen=True)
class DemoFiles:
    config: Path
    dependencies: Path
    runs: Path
    checkouts: Path


def write_demo(folder: Path, now: Instant) -> DemoFiles:
    """Replaces an earlier demo's own files, and refuses a folder that holds anything else of those names."""
    files = DemoFiles(*(folder / name for name in ("tsbaseline.toml", "dependencies.csv", "runs.csv", "checkouts.csv")))
    ours = [files.dependencies, files.runs, files.checkouts, folder / _STORE, folder / f"{_STORE}.wal", files.config]
    try:
        taken = [path for path in ours if path.exists() or path.is_symlink()]
        if taken and not (files.config.is_file() and files.config.read_bytes().startswith(_SIGNATURE)):
            raise InputError(f"{taken[-1]} is not from an earlier demo and was left as it is; choose another --folder")
        for path in taken:
            path.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        files.config.write_bytes(_SIGNATURE + configuration(now, _STORE).encode())
        edges = ((task.name, upstream) for task in TASKS for upstream in task.upstreams)
        _write_csv(files.dependencies, ("task", "upstream"), edges)
        _write_csv(files.runs, RUN_COLUMNS, Story(now).runs(-NEVER, now))
        _write_csv(files.checkouts, CHECKOUT_COLUMNS, Story(now).checkouts(-NEVER, now))
    except OSError as error:
        raise InputError(f"cannot write the demo to {folder}: {error.strerror}") from None
    return files


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
