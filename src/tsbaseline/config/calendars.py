"""`[calendars.NAME]`."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from tsbaseline.config.fields import Names, Section
from tsbaseline.schedule.calendars import Calendar, holidays_of

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
BUILT_IN_CALENDARS = {"every_day": None, "workdays": Calendar()}


def _number(name: str) -> int:
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 2 and weekday.startswith(name):
            return number
    raise ValueError(f"{name!r} is not a weekday; write 'mon', or 'mon-fri' for several")


def _weekdays(value: Any) -> list[str]:
    """`"mon-fri"`, `["sun-thu"]` and `["Mon", "Wed"]` all do."""
    days: set[int] = set()
    for part in ",".join(map(str, value if isinstance(value, list | tuple) else [value])).lower().split(","):
        if part.strip():
            first, last = (_number(name.strip()) for name in (part.partition("-")[0], part.rpartition("-")[2]))
            days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return [_WEEKDAYS[number][:3] for number in sorted(days)]


def _places(places: tuple[str, ...]) -> tuple[str, ...]:
    for place in places:
        holidays_of(place)
    return places


class CalendarSettings(Section):
    weekdays: Annotated[tuple[str, ...], BeforeValidator(_weekdays)] = ("mon", "tue", "wed", "thu", "fri")
    holidays: Annotated[Names, AfterValidator(_places)] = ()
    add: tuple[date, ...] = ()
    remove: tuple[date, ...] = ()

    @model_validator(mode="after")
    def _has_days(self) -> Self:
        if both := set(self.add) & set(self.remove):
            raise ValueError(f"{min(both)} is both added and removed")
        if not self.weekdays:
            raise ValueError("weekdays must name at least one day")
        return self

    def calendar(self) -> Calendar:
        return Calendar(
            frozenset(map(_number, self.weekdays)), self.holidays, frozenset(self.add), frozenset(self.remove)
        )
