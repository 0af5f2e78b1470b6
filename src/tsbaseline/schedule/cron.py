"""Cron texts, stepped on the local calendar so that clock changes neither double nor drop a deadline."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from tsbaseline.errors import ConfigError
from tsbaseline.schedule.calendars import Calendar
from tsbaseline.schedule.instants import Instant, from_wall_time, to_instant, wall_time

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ONE_DAY = timedelta(days=1)
_LONGEST_PAUSE_DAYS = 15_000


class Cron:
    """Minute, hour, day of month, month, weekday. It fires only on the calendar's days. See `cron_for`."""

    def __init__(self, text: str, calendar: Calendar | None = None) -> None:
        self._calendar = calendar
        fields = _ALIASES.get(text.strip().lower(), text).split()
        if len(fields) != 5:
            raise ValueError(f"{text!r} is not a cron text of five fields, such as '0 9 * * *'")
        if any(re.match(r"r\b", field, re.IGNORECASE) for field in fields):
            raise ValueError(f"{text!r} has a random field, and so would mean another time in every process")
        self._day_fields = " ".join(["0", "0", *fields[2:]])
        self._every_day = fields[2:] == ["*", "*", "*"]
        if fields == ["0", "0", "*", "*", "*"]:
            # The default schedule, spared the import that every command would pay for.
            minutes, hours = [0], [0]
        else:
            minutes, hours = _minutes_and_hours(text, fields)
        self.times_of_day = [time(hour, minute) for hour in hours for minute in minutes]
        self._every_hour = len(hours) == 24

    def between(self, start: Instant, end: Instant, zone: ZoneInfo) -> list[Instant]:
        """The fire times in `[start, end)`."""
        found: set[Instant] = set()
        last_day = wall_time(end, zone).date()
        for day in self._days(wall_time(start, zone).date() - _ONE_DAY, forward=True):
            if day > last_day:
                break
            found.update(_fires_on(self, day, zone))
        return sorted(fire for fire in found if start <= fire < end)

    def next_after(self, instant: Instant, zone: ZoneInfo) -> Instant:
        days = self._days(wall_time(instant, zone).date() - _ONE_DAY, forward=True)
        return next(fire for day in days for fire in _fires_on(self, day, zone) if fire > instant)

    def last_at_or_before(self, instant: Instant, zone: ZoneInfo) -> Instant:
        days = self._days(wall_time(instant, zone).date(), forward=False)
        return next(fire for day in days for fire in reversed(_fires_on(self, day, zone)) if fire <= instant)

    def _days(self, first: date, *, forward: bool) -> Iterator[date]:
        """The matching days from `first` on, in either direction."""
        step = _ONE_DAY if forward else -_ONE_DAY
        day = found = first - step
        while abs((day - found).days) < _LONGEST_PAUSE_DAYS:
            day = day + step if self._every_day else _matching_day(self._day_fields, day, forward)
            if self._calendar is None or day in self._calendar:
                yield (found := day)
        raise ConfigError(f"a schedule does not fall on any day of its calendar for decades around {first}")


@cache
def cron_for(text: str, calendar: Calendar | None = None) -> Cron:
    return Cron(text, calendar)


def _minutes_and_hours(text: str, fields: list[str]) -> tuple[list[int], list[int]]:
    from croniter import CroniterError, croniter

    try:
        minutes, hours = croniter.expand(" ".join(fields))[0][:2]
        croniter(" ".join(fields), datetime(2000, 1, 1)).get_next()
    except CroniterError as error:
        raise ValueError(f"{text!r} is not a cron text that ever fires: {error}") from None
    return (
        list(range(60)) if minutes == ["*"] else sorted(minutes),
        list(range(24)) if hours == ["*"] else sorted(hours),
    )


@lru_cache(maxsize=65536)
def _matching_day(day_fields: str, day: date, forward: bool) -> date:
    from croniter import croniter

    days = croniter(day_fields, datetime.combine(day, time()))
    found: datetime = days.get_next(datetime) if forward else days.get_prev(datetime)
    return found.date()


@lru_cache(maxsize=4096)
def _fires_on(cron: Cron, day: date, zone: ZoneInfo) -> list[Instant]:
    """A chosen hour fires once a day, even when skipped or repeated; "every hour" fires 23 or 25 times."""
    walls = [datetime.combine(day, clock) for clock in cron.times_of_day]
    fires = {from_wall_time(wall, zone) for wall in walls}
    if cron._every_hour:
        repeats = ((wall, to_instant(wall.replace(tzinfo=zone, fold=1))) for wall in walls)
        fires.update(fire for wall, fire in repeats if wall_time(fire, zone) == wall)
    return sorted(fires)


def day_rule_note(text: str) -> str | None:
    """What a cron text means if it sets both day of month and weekday, which is seldom what its writer meant."""
    fields = text.split()
    if len(fields) != 5 or fields[2] in ("*", "?") or fields[4] in ("*", "?"):
        return None
    minute, hour, day, month, weekday = fields
    # Classic cron takes "*/2" for an unset field and so wants both to match. Here it is a list like any other.
    stepped = " A step such as */2 counts as set, unlike in classic cron." if "*" in day + weekday else ""
    rule = f"it fires on every day that matches either: day {day} of the month or weekday {weekday}.{stepped}"
    if _names_a_position(day, weekday):
        rule = "with '#', 'L' as a weekday or 'W' as a day, the usual rule that either may match does not hold."
    first_monday = f"{minute} {hour} * {month} mon#1"
    return f"{text!r} sets both day of month and weekday; {rule} For the first Monday write {first_monday!r}."


def _names_a_position(day: str, weekday: str) -> bool:
    return "w" in day.lower() or "#" in weekday or "l" in weekday.lower()
