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
        return self._nearest(day, 1)

    def last_before(self, day: date) -> date:
        return self._nearest(day, -1)

    def _nearest(self, day: date, direction: int) -> date:
        for distance in range(1, _LONGEST_CLOSURE_DAYS):
            if (found := day + timedelta(distance * direction)) in self:
                return found
        raise ConfigError(f"a calendar has no day in the ten years {'after' if direction > 0 else 'before'} {day}")


EVERY_DAY = Calendar(frozenset(range(7)))


@cache
def holidays_of(place: str) -> Any:
    import holidays
    from holidays.registry import COUNTRIES, FINANCIAL

    # The package's own lists of what it supports import every country.
    codes = {name.upper(): names[1] for names in (*COUNTRIES.values(), *FINANCIAL.values()) for name in names}
    code, _, region = place.strip().upper().replace("_", "-").partition("-")
    if (found := codes.get(code.replace(" ", ""))) is None:
        hint = did_you_mean(code, codes)
        raise ValueError(f"{place!r} is no country code (DE, US-CA) or exchange (NYSE) with known holidays{hint}")
    whole = getattr(holidays, found)()
    if not region:
        return whole
    regions = {name.upper().replace("_", "-"): name for name in (*whole.subdivisions, *whole.subdivisions_aliases)}
    if region not in regions:
        raise ValueError(f"{code} has no region {region!r}; it has {', '.join(whole.subdivisions) or 'none'}")
    return type(whole)(subdiv=regions[region])
