"""Rows that a service receives, taken apart as far as that can be done without the store."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError
from tsbaseline.ingest.arrow import read_arrow
from tsbaseline.ingest.options import Options, options_for
from tsbaseline.ingest.records import from_records, plain_records
from tsbaseline.ingest.sources import Source, with_headers

NAME = "the body"
# Up to this many records wait to be joined with others of their shape. More have a frame of their own.
_JOINED_ROWS = 200


@dataclass(frozen=True)
class Body:
    """`format` is csv, tsv, json, jsonl or arrow; without one, text is known by its content."""

    content: bytes
    format: str | None = None


Given = Body | pl.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]


@dataclass(eq=False)
class Post:
    """Rows that are stored together or not at all. Loading fills in what became of them."""

    options: Options
    rows: bytes | pl.DataFrame | Sequence[Any]
    # Whether its task runs are news or history; None leaves that to their times.
    live: bool | None = None
    # Posts of one shape have the same options, names and types of value.
    shape: Hashable | None = None
    # Writes that were cut short, and may hold some of its rows.
    earlier_writes: Sequence[int] = ()
    read: int = 0
    changed: int = 0
    notes: list[str] = field(default_factory=list)
    error: Exception | None = None


def prepared(given: Given, settings: Settings, reading: Mapping[str, Any], live: bool | None = None) -> Post:
    """`reading` has options of `ingest`, such as `timezone`."""
    if isinstance(given, Body) and given.format == "arrow":
        given = read_arrow(NAME, given.content)
    options = options_for(settings, **reading, format=given.format if isinstance(given, Body) else None)
    if isinstance(given, pl.DataFrame):
        return Post(options, with_headers(NAME, given), live)
    if isinstance(given, Body):
        records: Sequence[Any] | None = _records(given, options)
        if records is None:
            return Post(options, given.content, live)
    elif isinstance(given, Mapping | list | tuple):
        records = [given] if isinstance(given, Mapping) else given
    else:
        raise InputError(f"cannot load a {type(given).__name__}; give a polars frame or a list of dicts")
    if len(records) > _JOINED_ROWS or set(map(type, records)) != {dict}:
        return Post(options, from_records(NAME, records), live)
    shapes = dict.fromkeys((*record, *map(type, record.values())) for record in records)
    return Post(options, records, live, (repr(reading), *shapes))


def _records(body: Body, options: Options) -> list[Any] | None:
    if body.format not in ("csv", "tsv") and body.content[:1] in (b"{", b"["):
        # The source reads it again, and says what is wrong.
        with suppress(ValueError, RecursionError):
            return plain_records(body.content.decode(options.encoding or "utf-8"))
    return None


def source_of(posts: Sequence[Post]) -> Source:
    """One post, or several of one shape."""
    rows, options = posts[0].rows, posts[0].options
    if isinstance(rows, bytes):
        return Source(NAME, options, body=rows)
    if not isinstance(rows, pl.DataFrame):
        rows = from_records(NAME, [record for post in posts for record in post.rows])
    return Source(NAME, options, in_memory=rows)
