"""Put names, text and instants into SQL so that they stay what they are."""

from collections.abc import Iterable, Sequence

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


def values(names: Sequence[str], rows: Iterable[Sequence[str | int | None]]) -> str:
    """A relation of a few rows, at least one."""

    def cell(value: str | int | None) -> str:
        return "NULL" if value is None else literal(value) if isinstance(value, str) else str(value)

    listed = ", ".join(f"({', '.join(map(cell, row))})" for row in rows)
    return f"(VALUES {listed}) _values({identifiers(names)})"


def same(names: Iterable[str], left: str, right: str) -> str:
    """A join condition under which NULL equals NULL."""
    return " AND ".join(f"{left}.{identifier(name)} IS NOT DISTINCT FROM {right}.{identifier(name)}" for name in names)
