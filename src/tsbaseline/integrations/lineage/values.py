"""Values out of JSON of which any part may be missing or of another type."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from tsbaseline.schedule.instants import Instant, to_instant

MAX_TEXT = 1000
_NOTHING: Mapping[str, Any] = {}
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")


def part(value: Any, *path: str) -> Mapping[str, Any]:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else _NOTHING


def parts(value: Any) -> list[Mapping[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def text(value: Any) -> str | None:
    if not isinstance(value, str) or len(value) > MAX_TEXT or _UNSTORABLE.search(value):
        return None
    return value.strip() or None


def texts(value: Any) -> list[str]:
    """Airflow's run facet has lists as Python prints them: "['a', 'b']"."""
    listed = _QUOTED.findall(value) if isinstance(value, str) else value if isinstance(value, list) else ()
    return sorted(filter(None, map(text, listed)))


def count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 31 else None


def instant(value: Any) -> Instant | None:
    """A time without an offset is UTC."""
    try:
        time = value if isinstance(value, datetime) else datetime.fromisoformat(value.upper())
    except (AttributeError, TypeError, ValueError):
        return None
    return to_instant(time if time.tzinfo else time.replace(tzinfo=UTC)) if 1900 < time.year < 2999 else None
