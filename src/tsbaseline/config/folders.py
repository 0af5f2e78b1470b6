"""`[folders.NAME]`: a folder whose arriving files are runs."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from tsbaseline.config.fields import Names, PositiveSpan, Section, Span, Text
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import DAY, SECOND

_TEMPORARY = (".*", "~*", "*~", "*.tmp", "*.temp", "*.part", "*.partial", "*.filepart", "*.crdownload", "*._COPYING_")
_DIGITS = {"Y": 4, "y": 2, "m": 2, "d": 2, "H": 2, "M": 2, "S": 2}


def date_finder(layout: str) -> re.Pattern[str]:
    """Finds text like `%Y%m%d` that does not start within a number. Each field is a group named by its letter."""
    pieces = re.split(r"%(.?)", layout)
    letters = pieces[1::2]
    fields = {letter.replace("y", "Y") for letter in letters}
    if len(fields) < len(letters) or not {"Y", "m"} <= fields <= _DIGITS.keys():
        raise ValueError("write it with %Y (or %y) and %m, and any of %d %H %M %S, each once; such as '%Y%m%d'")
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [f"(?P<{letter}>[0-9]{{{_DIGITS[letter]}}})" for letter in letters]
    return re.compile(("(?<![0-9])" if layout.startswith("%") else "") + "".join(pieces))


def _layout(layout: str) -> str:
    date_finder(layout)
    return layout


def _of_names(patterns: tuple[str, ...]) -> tuple[str, ...]:
    if any("/" in pattern for pattern in patterns):
        raise ValueError("a pattern matches the names in one folder; give each subfolder a section of its own")
    return patterns


Patterns = Annotated[Names, AfterValidator(_of_names)]


class Folder(Section):
    path: Text
    # By default the section's name.
    task: Text | None = None
    pattern: Annotated[Patterns, Field(min_length=1)] = ("*",)
    ignore: Patterns = _TEMPORARY
    date: Annotated[str, AfterValidator(_layout)] | None = None
    settle: Span = Duration(micros=5 * SECOND)
    every: PositiveSpan = Duration(micros=2 * SECOND)
    look_back: Span = Duration(micros=7 * DAY)
