"""How the caller wants the sources read."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tsbaseline.errors import InputError

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "xlsx")


@dataclass(frozen=True)
class Options:
    timezone: str
    mapping: Mapping[str, str]
    format: str | None
    separator: str | None
    encoding: str | None
    sheet: str | None
    date_order: str | None
    decimal: str | None
    text_columns: Sequence[str]

    def __post_init__(self) -> None:
        for option, value, choices in (
            ("--format", self.format, FORMATS),
            ("--date-order", self.date_order, ("dmy", "mdy")),
            ("--decimal", self.decimal, (".", ",")),
        ):
            if value is not None and value not in choices:
                raise InputError(f"{option} is {value!r}; choose one of {', '.join(map(repr, choices))}")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise InputError(f"--separator is {self.separator!r}; give one ASCII character, or 'tab'")
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding: unknown text encoding {self.encoding!r}") from None
