"""Texts of any length, kept in parts under a number made from their content."""

from collections import defaultdict
from collections.abc import Iterable

from tsbaseline.store.tdengine.dialect import END_OF_TIME, number_of, text
from tsbaseline.store.tdengine.session import Session

TABLE = "tsb_long_values"
DEFINITION = "(ts TIMESTAMP, ref BIGINT COMPOSITE KEY, part VARCHAR(16000))"
_PART_CHARACTERS = 4000
_PARTS_AT_ONCE = 25
_REFS_AT_ONCE = 5000


def put(session: Session, texts: Iterable[str]) -> dict[str, int]:
    """Each text's number. The texts hold no NUL."""
    refs = {each: number_of(each) for each in texts}
    rows = [
        f"({END_OF_TIME + number},{ref},{text(each[start : start + _PART_CHARACTERS])})"
        for each, ref in refs.items()
        for number, start in enumerate(range(0, len(each), _PART_CHARACTERS))
    ]
    head = f"INSERT INTO {session.qualified(TABLE)} VALUES "
    session.execute_all([head + "".join(rows[at : at + _PARTS_AT_ONCE]) for at in range(0, len(rows), _PARTS_AT_ONCE)])
    return refs


def get(session: Session, refs: Iterable[int]) -> dict[int, str]:
    wanted = sorted(set(refs))
    parts = defaultdict(list)
    for at in range(0, len(wanted), _REFS_AT_ONCE):
        listed = ",".join(map(str, wanted[at : at + _REFS_AT_ONCE]))
        query = f"SELECT ref, part FROM {session.qualified(TABLE)} WHERE ref IN ({listed}) ORDER BY ts"
        for ref, part in session.link.rows(query):
            parts[ref].append(part)
    return {ref: "".join(listed_parts) for ref, listed_parts in parts.items()}
