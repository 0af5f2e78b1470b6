"""What is in a folder, and which of its files have come to rest."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tsbaseline.config.folders import Folder
from tsbaseline.schedule.instants import Instant

# `changed` is the ctime. A copy or a rename sets it, and unlike the mtime it cannot be carried over.
STAMP = ["size", "modified", "inode", "changed"]
SCHEMA = pl.Schema({"name": pl.String(), **dict.fromkeys(STAMP, pl.Int64())})
_SIGNED = (1 << 63) - 1


@dataclass(frozen=True)
class Listing:
    """`files` has the columns of SCHEMA, when each `arrived`, and whether it has `settled`."""

    files: pl.DataFrame
    mount_point: str

    def is_like(self, other: "Listing") -> bool:
        return self.mount_point == other.mount_point and self.files.equals(other.files)


class Lister:
    def __init__(self, folder: Folder, base: Path) -> None:
        self.path, self._settle = base / Path(folder.path).expanduser(), folder.settle.about
        self._wanted, self._ignored = _any_of(folder.pattern), _any_of(folder.ignore, re.IGNORECASE)
        self._before: pl.DataFrame | None = None

    def look(self, now: Instant) -> Listing:
        """Raises OSError if the folder cannot be read whole."""
        files = pl.DataFrame(list(self._entries()), SCHEMA, orient="row").unique("name", maintain_order=True)
        at_latest = pl.min_horizontal("changed", pl.lit(now, pl.Int64))
        if self._before is None:
            files = files.with_columns(arrived=at_latest, still_since=at_latest)
        else:
            # By our own clock, since a file server's may be behind.
            files = files.join(self._before, list(SCHEMA), "left", maintain_order="left").with_columns(
                pl.col("arrived").fill_null(at_latest), pl.col("still_since").fill_null(now)
            )
        self._before = files
        real = self.path.resolve()
        mount_point = next(str(each) for each in (real, *real.parents) if os.path.ismount(each) or each == each.parent)
        return Listing(files.with_columns(settled=pl.col("still_since") <= now - self._settle), mount_point)

    def _entries(self) -> Iterator[tuple[str, int, int, int, int]]:
        with os.scandir(self.path) as entries:
            for entry in entries:
                name = entry.name
                if not self._wanted.match(name) or self._ignored.match(name):
                    continue
                try:
                    found = entry.stat()
                    changed = max(found.st_ctime_ns, entry.stat(follow_symlinks=False).st_ctime_ns)
                except OSError as error:
                    if isinstance(error, FileNotFoundError) or entry.is_symlink():
                        continue
                    raise
                if stat.S_ISREG(found.st_mode):
                    text = name if name.isprintable() and name == name.strip() else ascii(name)[:1000]
                    yield text, found.st_size, found.st_mtime_ns // 1000, found.st_ino & _SIGNED, changed // 1000


def _any_of(patterns: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", flags)
