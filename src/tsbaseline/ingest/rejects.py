"""Bad rows: refuse the load, or keep them for a file that says what is wrong with each."""

from itertools import count
from pathlib import Path

import polars as pl

from tsbaseline.errors import InputError
from tsbaseline.ingest.frames import FAULT, ROW, shown
from tsbaseline.ingest.headers import REJECTS_COLUMNS
from tsbaseline.ingest.rows import Rows, text_of

NAMED = 5
_ADVICE = "Nothing was loaded. Mend the input, or pass --skip-bad to load the other rows."


class Rejects:
    def __init__(self, skip: bool, path: Path) -> None:
        self._skip = skip
        self._path = path
        self.file: Path | None = None
        self.clear()

    def clear(self) -> None:
        self.count = 0
        self._messages: list[str] = []
        self._kept: list[pl.DataFrame] = []

    def collect(self, rows: Rows) -> None:
        faults = rows.faults()
        if faults is None:
            return
        self.count += faults.height
        cells = bad_cells(rows)
        self._messages += described(rows.source, faults.head(NAMED - len(self._messages)), cells)
        if self._skip:
            why = faults.select(pl.lit(rows.source), pl.col("row").cast(pl.String), "header", "reason")
            why.columns = list(REJECTS_COLUMNS)
            self._kept.append(why.hstack(cells))

    def close(self) -> None:
        """Call before the first write to the store, so that no row is dropped without a trace."""
        if not self.count:
            return
        if not self._skip:
            raise refusal(self._messages, self.count, _ADVICE)
        kept = pl.concat(self._kept, how="diagonal")
        table = pl.concat([pl.DataFrame([kept.columns], schema=kept.schema, orient="row"), kept])
        text = table.select(_harmless(pl.all())).write_csv(include_header=False).encode("utf-8-sig")
        self.file = write_beside(self._path, text)


def bad_cells(rows: Rows) -> pl.DataFrame:
    """The text of the bad rows, in the order of their faults."""
    return pl.DataFrame(map(text_of, rows.cells.filter(rows.bad()).drop(ROW, FAULT, *REJECTS_COLUMNS, strict=False)))


def described(source: str, faults: pl.DataFrame, cells: pl.DataFrame, rows_before: int = 0) -> list[str]:
    messages = []
    for position, (row, header, reason) in enumerate(faults.iter_rows()):
        value = cells[header][position] if header in cells.columns else None
        place = f"{source}, row {row - rows_before}" + (f", column {shown(header)}" if header else "")
        subject = "the row" if header is None else "the value" if value is None else shown(value)
        messages.append(f"{place}: {subject} {reason}")
    return messages


def refusal(messages: list[str], bad_rows: int, advice: str) -> InputError:
    more = [f"... and {bad_rows - NAMED:,} more bad rows"] if bad_rows > NAMED else []
    return InputError("\n".join([*messages, *more, advice]))


def _harmless(cell: pl.Expr) -> pl.Expr:
    """A spreadsheet would run a cell that starts like a formula."""
    formula = cell.str.contains(r"^[=+\-@\t\r]") & ~cell.str.contains(r"^[+-][0-9.,]+[a-z]{0,2}$")
    return pl.when(formula).then(cell.str.replace("^", "'")).otherwise(cell)


def write_beside(path: Path, content: bytes) -> Path:
    """Write to `path`, or to `NAME.2.csv` and so on if something else is there."""
    numbers = count(2)
    candidate = path
    while True:
        try:
            with candidate.open("xb") as file:
                file.write(content)
            return candidate
        except FileExistsError:
            if candidate.is_file() and candidate.stat().st_size == len(content) and candidate.read_bytes() == content:
                return candidate
            candidate = path.with_name(f"{path.stem}.{next(numbers)}{path.suffix}")
        except OSError as error:
            raise InputError(
                f"cannot write the bad rows to {path}: {error.strerror}; choose a place with --rejects"
            ) from None
