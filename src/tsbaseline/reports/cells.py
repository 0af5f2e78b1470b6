"""Values as people read them, and as text that stays text in Markdown and in a spreadsheet."""

import re
from collections.abc import Sequence
from datetime import MAXYEAR, MINYEAR, datetime
from decimal import Decimal
from types import NoneType
from typing import Any
from zoneinfo import ZoneInfo

from tsbaseline.schedule.durations import spoken

_LONGEST_SHOWN = 400
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Also what would turn a bare address into a link. An underscore inside a word is no mark-up.
_MARK_UP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_UNFINISHED = {"finished_at": "unfinished", "succeeded_at": "not yet"}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def shown(value: Any, zone: ZoneInfo, column: str = "") -> str:
    """`column` is given for built-in sections, whose names say the unit."""
    if value is None:
        return _UNFINISHED.get(column, "")
    if isinstance(value, datetime):
        text = _local(value, zone).strftime("%d %b %H:%M" if column else "%Y-%m-%d %H:%M:%S")
        return text.removesuffix(" 00:00") if column in ("business_time", "period") else text
    if "minutes" in column:
        return spoken(value * 60)
    if column.endswith("_percent"):
        return percent(value)
    text = _CONTROLS.sub(" ", f"{value:.10g}" if isinstance(value, float) else str(value))
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "…"


def _local(moment: datetime, zone: ZoneInfo) -> datetime:
    # Tables use the first and last year for "always" and "never", and those cannot move to another zone.
    return moment.astimezone(zone) if moment.tzinfo and MINYEAR < moment.year < MAXYEAR else moment


def percent(value: float) -> str:
    # One miss in thousands must not round to a perfect record.
    return f"{min(value, 99.9) if value < 100 else value:.1f}".removesuffix(".0") + "%"


def in_markdown(text: object) -> str:
    return _MARK_UP.sub(lambda match: "\\" + match[0], _CONTROLS.sub(" ", str(text)))


def column_in_csv(values: Sequence[Any], zone: ZoneInfo) -> list[Any]:
    """Numbers stay numbers, and text that a spreadsheet would run as a formula gets an apostrophe."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds <= {int, float, Decimal}:
        return list(values)
    if kinds == {datetime}:
        return [each and _local(each, zone).isoformat() for each in values]
    texts = ("" if each is None else str(each) for each in values)
    return ["'" + text if _FORMULA.match(text) else text for text in texts]
