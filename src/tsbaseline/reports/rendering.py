"""A report's rows as HTML, Markdown and CSV."""

import csv
import io
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import repeat
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from tsbaseline.config.reports import Format
from tsbaseline.reports.cells import column_in_csv, in_markdown, is_number, percent, shown
from tsbaseline.reports.content import Listing
from tsbaseline.reports.periods import Period, Periods
from tsbaseline.schedule.durations import spoken
from tsbaseline.schedule.instants import DAY, Instant, to_datetime

_HEADINGS = {
    "business_time": "For",
    "cutoff": "Cut-off",
    "finished_at": "Finished",
    "minutes_late": "Late by",
    "minutes_to_spare": "To spare",
    "minutes_taken": "Took",
    "usual_minutes": "Usually",
    "slower_percent": "Slower by",
    "on_time_percent": "Rate",
    "worst_minutes_late": "Worst, late by",
    "median_minutes_late": "Median, late by",
}


@dataclass(frozen=True)
class Shown:
    """The first rows of a listing in words. `more` counts the rest."""

    key: str
    title: str
    total: int
    more: int
    headings: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    records: list[dict[str, Any]]


@dataclass(frozen=True)
class Page:
    title: str
    periods: Periods
    period: Period
    as_of: Instant
    listings: list[Listing]
    max_rows: int

    def rendered(self, kind: Format) -> str:
        if kind == "csv":
            return self._csv()
        zone = self.periods.zone
        return _template(kind).render(
            title=self.title,
            covers=self.periods.in_words(self.period),
            zone=zone,
            as_of=f"{to_datetime(self.as_of, zone):%a %d %b %Y %H:%M}",
            provisional=self.as_of < self.period.due,
            hourly=self.period.end - self.period.start < DAY * 0.9,
            counts=self.counts,
            headline=self._headline(),
            sections=self._sections,
        )

    @cached_property
    def counts(self) -> dict[str, int]:
        """Empty without the built-in sections."""
        rows = {listing.key: listing.rows for listing in self.listings if listing.key}
        if not rows:
            return {}
        _, deadlines, on_time, _ = rows["trend"][-1]
        status = next(each for each in self.listings if each.key == "cutoffs").columns.index("status")
        return {key: len(each) for key, each in rows.items()} | {
            "deadlines": deadlines,
            "on_time": on_time,
            "deadlines_before": sum(row[1] for row in rows["trend"][:-1]),
            "on_time_before": sum(row[2] for row in rows["trend"][:-1]),
            "periods_before": sum(row[1] > 0 for row in rows["trend"][:-1]),
            "cutoffs_missed": sum(row[status] in ("missed", "late") for row in rows["cutoffs"]),
        }

    def _headline(self) -> str:
        counts = self.counts
        if not counts.get("deadlines"):
            return "No baseline was due." if counts else ""
        rate = 100 * counts["on_time"] / counts["deadlines"]
        text = f"{counts['on_time']:,} of {counts['deadlines']:,} deadlines met ({percent(rate)})"
        if not counts["deadlines_before"]:
            return text + "."
        before = 100 * counts["on_time_before"] / counts["deadlines_before"]
        way = "level with" if percent(rate) == percent(before) else "up from" if rate > before else "down from"
        span = f"{counts['periods_before']} periods" if counts["periods_before"] > 1 else "period"
        return f"{text}, {way} {percent(before)} in the {span} before."

    @cached_property
    def _sections(self) -> list[Shown]:
        return [self._shown(listing) for listing in self.listings]

    def _shown(self, listing: Listing) -> Shown:
        key, zone, rows = listing.key, self.periods.zone, listing.rows
        if key == "trend":
            rows = rows[next((place for place, row in enumerate(rows) if row[1]), len(rows)) :]
        first = rows if key == "trend" else rows[: self.max_rows]
        names = listing.columns
        return Shown(
            key,
            listing.title,
            len(rows),
            len(rows) - len(first),
            [_HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in names] if key else names,
            [any(is_number(row[place]) for row in first) for place in range(len(names))],
            [
                [shown(value, zone, name if key else "") for name, value in zip(names, row, strict=True)]
                for row in first
            ],
            [dict(zip(names, row, strict=True)) for row in first],
        )

    def _csv(self) -> str:
        """One table that a spreadsheet can filter by `section`; sections share the columns of the same name."""
        zone, text = self.periods.zone, io.StringIO()
        # A user's query may repeat a name, so a column is its name and which occurrence of it.
        own = [
            [(name, listing.columns[:place].count(name)) for place, name in enumerate(listing.columns)]
            for listing in self.listings
        ]
        columns = list(dict.fromkeys(column for each in own for column in each))
        writer = csv.writer(text)
        writer.writerow(["section", *column_in_csv([name for name, _ in columns], zone)])
        for listing, names in zip(self.listings, own, strict=True):
            filled = dict(zip(names, zip(*listing.rows, strict=True), strict=False))
            cells = (column_in_csv(filled[each], zone) if each in filled else repeat("") for each in columns)
            label = column_in_csv([listing.key or listing.title], zone) * len(listing.rows)
            writer.writerows(zip(label, *cells, strict=False))
        # Without the byte order mark, Excel does not read UTF-8.
        return "\ufeff" + text.getvalue()


@cache
def _template(kind: str) -> Template:
    environment = Environment(
        loader=PackageLoader("tsbaseline.reports"),
        autoescape=kind == "html",
        finalize=in_markdown if kind == "md" else None,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"percent": percent, "minutes": lambda minutes: spoken(abs(minutes) * 60)}
    return environment.get_template(f"report.{kind}.jinja")
