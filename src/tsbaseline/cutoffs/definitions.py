"""A cut-off's settings made whole, and the rules that hold between cut-offs."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from zoneinfo import ZoneInfo

from tsbaseline.config.cutoffs import Cutoff
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.calendars import Calendar
from tsbaseline.schedule.cron import Cron, cron_for
from tsbaseline.schedule.instants import DAY, HOUR, MINUTE, Instant

_LABELS = {"notifications", "notify", "owner", "description"}


@dataclass(frozen=True)
class Definition:
    name: str
    settings: Cutoff
    zone: ZoneInfo
    calendar: Calendar | None

    @cached_property
    def cron(self) -> Cron | None:
        schedule = self.settings.schedule
        return cron_for(schedule, self.calendar) if schedule else None

    @cached_property
    def advance(self) -> int:
        """By default half the shortest time between two cut-offs: an arrival counts for the nearer one."""
        if self.settings.max_advance:
            return self.settings.max_advance.about
        times = [time.hour * HOUR + time.minute * MINUTE for time in self.cron.times_of_day] if self.cron else [0]
        shortest = min(later - earlier for earlier, later in pairwise([*times, times[0] + DAY]))
        if shortest == DAY and self.cron:
            # Any year shows whether it ever falls on two days in a row.
            fires = _fires_of_a_year(self.cron)
            shortest = min((later - earlier for earlier, later in pairwise(fires)), default=2 * DAY)
        return min(shortest // 2, DAY)

    @cached_property
    def rule(self) -> str:
        """Changes whenever a status could."""
        days = self.calendar and [sorted(map(str, part)) for part in vars(self.calendar).values()]
        return json.dumps([self.settings.model_dump(exclude=_LABELS, exclude_defaults=True), self.zone.key, days])

    def due_for(self, arrival: Instant) -> Instant:
        """The planned cut-off that an arrival counts for."""
        assert self.cron
        coming = self.cron.next_after(arrival - 1, self.zone)
        return coming if coming - arrival <= self.advance else self.cron.last_at_or_before(arrival, self.zone)


@cache
def _fires_of_a_year(cron: Cron) -> list[Instant]:
    return cron.between(20_000 * DAY, 20_366 * DAY, ZoneInfo("UTC"))


def enabled_cutoffs(settings: Settings) -> dict[str, Definition]:
    return {
        name: Definition(name, each, ZoneInfo(each.timezone or settings.timezone), settings.calendar(each.calendar))
        for name, each in settings.cutoffs.items()
        if each.enabled
    }


def conflicts(settings: Settings) -> list[str]:
    """A flow has cut-offs as a whole or at its nodes, not both, and at most one duration cut-off."""
    cutoffs = {name: each for name, each in settings.cutoffs.items() if each.enabled}
    by_flow: list[dict[tuple[str, ...], list[str]]] = [defaultdict(list) for _ in range(4)]
    whole, at_nodes, durations, loose = by_flow
    for name, each in cutoffs.items():
        if each.flow:
            (at_nodes if each.task else whole)[each.flow].append(name)
        else:
            loose[(each.node,)].append(name)
        if each.max_duration:
            durations[each.flow or (each.node,)].append(name)
    problems = []
    for flow, names in whole.items():
        if nodes := at_nodes[flow] + [name for task in flow for name in loose[(task,)]]:
            problems.append(
                f"cutoffs.{names[0]} watches the whole flow {' -> '.join(flow)} and cutoffs.{nodes[0]} one of "
                "its nodes; a flow has cut-offs at flow level or at node level, not both"
            )
    problems += [
        f"cutoffs.{names[0]} and cutoffs.{names[1]} both set max_duration on {' -> '.join(flow)}; "
        "a flow has at most one duration cut-off"
        for flow, names in durations.items()
        if len(names) > 1
    ]
    return [f"{settings.file or 'configuration'}: {problem} (or set enabled = false on one)" for problem in problems]
