"""The periods that a report covers, when each is due, and what it is called."""

from dataclasses import dataclass
from datetime import timedelta
from zoneinfo import ZoneInfo

from tsbaseline.config.reports import Report
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.cron import cron_for
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.grid import CronGrid, Grid, grid_of, slack_of
from tsbaseline.schedule.instants import DAY, Instant, at_clock_time, from_wall_time, to_datetime, wall_time


@dataclass(frozen=True)
class Period:
    """`[start, end)`."""

    start: Instant
    end: Instant
    due: Instant


class Periods:
    """On a calendar, what falls due on a day off joins the next report. Weeks and months stay whole, and wait."""

    def __init__(self, report: Report, settings: Settings) -> None:
        self.zone = ZoneInfo(report.timezone or settings.timezone)
        self._calendar = settings.calendar(report.calendar)
        every = report.every or Duration(days=1)
        self._grid: Grid = grid_of(every, report.offset, self.zone)
        self._least_delay = max(0, report.offset.about - slack_of(report.offset) - DAY)
        self._joins = every.about <= DAY
        self._named_by_day = every.follows_calendar
        if report.cron:
            self._grid = CronGrid(report.cron, report.offset, self.zone)
            self._named_by_day = len(cron_for(report.cron).times_of_day) == 1
            month_day, month, weekday = report.cron.split()[2:] or ["?", "?", "?"]
            self._joins = report.cron.strip() in ("@hourly", "@daily", "@midnight") or (
                month_day == month == "*" and any(sign in weekday for sign in "*,-")
            )

    def holding(self, instant: Instant) -> Period:
        start, end = self._grid.floor(instant), self._grid.next_after(instant)
        while self._joins and self._due(start) != self._grid.fires_at(start):
            start = self._grid.floor(start - 1)
        while self._joins and self._due(end) != self._grid.fires_at(end):
            end = self._grid.next_after(end)
        return Period(start, end, self._due(end))

    def asked_for(self, instant: Instant) -> Period:
        """Midnight stands for a date, which means the period named after it, even if that begins at 07:00."""
        day = wall_time(instant, self.zone).date()
        if self._named_by_day and instant == at_clock_time(day, 0, self.zone):
            instant = at_clock_time(day, DAY, self.zone) - 1
        return self.holding(instant)

    def last_due(self, now: Instant) -> Period:
        period = self.holding(now - self._least_delay)
        while period.due > now:
            period = self.holding(period.start - 1)
        return period

    def leading_to(self, period: Period, count: int) -> list[Period]:
        found = [period]
        while len(found) < count:
            found.insert(0, self.holding(found[0].start - 1))
        return found

    def file_stem(self, period: Period) -> str:
        start = to_datetime(period.start, self.zone)
        if self._named_by_day:
            return f"{start:%Y-%m-%d}"
        # An hour that comes twice needs two names.
        return f"{start:%Y-%m-%dT%H%M%z}" if start.fold else f"{start:%Y-%m-%dT%H%M}"

    def in_words(self, period: Period) -> str:
        start, end = wall_time(period.start, self.zone), wall_time(period.end, self.zone)
        if any((start.hour, start.minute, end.hour, end.minute)):
            return f"{start:%a %d %b %Y %H:%M} to {end:%a %d %b %H:%M}"
        last = end - timedelta(days=1)
        if start.day == end.day == 1 and (last - start).days < 31:
            return f"{start:%B %Y}"
        return f"{start:%A %d %B %Y}" if last == start else f"{start:%a %d %b} to {last:%a %d %b %Y}"

    def _due(self, end: Instant) -> Instant:
        due = self._grid.fires_at(end)
        wall = wall_time(due, self.zone)
        if self._calendar is None or wall.date() in self._calendar:
            return due
        return from_wall_time(wall + (self._calendar.next_after(wall.date()) - wall.date()), self.zone)
