"""Which business time, run and attempt an invocation's results belong to. dbt itself knows none of them."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Self
from zoneinfo import ZoneInfo

import polars as pl

from tsbaseline.errors import InputError
from tsbaseline.integrations.dbt import terms
from tsbaseline.integrations.dbt.records import Invocation
from tsbaseline.schedule.cron import Cron, cron_for
from tsbaseline.schedule.instants import DAY, Instant, parse_instant, to_datetime, to_instant
from tsbaseline.store import Range, Store
from tsbaseline.store.sqltext import literal
from tsbaseline.store.tables import TASK_RUNS

# A retry's rows carry the run id of what it retries, so each row also names the invocation that it is from.
INVOCATION = "dbt_invocation"
_KINDS = ("scheduled", "manual", "backfill")
_RETRIED_WITHIN = 7 * DAY
_COLUMNS = ["task", "business_time", "business_date", "run_id", "attempt", "kind", "status", "ended_at"]


@dataclass(frozen=True)
class Choices:
    """What the user said of the invocations."""

    zone: ZoneInfo
    business_time: date | None
    schedule: Cron | None
    kind: str | None

    @classmethod
    def of(cls, zone: ZoneInfo, business_time: str | date | None, schedule: str | None, kind: str | None) -> Self:
        if business_time is not None and schedule is not None:
            raise InputError("give a business time or a schedule to derive it from, not both")
        if kind is not None and kind not in _KINDS:
            raise InputError(f"the kind {kind!r} is none of {', '.join(_KINDS)}")
        try:
            cron = None if schedule is None else cron_for(schedule)
        except ValueError as error:
            raise InputError(f"--schedule: {error}") from None
        return cls(zone, None if business_time is None else _date_or_time(business_time, zone), cron, kind)

    def business_time_of(self, start: datetime) -> date:
        if self.schedule:
            return to_datetime(self.schedule.last_at_or_before(to_instant(start), self.zone))
        return self.business_time or start.astimezone(self.zone).date()


def _date_or_time(value: str | date, zone: ZoneInfo) -> date:
    """A date stays a date, since each baseline reads it in its own zone."""
    moment = to_datetime(parse_instant(value, zone), zone)
    has_clock = len(value.strip()) > len("2026-03-01") if isinstance(value, str) else isinstance(value, datetime)
    return moment if has_clock else moment.date()


@dataclass(frozen=True)
class Place:
    business_time: date
    run_id: str
    attempt: int
    kind: str


def place_of(store: Store, invocation: Invocation, choices: Choices, notes: list[str]) -> Place:
    start, end = to_instant(invocation.started_at), to_instant(invocation.ended_at)
    wanted, own = choices.business_time_of(invocation.started_at), literal(invocation.id)
    is_own = f"coalesce({INVOCATION}, run_id) = {own}" if _has_invocations(store) else f"run_id = {own}"
    if stored := _newest(store, invocation, start, end + DAY, is_own):
        attempt, relation = stored.attempt, "is stored already"
    elif invocation.is_retry and (
        stored := _newest(store, invocation, start - _RETRIED_WITHIN, start, "status IN ('failed', 'cancelled')")
    ):
        attempt, relation = stored.attempt + 1, "retries a run"
    else:
        if invocation.is_retry:
            notes.append(f"{invocation.file} is from `dbt retry`, but the run that it retries was not imported.")
        place = Place(wanted, invocation.id, 1, choices.kind or terms.kind(invocation.is_full_refresh))
        if choices.business_time is None and choices.schedule is None and _repeats(store, invocation, place, choices):
            notes.append(
                f"{invocation.file}: all of it has succeeded for {wanted} before. If dbt runs several times a day, "
                "give --schedule; if this run was by hand, --kind manual."
            )
        return place
    # When dbt dies, the last run's results stay in the folder. They must not pass for the next day's.
    if choices.business_time and parse_instant(wanted, choices.zone) != parse_instant(
        stored.business_time, choices.zone
    ):
        raise InputError(
            f"{invocation.file} was written at {invocation.ended_at:%Y-%m-%d %H:%M} UTC and {relation} for the "
            f"business time {stored.business_time}, so it cannot stand for {wanted}"
        )
    return Place(stored.business_time, stored.run_id, attempt, choices.kind or stored.kind)


def _has_invocations(store: Store) -> bool:
    return INVOCATION in store.tables[TASK_RUNS.name].columns


def _newest(store: Store, invocation: Invocation, start: Instant, end: Instant, condition: str) -> Place | None:
    columns = [*_COLUMNS, INVOCATION] if _has_invocations(store) else _COLUMNS
    runs = store.scan(TASK_RUNS.name, Range("ended_at", start, end), columns=columns)
    with store.lent(invocation.runs[["task"]]) as tasks:
        row = store.row(
            f"""SELECT business_date, epoch_us(business_time), run_id, attempt, kind
            FROM {runs} SEMI JOIN {tasks} USING (task) WHERE {condition} ORDER BY ended_at DESC LIMIT 1"""
        )
    return Place(row[0] or to_datetime(row[1]), *row[2:]) if row else None


def _repeats(store: Store, invocation: Invocation, place: Place, choices: Choices) -> bool:
    time = parse_instant(place.business_time, choices.zone)
    runs = store.scan(TASK_RUNS.name, Range("business_time", time, time + 1), columns=["task", "status"])
    done = store.frame(f"SELECT DISTINCT task FROM {runs} WHERE status = 'success'")
    left = invocation.runs.filter(~pl.col("task").is_in(done["task"].implode()))
    return place.kind == "scheduled" and left.is_empty()
