"""How events and explanations put times and causes into words."""

from zoneinfo import ZoneInfo

from tsbaseline.baselines.instances import Instance
from tsbaseline.baselines.plan import Plan
from tsbaseline.baselines.timeline import CANCELLED, CLEARED, FAILED, QUEUED, RUNNING
from tsbaseline.schedule.durations import spoken
from tsbaseline.schedule.instants import SECOND, Instant, to_datetime


def length(micros: int) -> str:
    return spoken(micros / SECOND)


def clock(instant: Instant, beside: Instant, zone: ZoneInfo) -> str:
    """The local time, with its date when that is not the date of `beside`."""
    moment = to_datetime(instant, zone)
    return f"{moment:%H:%M}" if moment.date() == to_datetime(beside, zone).date() else f"{moment:%Y-%m-%d %H:%M}"


def title(instance: Instance) -> str:
    moment = to_datetime(instance.business_time, instance.definition.business_zone)
    return f"{instance.definition.name} for {moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def against_commit(instance: Instance, finish: Instant) -> str:
    """Such as `09:12, 12m after its commit time of 09:00 CET`."""
    zone, commit_at = instance.definition.zone, instance.commit_at
    gap = f"{length(abs(finish - commit_at))} {'after' if finish > commit_at else 'before'}"
    return (
        f"{clock(finish, commit_at, zone)}, {'right at' if gap.startswith('0s') else gap} "
        f"its commit time of {to_datetime(commit_at, zone):%H:%M %Z}"
    )


def cause(plan: Plan, node: int, state_index: int, now: Instant, zone: ZoneInfo) -> str:
    """What an unfinished node is doing at `now`."""
    timeline, prediction = plan.timeline, plan.prediction
    task, state = plan.graph.names[int(plan.nodes.task[node])], timeline.state[state_index]
    usual = f"usually takes {length(prediction.runtime[node])}" if prediction.known[node] else "has never succeeded"
    if state == RUNNING:
        return f"{task} has been running for {length(now - timeline.start[state_index])} and {usual}"
    if state == QUEUED:
        return f"{task} has been queued since {clock(timeline.at[state_index], now, zone)} and {usual}"
    if state in (FAILED, CANCELLED, CLEARED):
        happened = {FAILED: "failed", CANCELLED: "was cancelled", CLEARED: "was cleared"}[state]
        return f"{task} {happened} at {clock(timeline.at[state_index], now, zone)} and {usual}"
    return f"{task} has not started and {usual}"
