"""Bytes of a log as records, and records as rows."""

import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from datetime import timedelta

import numpy as np
import orjson
import polars as pl

from tsbaseline.ingest.frames import shown
from tsbaseline.ingest.rows import blanked
from tsbaseline.pipelines.api import Context, Reject, Schema
from tsbaseline.pipelines.decoding import FIRST_TIME, LAST_TIME, Decoded, conform, decode_json
from tsbaseline.pipelines.modules.file_tail import LONGEST_LINE, Piece
from tsbaseline.schedule.instants import wall_time

_QUOTED_BYTES = 1000
_COLOUR = r"\x1b\[[0-9;]*m"
_TOO_LONG = f"the line is longer than {LONGEST_LINE:,} bytes; this is its start"


class Format(ABC):
    """Gathers the rows and rejects of the pieces that it takes."""

    def __init__(self, schema: Schema, context: Context, encoding: str, path_column: str | None) -> None:
        self.schema, self.context, self.encoding, self.path_column = schema, context, encoding, path_column
        self.frames: list[pl.DataFrame] = []
        self.rejects: list[Reject] = []

    def take(self, piece: Piece) -> tuple[int, bool]:
        data = piece.data
        if piece.in_long_line:
            end = data.find(b"\n") + 1
            return end or len(data), not end
        # A writer that does not append leaves a hole of zeros in a file that was truncated under it.
        start = len(data) - len(data.lstrip(b"\0"))
        if not piece.offset and data.startswith(BOM_UTF8):
            start = len(BOM_UTF8)
        end = max(start, data.rfind(b"\n") + 1)
        if end == start and len(data) - start > LONGEST_LINE:
            self._reject(piece, start, self._text(data[start : start + _QUOTED_BYTES]), _TOO_LONG)
            return len(data), True
        if piece.is_quiet and (piece.is_rotated or self._is_whole(data[end:])):
            end = len(data)
        if end == start:
            return (start if data.startswith(b"\0") else 0), False
        block = data[start:end].removesuffix(b"\n")
        breaks = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
        starts = np.concatenate(([0], breaks + 1)) + start
        too_long = np.diff(starts, append=start + len(block) + 1) - 1 > LONGEST_LINE
        stop = self._take_lines(piece, block, pl.DataFrame({"at": starts, "too_long": too_long}))
        if stop == start and not data.startswith(b"\0"):
            stop = 0
        return end if stop is None else stop, False

    @abstractmethod
    def _take_lines(self, piece: Piece, block: bytes, lines: pl.DataFrame) -> int | None:
        """`lines` has where each starts in the piece. Returns where to stop, if not after all of them."""

    def _is_whole(self, last_line: bytes) -> bool:
        """Whether a line that lacks its line break cannot be the start of a longer one."""
        return False

    def _text(self, data: bytes) -> str:
        return data.decode(self.encoding, "replace")

    def _keep(self, piece: Piece, rows: pl.DataFrame) -> None:
        path = _printable(piece.path)
        self.frames.append(rows.with_columns(pl.lit(path).alias(self.path_column)) if self.path_column else rows)

    def _reject(self, piece: Piece, at: int, message: str, reason: str) -> None:
        origin = f"{_printable(piece.path)}, byte {piece.offset + at}"
        self.rejects.append(Reject(message[:_QUOTED_BYTES] if reason == _TOO_LONG else message, reason, origin))


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()


class JsonLines(Format):
    def _take_lines(self, piece: Piece, block: bytes, lines: pl.DataFrame) -> None:
        messages = (block if self.encoding == "utf-8" else self._text(block).encode()).split(b"\n")
        too_long = {index: messages[index] for index in lines["too_long"].arg_true()}
        for index, line in too_long.items():
            self._reject(piece, lines["at"][index], line[:_QUOTED_BYTES].decode(errors="replace"), _TOO_LONG)
            messages[index] = b""
        rows, reasons = decode_json(messages, self.schema, self.context.zone.key)
        self._keep(piece, rows)
        for index, reason in reasons.items():
            if messages[index].strip():
                self._reject(piece, lines["at"][index], messages[index].decode(errors="backslashreplace"), reason)

    def _is_whole(self, last_line: bytes) -> bool:
        try:
            return isinstance(orjson.loads(self._text(last_line)), dict)
        except orjson.JSONDecodeError:
            return False


def groups_of(pattern: str) -> list[str]:
    """The named groups. Raises ValueError for a pattern that cannot be used."""
    try:
        pl.Series([""]).str.contains(pattern)
        kind = pl.Series([""]).str.extract_groups(pattern).dtype
    except pl.exceptions.PolarsError as error:
        detail = re.search(r"error: (?!regex parse)(.+)", str(error))
        raise ValueError(f"is not a usable regular expression: {detail[1] if detail else error}") from None
    return [field.name for field in getattr(kind, "fields", ()) if not field.name.isdigit()]


class PatternLines(Format):
    """Polars' regular expressions take time in proportion to the line, whatever the pattern."""

    def use(self, pattern: str, continues: str, time_format: str | None) -> None:
        self._pattern, self._continues, self._time_format = pattern, continues, time_format
        self._groups = groups_of(pattern)
        texts = [name for name in self._groups if self.schema[name] == "text"]
        self._message = "message" if "message" in texts else texts[-1] if texts else None

    def _take_lines(self, piece: Piece, block: bytes, lines: pl.DataFrame) -> int | None:
        text = pl.Series([self._text(block)]).str.split("\n").explode().str.strip_suffix("\r")
        if b"\x1b" in block:
            text = text.str.replace_all(_COLOUR, "")
        lines = lines.with_columns(text=text).filter(pl.col("text").str.contains(r"\S"))
        if lines.is_empty():
            return None
        lines = lines.with_columns(groups=pl.col("text").str.extract_groups(self._pattern))
        fits = pl.any_horizontal(pl.col("groups").struct.unnest().is_not_null())
        lines = lines.with_columns(fits=fits & ~pl.col("too_long"))
        goes_on = pl.lit(False)
        if self._continues and self._message:
            goes_on = ~pl.col("fits") & ~pl.col("too_long") & pl.col("text").str.contains(self._continues)
        lines = lines.with_columns(opens=~goes_on | (pl.int_range(pl.len()) == 0))
        stop: int | None = None
        if self._continues and self._message and not piece.is_quiet:
            # The last record may still get a trace. One that fills a whole piece cannot be waited for.
            stop = int(lines.filter("opens")["at"][-1])
            if len(piece.data) - stop > LONGEST_LINE:
                stop = None
            else:
                lines = lines.filter(pl.col("at") < stop)
                if lines.is_empty():
                    return stop
        self._take_records(piece, _records(lines))
        return stop

    def _take_records(self, piece: Piece, records: pl.DataFrame) -> None:
        whole = pl.concat_str("text", "trace", separator="\n", ignore_nulls=True)
        for at, message, too_long in records.filter(~pl.col("fits")).select("at", whole, "too_long").iter_rows():
            self._reject(piece, at, message, _TOO_LONG if too_long else "the line does not match the pattern")
        records = records.filter("fits")
        cells = records["groups"].struct.unnest().select(self._groups)
        if self._message and records["trace"].count():
            longer = pl.concat_str(self._message, records["trace"], separator="\n", ignore_nulls=True)
            cells = cells.with_columns(pl.when(records["trace"].is_null()).then(self._message).otherwise(longer))
        rows, reasons = self._typed(cells)
        self._keep(piece, rows)
        for (at, message), reason in zip(
            records[list(reasons)].select("at", whole).iter_rows() if reasons else (), reasons.values(), strict=True
        ):
            self._reject(piece, at, message, reason)

    def _typed(self, cells: pl.DataFrame) -> Decoded:
        unread: dict[int, str] = {}
        for name, word in self.schema.items():
            if name not in self._groups:
                now = pl.lit(self.context.clock(), pl.Int64).cast(pl.Datetime("us", "UTC"))
                cells = cells.with_columns(now.alias(name))
            elif word == "timestamp" and self._time_format:
                times = self._times(cells[name], self._time_format)
                times = blanked(times, ~times.cast(pl.Int64).is_between(FIRST_TIME, LAST_TIME))
                for index in (times.is_null() & cells[name].is_not_null()).arg_true():
                    unread[index] = f"column {name!r}: {shown(cells[name][index])} does not fit time_format"
                cells = cells.with_columns(times.alias(name))
            elif word == "timestamp":
                # Log4j's comma would keep these off the fast path for ISO times.
                cells = cells.with_columns(_with_decimal_point(cells[name]))
        rows, reasons = conform(cells, self.schema, self.context.zone.key)
        if unread:
            kept = pl.int_range(cells.height, eager=True)
            rows = rows.filter(~kept.filter(~kept.is_in(list(reasons))).is_in(list(unread)))
        return rows, reasons | unread

    def _times(self, text: pl.Series, time_format: str) -> pl.Series:
        # Polars reads a bare %f as a count of nanoseconds, and people mean a fraction.
        if ",%f" in time_format:
            text = _with_decimal_point(text)
        time_format = re.sub("[.,]%f", "%.f", time_format)
        if re.search("%[-_0]?[YyGFDsc+]", time_format):
            times = text.str.to_datetime(time_format, time_unit="us", strict=False)
            return times.dt.replace_time_zone("UTC") if "%s" in time_format else times
        # Syslog has no year: take the latest that does not put the line in the future.
        latest = wall_time(self.context.clock(), self.context.zone) + timedelta(days=2)
        this, last = (
            (f"{year} " + text).str.to_datetime(f"%Y {time_format}", time_unit="us", strict=False)
            for year in (latest.year, latest.year - 1)
        )
        return pl.select(pl.when(this.dt.replace_time_zone(None) <= latest).then(this).otherwise(last)).to_series()


def _with_decimal_point(times: pl.Series) -> pl.Series:
    if times.str.count_matches(",", literal=True).max() == 1 and times.str.contains(":[0-9]{2},[0-9]").all():
        return times.str.replace(",", ".", literal=True)
    return times.str.replace("(:[0-9]{2}),([0-9])", "${1}.${2}")


def _records(lines: pl.DataFrame) -> pl.DataFrame:
    """The lines that open a record, each with the `trace` of those that go on from it."""
    if lines["opens"].all():
        return lines.with_columns(trace=pl.lit(None, pl.String))
    lines = lines.with_columns(record=pl.col("opens").cum_sum())
    traces = lines.filter(~pl.col("opens")).group_by("record").agg(trace=pl.col("text").str.join("\n"))
    return lines.filter("opens").join(traces, "record", "left", maintain_order="left")
