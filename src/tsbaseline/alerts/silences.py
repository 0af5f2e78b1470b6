"""When a channel is not to be told: silences and quiet hours."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from tsbaseline.alerts.rows import fetched, plain
from tsbaseline.config.alerts import QuietHours
from tsbaseline.config.fields import clock_micros
from tsbaseline.config.settings import Settings
from tsbaseline.config.worker import Selection
from tsbaseline.schedule.instants import DAY, Instant, at_clock_time, wall_time, zone_named
from tsbaseline.store import Range, Store
from tsbaseline.store.tables import SILENCES

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# Quiet hours can cover every hour of the week.
_LONGEST_QUIET = 8 * DAY


@dataclass(frozen=True)
class Silence:
    """It holds in `[starts_at, ends_at)` for events that match every pattern that is set."""

    id: str
    source: str | None
    kind: str | None
    task: str | None
    channel: str | None
    starts_at: Instant
    ends_at: Instant
    who: str
    why: str | None

    @cached_property
    def _selections(self) -> list[Selection]:
        return [Selection([pattern or "*"]) for pattern in (self.source, self.kind, self.task, self.channel)]

    def matches(self, source: str, kind: str, task: str | None, channel: str) -> bool:
        return all(
            name in chosen for name, chosen in zip((source, kind, task or "", channel), self._selections, strict=True)
        )


def read_silences(store: Store, ending_after: Instant | None) -> list[Silence]:
    """Each as it stands now: one that was lifted ends when it was."""
    if not store.last_seq(SILENCES.name):
        return []
    query = f"""SELECT {plain(SILENCES, Silence.__dataclass_fields__)} FROM (
            FROM {store.scan(SILENCES.name)} QUALIFY row_number() OVER (PARTITION BY id ORDER BY _seq DESC) = 1
        ) stored WHERE {Range("ends_at", None if ending_after is None else ending_after + 1).sql()} ORDER BY _seq"""
    return [Silence(**row) for row in fetched(store, query)]


def _end_of(hours: QuietHours, settings: Settings, at: Instant) -> Instant:
    """The end of the stretch that holds `at`, or else `at`."""
    zone = zone_named(hours.timezone or settings.timezone)
    start, end = clock_micros(hours.start), clock_micros(hours.end)
    today = wall_time(at, zone).date()
    for day in (today - timedelta(1), today):
        if not hours.weekdays or _WEEKDAYS[day.weekday()] in hours.weekdays:
            over = at_clock_time(day, end + DAY * (end < start), zone)
            if at_clock_time(day, start, zone) <= at < over:
                return over
    return at


class Muting:
    def __init__(self, settings: Settings, silences: list[Silence]) -> None:
        self._settings, self._silences = settings, silences

    def quiet_until(self, channel: str, severity: str, at: Instant) -> Instant:
        """The first time from `at` on that is outside the channel's quiet hours."""
        applying = [
            hours
            for hours in self._settings.alerts.quiet_hours
            if severity not in hours.let_through and (not hours.channels or channel in hours.channels)
        ]
        limit = at + _LONGEST_QUIET
        while at < limit and (end := max((_end_of(each, self._settings, at) for each in applying), default=at)) > at:
            at = end
        return at

    def silent_until(self, source: str, kind: str, task: str | None, channel: str, at: Instant) -> Instant:
        """The end of the silences that hold at `at`, or else `at`."""
        holding = (each for each in self._silences if each.starts_at <= at < each.ends_at)
        return max((each.ends_at for each in holding if each.matches(source, kind, task, channel)), default=at)
