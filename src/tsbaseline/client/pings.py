"""A ping tells that a run has started or ended. It is a JSON object, in the spool and on the wire."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

Ping = dict[str, Any]

PINGS_PATH = "/api/v1/pings"
MOST_PINGS = 500
DAYS_AGO = {"today": 0, "yesterday": 1}
_MOST_CHARACTERS, _MOST_UPSTREAMS = 1000, 1000
_YEAR_3000 = 32_503_680_000_000_000


def _name(value: Any) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= _MOST_CHARACTERS or not value.isprintable():
        raise ValueError(f"expected 1 to {_MOST_CHARACTERS} printable characters")
    return value.strip()


def _names(value: Any) -> list[str]:
    value = [value] if isinstance(value, str) else value
    if not isinstance(value, list | tuple | set | frozenset) or len(value) > _MOST_UPSTREAMS:
        raise ValueError(f"expected up to {_MOST_UPSTREAMS} names")
    return sorted(set(map(_name, value)))


def _number(least: int, most: int) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
            value = int(value)
        if type(value) is not int or not least <= value <= most:
            raise ValueError(f"expected a whole number from {least} to {most}")
        return value

    return read


def _one_of(*words: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if value not in words:
            raise ValueError(f"expected one of {', '.join(words)}")
        return str(value)

    return read


def _business_time(value: Any) -> str:
    text = str(value).strip()
    try:
        if text in DAYS_AGO or 1900 < datetime.fromisoformat(text.upper()).year < 2999:
            return text
    except ValueError:
        pass
    raise ValueError("expected today, yesterday, 2026-03-01, 2026-03-01T09:00 or 2026-03-01T09:00Z")


# What a user may say of a run.
OPTIONS: dict[str, Callable[[Any], Any]] = {
    "business_time": _business_time,
    "upstream": _names,
    "attempt": _number(1, 1_000_000),
    "max_attempts": _number(1, 1_000_000),
    "kind": _one_of("scheduled", "manual", "backfill"),
    "run_id": _name,
}
_FIELDS = OPTIONS | {
    "task": _name,
    "status": _one_of("running", "success", "failed"),
    # Microseconds since 1970.
    "started_at": _number(0, _YEAR_3000),
    "ended_at": _number(0, _YEAR_3000),
    "exit_code": _number(0, 255),
}


def checked_field(name: str, value: Any) -> Any:
    try:
        return _FIELDS[name](value)
    except ValueError as error:
        raise ValueError(f"{name} is {value!r:.80}; {error}") from None


def checked(given: Any) -> Ping:
    """Raises ValueError. Fields that a later release may add are left out."""
    if not isinstance(given, dict):
        raise ValueError("a ping is a JSON object")
    ping = {name: checked_field(name, given[name]) for name in _FIELDS if given.get(name) is not None}
    for name in ("task", "status", "started_at" if ping.get("status") == "running" else "ended_at"):
        if name not in ping:
            raise ValueError(f"{name} is missing")
    return ping
