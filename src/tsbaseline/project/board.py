"""Baselines and cut-offs in one list, a row each, worst first."""

from collections.abc import Iterator
from itertools import groupby
from math import inf
from operator import itemgetter

from tsbaseline.config.baselines import ON_RUN
from tsbaseline.config.cutoffs import Cutoff
from tsbaseline.config.settings import Settings
from tsbaseline.project.cutoff_overview import cutoff_rows
from tsbaseline.project.outcomes import Row, among, baseline_outcomes, cutoff_outcomes
from tsbaseline.schedule.cron import cron_for
from tsbaseline.schedule.instants import SECOND, Instant, to_datetime, to_instant
from tsbaseline.store import Range, Store
from tsbaseline.store.sqltext import timestamp
from tsbaseline.store.tables import EVENTS
from tsbaseline.tracking.overview import overview_query

# The statuses of both types in common groups, worst first.
GROUPS = {
    "breached": ("breached", "missed"),
    "warning": ("warning", "overflow", "late"),
    "unknown": ("unknown",),
    "safe": ("safe", "met", "pending", "idle"),
    "off": ("other", "off"),
}
_GROUP_OF = {status: group for group, statuses in GROUPS.items() for status in statuses}
_RANK = {group: rank for rank, group in enumerate(GROUPS)}
_OUTCOMES = 30


def board(store: Store, settings: Settings, at: Instant) -> list[Row]:
    rows = [*_baselines(store, settings, at), *_cutoffs(store, settings, at)]
    for row in rows:
        row["group"] = _GROUP_OF[row["status"]]
    return sorted(rows, key=_urgency)


def _urgency(row: Row) -> tuple[object, ...]:
    """Within a group, what can still be helped comes first."""
    slack = inf if row["slack_s"] is None else row["slack_s"]
    return _RANK[row["group"]], row["finished_at"] is not None, slack, row["name"]


def add_outcomes(store: Store, rows: list[Row], at: Instant) -> None:
    for kind, read in (("baseline", baseline_outcomes), ("cutoff", cutoff_outcomes)):
        by_name = {row["name"]: row for row in rows if row["type"] == kind}
        for name, outcomes in read(store, by_name, at, _OUTCOMES).items():
            by_name[name]["outcomes"] = outcomes


def add_failures(store: Store, rows: list[Row], at: Instant) -> None:
    unfinished = [row for row in rows if row["type"] == "baseline" and row["business_time"] and not row["finished_at"]]
    by_instance = {(row["name"], row["business_time"]): row for row in unfinished}
    if not by_instance:
        return
    since = Range("business_time", to_instant(min(time for _, time in by_instance)))
    columns = ["source", "business_time", "task", "kind", "recovered_at"]
    events = store.scan(EVENTS.name, Range("ts", end=at + 1), since, columns=columns)
    query = f"""SELECT DISTINCT source, business_time, task FROM {events}
        WHERE kind = 'failure' AND {among("source", [row["name"] for row in unfinished])}
            AND coalesce(recovered_at > {timestamp(at)}, true) ORDER BY task"""
    for name, business_time, task in store.frame(query).rows():
        by_instance.get((name, business_time), {}).setdefault("failed_tasks", []).append(task)


def _baselines(store: Store, settings: Settings, at: Instant) -> Iterator[Row]:
    """Each shows its worst open instance, so that yesterday's breach is not hidden by today's calm."""
    instances: dict[str, list[Row]] = {}
    for row in store.frame(overview_query(store, settings.baselines, at)).to_dicts():
        instances.setdefault(row["baseline"], []).append(row)
    for name, (worst, *others) in instances.items():
        each = settings.baselines[name]
        often = each.schedule != ON_RUN and len(cron_for(each.schedule).times_of_day) > 1
        yield worst | {
            "type": "baseline",
            "subtype": ON_RUN if each.schedule == ON_RUN else "intraday" if often else "daily",
            "name": name,
            "status": worst["status"] if each.enabled else "off",
            "timezone": each.business_timezone or each.timezone or settings.timezone,
            "also_open": [{"business_time": row["business_time"], "status": row["status"]} for row in others],
            **{key: getattr(each, key) for key in ("description", "owner", "priority", "enabled")},
        }


def _cutoffs(store: Store, settings: Settings, at: Instant) -> Iterator[Row]:
    """Each shows its worst due time; of equals the last, which says more than one that is still pending."""
    for name, grouped in groupby(cutoff_rows(store, settings, at), itemgetter("cutoff")):
        each, rows = settings.cutoffs[name], list(grouped)
        worst = min(rows, key=lambda row: _RANK[_GROUP_OF[row["status"]]])
        coming = (row["due_at"] for row in rows if row["which"] != "last" and row is not worst)
        yield _limits(worst, each, at) | {
            "type": "cutoff",
            "subtype": "duration" if each.max_duration else "planned",
            "name": name,
            "timezone": each.timezone or settings.timezone,
            "next_due": min(coming, default=None),
            **{key: worst[key] for key in ("status", "business_time", "expected", "arrived")},
            **{key: getattr(each, key) for key in ("description", "owner", "enabled")},
        }


def _limits(row: Row, cutoff: Cutoff, at: Instant) -> Row:
    if row["due_at"] is None:
        return {"slack_s": None, "finished_at": None}
    due, is_complete = to_instant(row["due_at"]), row["status"] in ("met", "late", "overflow")
    finished = row["arrived_at"] if is_complete else None
    return {
        "commit_at": row["due_at"],
        "warn_at": to_datetime(due - cutoff.warning.about) if cutoff.warning else None,
        "finished_at": finished,
        "slack_s": (due - (to_instant(finished) if finished else at)) / SECOND,
        "blocking_task": None if is_complete else cutoff.node,
    }
