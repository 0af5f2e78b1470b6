"""Make one report: its files, and then its row."""

import json
import os
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import duckdb

from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, InputError, QueryError, did_you_mean
from tsbaseline.reports.content import Listing, built_in_listings, users_listing
from tsbaseline.reports.periods import Period, Periods
from tsbaseline.schedule.instants import DAY, Instant, to_datetime
from tsbaseline.store import Store
from tsbaseline.store.sqltext import literal, timestamp
from tsbaseline.store.tables import BASELINES_MARK, CUTOFFS_MARK, REHEARSAL_MARK, REPORTS

_FOLDER_NAME = re.compile(r"\w([\w .-]{0,98}\w)?")


@dataclass(frozen=True)
class MadeReport:
    """The bounds are in the report's zone. It is `provisional` if not all was known that will be when it is due."""

    period_start: datetime
    period_end: datetime
    files: list[Path]
    provisional: bool = False


def make_report(store: Store, settings: Settings, name: str, day: Instant | None, now: Instant) -> MadeReport:
    """Of the period that holds `day`, by default the last complete one. The schedule still writes its own."""
    if name not in settings.reports:
        raise InputError(f"there is no report {name!r}{did_you_mean(name, settings.reports)}")
    periods = Periods(settings.reports[name], settings)
    period = periods.holding(periods.holding(now).start - 1) if day is None else periods.asked_for(day)
    if period.start > now:
        raise InputError(f"{periods.in_words(period)} has not begun")
    evaluated = [(store.mark(mark) or {}).get("until") for mark in (BASELINES_MARK, CUTOFFS_MARK)]
    # Past what has been evaluated, work that finished would look missed.
    known_until = min(
        [now, *store.marks(REHEARSAL_MARK).values(), *(until for until in evaluated if until is not None)]
    )
    if known_until < period.start:
        raise InputError(f"the store has not been evaluated as far as {periods.in_words(period)}; use `tsbaseline run`")
    return write_report(store, settings, name, period, min(period.due, known_until))


def write_report(store: Store, settings: Settings, name: str, period: Period, as_of: Instant) -> MadeReport:
    from tsbaseline.reports.rendering import Page

    report, folder = settings.reports[name], _folder(settings, name)
    periods = Periods(report, settings)
    listings = listings_of(store, settings, name, period, as_of)
    page = Page(report.title or name, periods, period, as_of, listings, report.max_rows)
    texts = {folder / f"{periods.file_stem(period)}.{kind}": page.rendered(kind) for kind in report.formats}
    for path, text in texts.items():
        _replace(path, text)
    counts = {key: page.counts.get(key, "NULL") for key in ("deadlines", "on_time", "misses", "near_misses")}
    store.write(
        REPORTS.name,
        f"""SELECT {timestamp(period.due)} AS ts, {literal(name)} AS report, {timestamp(period.start)} AS period_start,
            {timestamp(period.end)} AS period_end, {timestamp(as_of)} AS as_of,
            {", ".join(f"{count} AS {key}" for key, count in counts.items())},
            {literal(json.dumps([str(path) for path in texts]))} AS files""",
    )
    start, end = (to_datetime(bound, periods.zone) for bound in (period.start, period.end))
    return MadeReport(start, end, list(texts), as_of < period.due)


def listings_of(store: Store, settings: Settings, name: str, period: Period, as_of: Instant) -> list[Listing]:
    report, listings = settings.reports[name], []
    if report.built_in:
        trend = Periods(report, settings).leading_to(period, 14 if period.end - period.start < 6 * DAY else 6)
        try:
            listings = built_in_listings(store, trend, as_of)
        except duckdb.Error as error:
            raise QueryError(str(error)) from None
    return listings + [users_listing(store, section, settings.folder, period, as_of) for section in report.sections]


def check_reports(store: Store, settings: Settings, now: Instant) -> list[str]:
    """The problems of every enabled report. Users' sections are run for its last period."""
    problems = []
    for name, report in settings.reports.items():
        try:
            _folder(settings, name)
            period = Periods(report, settings).last_due(now)
        except ConfigError as error:
            problems.append(f"reports.{name}: {error}")
            continue
        for section in report.sections if report.enabled else ():
            try:
                users_listing(store, section, settings.folder, period, period.due)
            except (ConfigError, QueryError) as error:
                problems.append(f"reports.{name}: {error}")
    return problems


def _folder(settings: Settings, name: str) -> Path:
    if not _FOLDER_NAME.fullmatch(name):
        raise ConfigError("a report's name is its folder's: use letters and digits, with _ - . or spaces between them")
    return settings.folder / Path(settings.reports[name].output).expanduser() / name


def _replace(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, also after a power cut."""
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("x", encoding="utf-8", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None
