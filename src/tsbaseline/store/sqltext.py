"""Put names, text and instants into SQL so that they stay what they are."""

from collections.abc import Iterable

from tsbaseline.schedule.instants import Instant


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def identifiers(names: Iterable[str], prefix: str = "") -> str:
    return ", ".join(prefix + identifier(name) for name in names)


def literal(text: str) -> str:
    # A NUL would end the statement early.
    return "('" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "')"


def timestamp(instant: Instant) -> str:
    return f"make_timestamptz({int(instant)}::BIGINT)"


def same(names: Iterable[str], left: str, right: str) -> str:
    """A join condition under which NULL equals NULL."""
    return " AND ".join(f"{left}.{identifier(name)} IS NOT DISTINCT FROM {right}.{identifier(name)}" for name in names)
