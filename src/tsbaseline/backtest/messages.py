"""Count what the alert policy sends to one channel that takes every message at once.

The policy's own reader and composer decide. Only their store is left out, which would cost statements per message.
"""

import json
from collections import defaultdict
from typing import Any

import polars as pl

from tsbaseline.alerts.dry_run import DryRun
from tsbaseline.config.channels import Channel
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Store

_CHANNEL = "backtest"
_COMMON = {"message": "", "ack": None, "attributes": None, "_partition": None, "recipients": json.dumps([_CHANNEL])}


def count_messages(
    store: Store, settings: Settings, events: pl.DataFrame, instances: pl.DataFrame, until: Instant
) -> int:
    """For one baseline's events, in order of time."""
    if not events["alert"].any():
        return 0
    quiet_hours = tuple(each for each in settings.alerts.quiet_hours if not each.channels)
    alerts = settings.alerts.model_copy(update={"routes": (), "escalate_to": (), "quiet_hours": quiet_hours})
    settings = settings.model_copy(update={"alerts": alerts, "channels": {_CHANNEL: Channel()}})
    finishes = dict(instances.drop_nulls("finished_at").select("business_time", "finished_at").iter_rows())
    written = _writes(events)
    times = [NEVER, *sorted({*written, *finishes.values()}, reverse=True)]
    policy, sent = DryRun(store, settings, _CHANNEL, finishes), 0
    while (now := min(times[-1], policy.wake_at)) <= until:
        sent += policy.step(written.get(times.pop(), []) if now == times[-1] else [], now)
    return sent


def _writes(events: pl.DataFrame) -> dict[Instant, list[dict[str, Any]]]:
    """The rows as a live engine writes them: once when an event is raised, and again when it recovers."""
    written = defaultdict(list)
    for event in events.rename({"baseline": "source"}).iter_rows(named=True):
        row, end = event | _COMMON, event["recovered_at"]
        ends_later = end is not None and end > event["ts"]
        written[event["ts"]].append(row | {"known": False, "recovered_at": None if ends_later else end})
        if ends_later:
            written[end].append(row | {"known": event["alert"]})
    return written
