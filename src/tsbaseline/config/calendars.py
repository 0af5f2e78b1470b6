"""`[calendars.NAME]`."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, PlainValidator, model_validator

from tsbaseline.config.fields import Names, Section
from tsbaseline.schedule.calendars import Calendar, holidays_of

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_DATES_AS_HOLIDAYS = "holidays takes countries and exchanges; list dates under remove"
_OTHER_SPELLINGS = {
    "holidays": ("country", "countries", "exchange", "exchanges", "market"),
    "weekdays": ("days", "workdays"),
    "add": ("added", "include"),
    "remove": ("removed", "exclude"),
}


def _number(name: str) -> int:
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 2 and weekday.startswith(name):
            return number
    raise ValueError(f"{name!r} is not a weekday; write 'mon', or 'mon-fri' for several")


def _weekdays(value: Any) -> list[str]:
    """`"mon-fri"`, `["sun-thu"]` and `["Mon", "Wed"]` all do."""
    days: set[int] = set()
    for part in ",".join(map(str, _listed(value))).lower().split(","):
        if part.strip():
            first, last = (_number(name.strip()) for name in (part.partition("-")[0], part.rpartition("-")[2]))
            days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return [_WEEKDAYS[number][:3] for number in sorted(days)]


def _places(places: tuple[str, ...]) -> tuple[str, ...]:
    for place in places:
        if place[:1].isdigit():
            raise ValueError(_DATES_AS_HOLIDAYS)
        holidays_of(place)
    return places


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _dates(value: Any) -> list[date]:
    try:
        return sorted({date.fromisoformat(str(day := each).strip()) for each in _listed(value)})
    except ValueError:
        raise ValueError(f"{str(day)!r} is not a date; write 2026-12-24") from None


class CalendarSettings(Section):
    weekdays: Annotated[tuple[str, ...], BeforeValidator(_weekdays)] = ("mon", "tue", "wed", "thu", "fri")
    holidays: Annotated[Names, AfterValidator(_places)] = ()
    add: Annotated[tuple[date, ...], BeforeValidator(_dates)] = ()
    remove: Annotated[tuple[date, ...], BeforeValidator(_dates)] = ()

    @model_validator(mode="before")
    @classmethod
    def _respelled(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = dict(given)
        for key, others in _OTHER_SPELLINGS.items():
            for other in (other for other in others if other in values):
                values[key] = _listed(values.get(key, [])) + _listed(values.pop(other))
        if isinstance(values.get("holidays"), list) and any(isinstance(each, date) for each in values["holidays"]):
            raise ValueError(_DATES_AS_HOLIDAYS)
        return values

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


BUILT_IN_CALENDARS = ("every_day", "workdays")


def _name_or_days(value: Any) -> str | CalendarSettings | None:
    return value if value is None or isinstance(value, str) else CalendarSettings.model_validate(value)


def _as_plain(choice: str | CalendarSettings | None) -> Any:
    # Models are built on first use, and only model_dump counts as one.
    return choice.model_dump(mode="json") if isinstance(choice, CalendarSettings) else choice


# Loading puts the calendar itself in the place of its name, so that stored settings do not depend on later edits.
CalendarChoice = Annotated[str | CalendarSettings | None, PlainValidator(_name_or_days), PlainSerializer(_as_plain)]


def days_of(choice: str | CalendarSettings | None) -> Calendar | None:
    """None stands for every day."""
    if isinstance(choice, str):
        raise TypeError(f"the calendar {choice!r} has not been looked up")
    return choice.calendar() if choice else None
