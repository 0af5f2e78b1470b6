"""Dates and times as people and programs write them, taken apart."""

import polars as pl

from tsbaseline.ingest.rows import Habit
from tsbaseline.schedule.instants import DAY, HOUR, MINUTE, SECOND

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:cut]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for cut in (3, 4, None)}
# Names such as CST, IST and BST mean different offsets in different countries, and are not read.
_ZONE_HOURS = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONE_HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_PARTS = r"""(?x)^
    (?: (?P<a>[0-9]{1,4}|[a-z]{3,9}) (?P<mark>[-/.,\ ]+) (?P<b>[0-9]{1,2}|[a-z]{3,9})
        (?P<gap>[-/.,\ ]+) (?P<c>[0-9]{1,4})
      | (?P<packed>[0-9]{8}) )
    (?: (?P<before_clock>t|_|:|,?\ (?:at\ )?) (?P<hour>[0-9]{1,2})
        (?: [:.]?(?P<minute>[0-9]{2}) (?: [:.]?(?P<second>[0-9]{2}) (?:[.,](?P<fraction>[0-9]+))? )? )?
        \ ?(?:(?P<half>[ap])\.?m\.?)?
        \ ?(?P<zone>[a-z]{1,4})?
        (?: (?P<sign>[+-]) (?P<hours>[0-9]{1,2}) (?::?(?P<minutes>[0-9]{2}))? (?:\ ?\[.+\]|\ \(.+\)|\ [a-z]{3,4})? )?
    )?$"""
_DAYS_FROM_1900_TO_1970 = 25569

_UNREADABLE = "is not a date or time; write it as 2026-03-01, 2026-03-01 09:30:00 or 2026-03-01T09:30:00Z"
AMBIGUOUS_ORDER = "could be day first or month first, and nothing in the file settles it; pass --date-order dmy or mdy"


def _number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False)


def take_apart(text: pl.Series, date_order: Habit, *, day_numbers: bool) -> pl.DataFrame:
    """For each text: `wall`, the clock's microseconds since 1970; its `offset` if it has one; `is_date`; `fault`.

    With `day_numbers`, a five-digit number is a spreadsheet's count of days.
    """
    plain = (
        text.str.to_lowercase()
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?", "")
        .str.replace(r"([0-9])(?:st|nd|rd|th)\b", "$1")
        .str.replace(r"^([0-9]{8})([0-9]{4}(?:[0-9]{2})?z?)$", "${1}t$2")
        # As `date` prints it, with the year last.
        .str.replace(r"^([a-z]{3} [0-9]{1,2}) ([0-9]{2}:.+) ([0-9]{4})$", "$1 $3 $2")
    )
    parts = _with_date(plain.str.extract_groups(_PARTS).struct.unnest(), date_order)
    clock, offset, zone = _clock(), _offset(), pl.col("zone")
    readable = (zone.is_null() & offset.is_null()) | (offset.abs() <= 18 * HOUR)
    wall = pl.when(readable).then(pl.col("date").cast(pl.Int64) * DAY + clock)
    parts = parts.select("ambiguous", wall=wall, offset=offset, is_date=pl.col("hour").is_null())
    if parts["wall"].has_nulls():
        parts = _with_counts(parts, plain, day_numbers)
    fault = pl.when("ambiguous").then(pl.lit(AMBIGUOUS_ORDER)).when(pl.col("wall").is_null()).then(pl.lit(_UNREADABLE))
    return parts.select("wall", "offset", "is_date", fault=fault)


def _with_date(parts: pl.DataFrame, date_order: Habit) -> pl.DataFrame:
    a, b, c, packed = _number("a"), _number("b"), _number("c"), _number("packed")
    year_first = (pl.col("a").str.len_bytes() == 4) & a.is_not_null()
    digits = pl.col("c").str.len_bytes()
    in_figures = ~year_first & a.is_not_null() & b.is_not_null()
    # 24-01-02 could start with its year.
    has_year = (digits == 4) | ((digits == 2) & ~(in_figures & (pl.col("mark") == "-")))
    # In "Mar 14 01:00:00" the 01 is the hour, not the year or the day.
    is_hour = (digits < 4) & pl.col("before_clock").eq_missing(":") & pl.col("gap").str.contains(" ", literal=True)
    has_year &= ~is_hour
    open_order = in_figures & has_year
    only_dmy, only_mdy = open_order & a.is_between(13, 31) & (b <= 12), open_order & b.is_between(13, 31) & (a <= 12)
    either = open_order & a.is_between(1, 12) & b.is_between(1, 12) & (a != b)
    seen = parts.select(dmy=only_dmy.any(), mdy=only_mdy.any(), either=either.any()).row(0, named=True)
    for way in ("dmy", "mdy"):
        if seen[way]:
            date_order.see(way)
    order = date_order.way() if seen["either"] else date_order.given
    month_first = a.is_null() | (open_order & (pl.lit(order == "mdy") if order else only_mdy))
    named_a, named_b = (pl.col(name).replace_strict(_MONTHS, default=_number(name)) for name in "ab")
    full_year = pl.when(digits == 4).then(c).when(c < 70).then(c + 2000).otherwise(c + 1900)
    ymd = (
        pl.when(packed.is_not_null())
        .then(packed)
        .when(year_first & (digits <= 2) & ~is_hour)
        .then(a * 10000 + named_b * 100 + c)
        .when(has_year & month_first)
        .then(full_year * 10000 + named_a * 100 + b)
        .when(has_year & (a <= 31))
        .then(full_year * 10000 + named_b * 100 + a)
    )
    # Dates with dots are written day first wherever they are in use.
    ambiguous = (either & ~pl.col("mark").str.starts_with(".") & pl.lit(order is None)).fill_null(False)
    date = pl.when(~ambiguous & (ymd >= 10000000)).then(ymd).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    return parts.with_columns(date=date, ambiguous=ambiguous)


def _clock() -> pl.Expr:
    hour, minute, second = (_number(name).fill_null(0) for name in ("hour", "minute", "second"))
    fraction = pl.col("fraction").str.head(6).str.pad_end(6, "0").cast(pl.Int64).fill_null(0)
    half = pl.col("half")
    of_day = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + (half == "p").cast(pl.Int64) * 12)
    clock = of_day * HOUR + minute * MINUTE + second * SECOND + fraction
    return pl.when((minute < 60) & (second <= 60) & (clock <= DAY)).then(clock)


def _offset() -> pl.Expr:
    named = pl.col("zone").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64) * HOUR
    size = _number("hours") * HOUR + _number("minutes").fill_null(0) * MINUTE
    return pl.when(pl.col("sign") == "+").then(size).when(pl.col("sign") == "-").then(-size).otherwise(named)


def _with_counts(parts: pl.DataFrame, text: pl.Series, day_numbers: bool) -> pl.DataFrame:
    """Unix times from 1973 to 2128, in the unit that their size implies, and a spreadsheet's days."""
    count = text.str.extract_groups(r"^(?P<whole>[0-9]{5,19})(?:[.,](?P<part>[0-9]+))?$").struct.unnest()
    whole, part = _number("whole"), ("0." + pl.col("part").fill_null("0")).cast(pl.Float64)
    unix = pl.coalesce(
        *(
            pl.when(whole.is_between(10**8 * per_second, 5 * 10**9 * per_second)).then(
                whole * (SECOND // per_second) + (part * (SECOND // per_second)).round().cast(pl.Int64)
            )
            for per_second in (1, 1000, SECOND)
        ),
        pl.when(whole >= 10**17).then(whole // 1000),
    )
    days = (whole - _DAYS_FROM_1900_TO_1970) * DAY + (part * (DAY // 1000)).round().cast(pl.Int64) * 1000
    counts = count.select(unix=unix, days=pl.when(pl.lit(day_numbers) & (whole < 100_000)).then(days))
    unread = pl.col("wall").is_null()
    return parts.hstack(counts).with_columns(
        wall=pl.coalesce("wall", "unix", "days"),
        offset=pl.when(unread & pl.col("unix").is_not_null()).then(0).otherwise("offset"),
        is_date=pl.when(unread).then((pl.col("days") % DAY == 0).fill_null(False)).otherwise("is_date"),
    )
