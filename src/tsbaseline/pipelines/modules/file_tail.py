"""Follow files through rotation: which cursor belongs to which file now, and the bytes that lie past it."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple

from tsbaseline.pipelines.modules.file_listing import listing, look_at, names_in
from tsbaseline.pipelines.modules.file_marks import (
    PRINT_BYTES,
    Changed,
    Cursor,
    LogFile,
    Stamp,
    digest,
    first_line_digest,
    unpack,
)
from tsbaseline.schedule.instants import SECOND, Instant

LONGEST_LINE = 1 << 20
BATCH_BYTES = 4 << 20
SETTLE = 2 * SECOND
_MOST_LOST = 100
log = logging.getLogger(__name__)


class Piece(NamedTuple):
    """`is_quiet`: it reaches the file's end, which has stood still. `is_rotated`: no more is expected there."""

    path: str
    offset: int
    data: bytes
    is_quiet: bool
    is_rotated: bool
    in_long_line: bool


# Takes what it can of a piece. Returns how many bytes, and whether they end within a line that is too long.
Taker = Callable[[Piece], tuple[int, bool]]


class Tail:
    def __init__(self, patterns: Sequence[str], rotated: Sequence[str], position: Any, from_end: bool) -> None:
        self._patterns, self._rotated, self._from_end = list(patterns), rotated, from_end
        # New patterns are a new beginning, except for the files that they share with the old ones.
        self.has_begun = position is not None and position["patterns"] == self._patterns
        position = position or {"cursors": [], "lost": [], "archives": []}
        self._cursors = [Cursor(*fields) for fields in position["cursors"]]
        # Those whose file is not in sight. A copy of it may still turn up, and must not be read again.
        self._lost = [Cursor(*fields) for fields in position["lost"]]
        self._archives_done: set[str] = set(position["archives"])
        self._unpacked: dict[str, IO[bytes] | None] = {}
        self._verified: dict[Cursor, Stamp] = {}
        self._still_since: dict[tuple[Stamp, bool], Instant] = {}
        self._waiting: dict[Cursor, tuple[Stamp, bool]] = {}
        self._warned: set[str] = set()
        self.unread_bytes = 0

    def position(self) -> dict[str, Any]:
        cursors, lost = ([list(cursor) for cursor in some] for some in (self._cursors, self._lost))
        return {"patterns": self._patterns, "cursors": cursors, "lost": lost, "archives": sorted(self._archives_done)}

    def close(self) -> None:
        for plain in filter(None, self._unpacked.values()):
            plain.close()
        self._unpacked.clear()

    def advance(self, now: Instant, take: Taker) -> None:
        """Offer `take` about BATCH_BYTES of what is new, and move past what it takes."""
        try:
            placed = self._placed()
        except Changed:
            return
        # A writer may finish its line just after a rename, so for a rotated file the wait begins anew.
        since = {(f.stamp, f.is_rotated): now if f.is_rotated else min(now, f.modified_ns // 1000) for f, _ in placed}
        self._still_since = {key: self._still_since.get(key, first) for key, first in since.items()}
        room = BATCH_BYTES
        for index, (file, cursor) in enumerate(placed):
            if room > 0 and cursor.offset < file.size:
                is_still = now - self._still_since[file.stamp, file.is_rotated] >= SETTLE
                if self._waiting.get(cursor) == (file.stamp, file.is_rotated):
                    continue
                try:
                    moved = self._read(file, cursor, is_still, take)
                except Changed:
                    break
                room -= moved.offset - cursor.offset
                placed[index] = file, moved
                if is_still and moved == cursor:
                    self._wait_for_line_end(file, cursor)
        self._waiting = {cursor: self._waiting[cursor] for _, cursor in placed if cursor in self._waiting}
        self.unread_bytes = sum(
            file.size - cursor.offset
            for file, cursor in placed
            if self._waiting.get(cursor) != (file.stamp, file.is_rotated)
        )
        self._verified = {cursor: file.stamp for file, cursor in placed}
        self._cursors = [cursor for file, cursor in placed if cursor.offset and not self._finished(file, cursor)]

    def _wait_for_line_end(self, file: LogFile, cursor: Cursor) -> None:
        """Until the file changes, that part of a line is neither looked at again nor counted as unread."""
        self._waiting[cursor] = file.stamp, file.is_rotated
        if file.path not in self._warned:
            self._warned.add(file.path)
            log.warning("%s ends without a line break, so its last line is not read yet", file.path)

    def _read(self, file: LogFile, cursor: Cursor, is_still: bool, take: Taker) -> Cursor:
        # The seam and what follows it are one read, so that both come from the same content.
        before = min(cursor.offset, PRINT_BYTES)
        count = min(BATCH_BYTES + LONGEST_LINE, file.size - cursor.offset)
        data = file.read(cursor.offset - before, before + count)
        if before and digest(data[:before]) != cursor.seam:
            raise Changed
        is_quiet = is_still and cursor.offset + count == file.size
        piece = Piece(file.path, cursor.offset, data[before:], is_quiet, file.is_rotated, cursor.in_long_line)
        taken, in_long_line = take(piece)
        if not taken:
            return cursor
        end = before + taken
        first = first_line_digest(data[: min(end, PRINT_BYTES)]) if before == cursor.offset else cursor.first
        seam = digest(data[max(0, end - PRINT_BYTES) : end])
        return Cursor(file.path, file.inode, cursor.offset + taken, first, seam, in_long_line)

    def _finished(self, file: LogFile, cursor: Cursor) -> bool:
        """An archive never grows, so it is remembered without a cursor and not unpacked again."""
        if not file.unpacked or cursor.offset < file.size:
            return False
        name = next(name for name, plain in self._unpacked.items() if plain is file.unpacked)
        self._archives_done.add(name)
        del self._unpacked[name]
        file.unpacked.close()
        return True

    def _placed(self) -> list[tuple[LogFile, Cursor]]:
        """Every file to read, with its cursor. Raises Changed before it has moved any."""
        paths = ([cursor.path for cursor in some if self.has_begun] for some in (self._cursors, self._lost))
        files = self._readable(listing(self._patterns, self._rotated, *paths))
        found, lost = self._by_inode(files)
        for cursor in list(lost):
            free = [file for file in files if file.path not in found]
            if not (heir := _heir(cursor, free)) and self.has_begun and cursor not in self._lost:
                taken = {file.stamp for file in files}
                if heir := _heir(cursor, [file for file in _strays(cursor) if file.stamp not in taken]):
                    files.insert(0, heir[0])
            if heir:
                found[heir[0].path] = heir[1]
                lost.remove(cursor)
        if not self.has_begun:
            found |= {file.path: _at_end(file) for file in files if file.path not in found and self._skips(file)}
            lost.clear()
        placed = [
            (file, found.get(file.path) or Cursor(file.path, file.inode))
            for file in files
            if file.path in found or not _is_copy(file, files, found)
        ]
        inodes = {file.inode for file in files}
        # A folder that is not mounted for a while must not make it forget.
        kept = lost[:_MOST_LOST] if files else lost
        self._lost = [one._replace(inode=None) if one.inode in inodes else one for one in kept]
        self.has_begun = True
        return placed

    def _skips(self, file: LogFile) -> bool:
        return self._from_end or not file.is_named

    def _by_inode(self, files: list[LogFile]) -> tuple[dict[str, Cursor], list[Cursor]]:
        with_inode: dict[int | None, list[LogFile]] = defaultdict(list)
        for file in files:
            with_inode[file.inode].append(file)
        found: dict[str, Cursor] = {}
        lost = []
        for cursor in (*self._cursors, *self._lost):
            for file in with_inode[cursor.inode]:
                if file.path not in found and (self._verified.get(cursor) == file.stamp or file.continues(cursor)):
                    found[file.path] = cursor._replace(path=file.path)
                    break
            else:
                lost.append(cursor)
        return found, lost

    def _readable(self, files: list[LogFile]) -> list[LogFile]:
        """With the archives that are still to be read unpacked, and the others left out."""
        readable, present = [], set()
        for file in files:
            if file.path.endswith(".gz"):
                # Rotation renames archives, but keeps these two.
                present.add(name := f"{file.size}:{file.modified_ns}")
                if not self.has_begun and self._skips(file):
                    self._archives_done.add(name)
                # While the plain file is there, the archive is still being written.
                if name in self._archives_done or os.path.exists(file.path.removesuffix(".gz")):
                    continue
                if name not in self._unpacked:
                    self._unpacked[name] = unpack(file.path)
                    if not self._unpacked[name]:
                        log.warning("%s is not a whole gzip file, and is left until it changes", file.path)
                if not (plain := self._unpacked[name]):
                    continue
                file.unpacked, file.size, file.is_rotated = plain, plain.seek(0, os.SEEK_END), True
            readable.append(file)
        # A look in the middle of a rotation can miss an archive, so they are forgotten late.
        if len(self._archives_done) > len(present) + _MOST_LOST:
            self._archives_done &= present
        return readable


def _at_end(file: LogFile) -> Cursor:
    """After the last whole line, so that one that is being written is read from its start."""
    start = max(0, file.size - LONGEST_LINE)
    if file.is_rotated:
        return file.cursor_at(file.size)
    end = file.read(start, file.size - start).rfind(b"\n") + 1
    return file.cursor_at(start + end)._replace(in_long_line=bool(start and not end))


def _stem(path: str) -> str:
    return os.path.basename(path).lstrip(".").partition(".")[0]


def _heir(cursor: Cursor, files: list[LogFile]) -> tuple[LogFile, Cursor] | None:
    """The file that a cursor's content was copied or moved to. Other logs may just happen to start alike."""
    for file in files:
        was_replaced = file.path == cursor.path and cursor.inode is not None
        if (file.is_rotated or was_replaced) and file.continues(cursor):
            return file, cursor._replace(path=file.path, inode=file.inode)
    for file in files:
        # Lines that came between the copy and the truncation were read, so the copy ends before the cursor.
        is_short = file.rotated_from == cursor.path and 0 < file.size < cursor.offset
        if is_short and (end := file.cursor_at(file.size)).first == cursor.first:
            return file, end
    return None


def _strays(cursor: Cursor) -> list[LogFile]:
    """Files beside it that a rotation with names of its own may have made of it."""
    folder, stem = os.path.dirname(cursor.path), _stem(cursor.path)
    beside = filter(None, (look_at(os.path.join(folder, name)) for name in names_in(folder)))
    strays = [file for file in beside if file.inode == cursor.inode or _stem(file.path).startswith(stem)]
    for file in strays:
        file.is_rotated = True
    return [file for file in strays if os.access(file.path, os.R_OK)]


def _is_copy(file: LogFile, files: list[LogFile], found: dict[str, Cursor]) -> bool:
    """Of a log that is not truncated yet. It is left alone until the log's cursor moves over to it."""
    if not file.is_rotated or file.unpacked or not file.size:
        return False
    end = file.cursor_at(file.size)
    for original in files:
        if not original.is_rotated and file.rotated_from in (None, original.path):
            if original.continues(end):
                return True
            # It may have been truncated since its cursor was matched.
            if original.path in found and not original.continues(found[original.path]):
                raise Changed
    return False
