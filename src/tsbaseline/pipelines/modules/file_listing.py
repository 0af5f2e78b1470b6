"""Which files a tail looks at: those that its patterns name, and what rotation has made of them."""

import glob
import os
import re
import stat
from collections.abc import Sequence
from contextlib import suppress

from tsbaseline.pipelines.modules.file_marks import LogFile, Stamp

_DATE = r"[0-9]{4}-?[0-9]{2}[0-9._T:-]*"
# app.log.1, app.log-20260301 and app.log.2026-03-01; app.1.log and app-2026-03-01-1.log. Not app-1.log, a worker's.
_ROTATED_NAMES = (
    re.compile(rf"(.+?)(?:\.[0-9]{{1,4}}|[-_.]{_DATE}|\.old)()(?:\.gz)?"),
    re.compile(rf"(.+?)(?:\.[0-9]{{1,4}}|[-_.]{_DATE})(\.[A-Za-z]+)(?:\.gz)?"),
    re.compile(r"(.+)()\.gz"),
)


def names_in(folder: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(folder)
    return []


def look_at(path: str) -> LogFile | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        # Opening a pipe would block.
        if stat.S_ISREG((found := os.stat(path)).st_mode):
            return LogFile(path, found.st_ino, found.st_size, found.st_mtime_ns)
    return None


def listing(
    patterns: Sequence[str], rotated: Sequence[str], followed: Sequence[str], lost: Sequence[str]
) -> list[LogFile]:
    """Oldest first, and each file once, whatever links lead to it. `followed` and `lost` are cursors' paths."""
    named, elsewhere = _matches(patterns), _matches(rotated)
    # Between a rename and the next write, nothing has the log's name.
    logs = {*named, *followed, *lost, *(pattern for pattern in patterns if not glob.has_magic(pattern))}
    origins = {}
    for folder in {os.path.dirname(path) for path in logs}:
        for name in names_in(folder):
            for shape in _ROTATED_NAMES:
                if (match := shape.fullmatch(name)) and (log := os.path.join(folder, match[1] + match[2])) in logs:
                    origins[os.path.join(folder, name)] = log
                    break
    files: dict[Stamp, LogFile] = {}
    for path in [*sorted(named), *sorted({*origins, *elsewhere, *followed} - named)]:
        if file := look_at(path):
            file.rotated_from, file.is_rotated = origins.get(path), path in origins or path not in named
            file.is_named = path in named
            files.setdefault(file.stamp, file)
    return sorted(files.values(), key=lambda file: (not file.is_rotated, file.modified_ns))


def _matches(patterns: Sequence[str]) -> set[str]:
    return {path for pattern in patterns for path in glob.glob(pattern, recursive=True)}
