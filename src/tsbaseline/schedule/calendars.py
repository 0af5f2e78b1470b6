"""Which days count: weekdays, less holidays, with dates added and removed."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from typing import Any

from tsbaseline.errors import ConfigError, did_you_mean

_LONGEST_CLOSURE_DAYS = 3700


@dataclass(frozen=True)
class Calendar:
    """Weekdays count from Monday as 0. `holidays` is a country (`DE`), a region of one (`DE-BY`) or an exchange."""

    weekdays: frozenset[int] = frozenset(range(5))
    holidays: tuple[str, ...] = ()
    added: frozenset[date] = frozenset()
    removed: frozenset[date] = frozenset()

    def __contains__(self, day: date) -> bool:
        if day in self.added or day in self.removed:
            return day in self.added
        return day.weekday() in self.weekdays and not any(day in holidays_of(place) for place in self.holidays)

    def next_after(self, day: date) -> date:
        for ahead in range(1, _LONGEST_CLOSURE_DAYS):
            if day + timedelta(ahead) in self:
                return day + timedelta(ahead)
        raise ConfigError(f"a calendar has no day in the ten years after {day}")


@cache
def holidays_of(place: str) -> Any:
    import holidays

    code, _, region = place.upper().replace("_", "-").partition("-")
    countries, exchanges = holidays.list_supported_countries(), holidays.list_supported_financial()
    if code in countries:
        if region and region not in countries[code]:
            raise ValueError(f"{code} has no region {region!r}; it has {', '.join(countries[code]) or 'none'}")
        return holidays.country_holidays(code, subdiv=region or None)
    if code in exchanges and not region:
        return holidays.financial_holidays(code)
    hint = did_you_mean(code, [*countries, *exchanges])
    raise ValueError(f"{place!r} is no country code (DE, US-CA) or exchange (NYSE) with known holidays{hint}")
