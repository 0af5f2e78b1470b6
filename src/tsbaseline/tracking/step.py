"""Bring every baseline up to a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

import polars as pl

from tsbaseline.baselines.evaluation import evaluate, evaluate_unwatched
from tsbaseline.baselines.instances import Assignment
from tsbaseline.baselines.plan import Plan, make_plan
from tsbaseline.config.settings import Settings
from tsbaseline.progress import Progress, no_progress
from tsbaseline.schedule.instants import DAY, NEVER, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.config_history import record_changes
from tsbaseline.store.retention import BASELINE_TABLES, whole_from
from tsbaseline.store.tables import EVENTS, TASK_RUNS
from tsbaseline.tracking.agenda import Agenda
from tsbaseline.tracking.graphs import Graphs
from tsbaseline.tracking.lanes import Lane, Mark, lanes_of
from tsbaseline.tracking.records import OUR_EVENTS, batch_records, end_orphaned_alerts, forget_from
from tsbaseline.tracking.runs import read_averages, read_runs

_TASKS_AT_ONCE = 150_000
_EVALUATIONS_AT_ONCE = 3_000_000


def advance_baselines(store: Store, settings: Settings, until: Instant, progress: Progress = no_progress) -> int:
    """Evaluate all that is due up to `until`, and return how many status rows that gave."""
    # After a recomputation that stopped short, what had been evaluated before is still the past.
    marks = [lane.progress for lane in lanes_of(store, settings) if not lane.progress.get("silent")]
    stops = {mark["reached"] for mark in marks if mark.get("until", NEVER) < mark.get("reached", -NEVER) < until}
    ends = [*sorted(stops), until]
    return sum(_advance_lane(lane, end, progress) for end in ends for lane in lanes_of(store, settings))


def _advance_lane(lane: Lane, until: Instant, progress: Progress) -> int:
    store, settings, mark, known = lane.store, lane.settings, lane.progress, lane.known
    since, reached = mark.get("until", -NEVER), mark.get("reached", -NEVER)
    recomputing = mark.get("silent", False) or since < reached
    if not settings.baselines and not known:
        if recomputing:
            end_orphaned_alerts(store, whole_from(store, *BASELINE_TABLES), until)
        return 0
    seq = store.last_seq(TASK_RUNS.name)
    # Late rows and edits are answered a microsecond after the last step, even when no time has passed.
    agenda = Agenda(store, settings, mark, known, max(until, since + 1))
    texts = {name: definition.text for name, definition in agenda.definitions.items()}
    edited = texts != {name: value["settings"] for name, value in known.items() if "removed_at" not in value}
    if until <= since and not edited and seq == mark.get("seq"):
        return 0
    until = max(until, since + 1)

    # A closed instance that has lost rows to their retention would be judged, and reported, as if anew.
    whole = whole_from(store, *BASELINE_TABLES)
    assignments, done, rows = [each for each in agenda.assignments() if not _is_expired(each, since, whole)], 0, 0
    for batch in batches(agenda.graphs, assignments, settings.tick.about, until):
        progress("baselines", done, len(assignments))
        rows += _evaluate(store, settings, agenda.graphs, batch, until)
        done += len(batch)
    progress("baselines", done, len(assignments))

    with store.atomic():
        if recomputing:
            end_orphaned_alerts(store, whole, until)
        if edited:
            record_changes(store, "baseline", texts, until)
        states = {name: {"settings": text, "first": agenda.first[name]} for name, text in texts.items()}
        removed = {name: {"removed_at": since} | state | {"settings": None} for name, state in known.items()}
        reach = {"until": until, "reached": max(until, reached), "visible_until": agenda.visible_until()}
        lane.save(removed | states, reach | {"seq": seq})
    return rows


def _is_expired(assignment: Assignment, since: Instant, whole: Instant) -> bool:
    instance = assignment.instance
    return instance.closes_at <= since and min(instance.planned_at, instance.business_time) < whole


def rewind_baselines(store: Store, settings: Settings, start: Instant) -> None:
    """Make the next step compute again from `start`, under the present settings and sending nothing."""
    for lane in lanes_of(store, settings):
        _rewind(lane, start, lane.progress)


def take_back_baselines(store: Store, settings: Settings, began: Instant, start: Instant) -> None:
    """Undo what steps past `began` have said. The next step computes again from `start`; later ones may send."""
    for lane in lanes_of(store, settings):
        with store.atomic():
            # Computing again keeps events that are meant to be sent, and these would stand in for the real ones.
            lane.store.remove(EVENTS.name, Range("ts", began + 1), where=OUR_EVENTS)
            # Baselines stay silent up to the furthest time that they have reached.
            _rewind(lane, start, lane.progress | {"reached": began})


def _rewind(lane: Lane, start: Instant, mark: Mark) -> None:
    start = min(start, mark.get("until", NEVER) + 1)
    states = {}
    for name, state in lane.known.items():
        removal = {"removed_at": min(state["removed_at"], start - 1)} if "removed_at" in state else {}
        states[name] = None if state["first"] >= start else state | removal | {"settings": None}
    with lane.store.atomic():
        lane.save(states, mark | {"until": start - 1, "from": start, "silent": True})
        forget_from(lane.store, start)


def is_watched(assignment: Assignment) -> bool:
    settings = assignment.instance.definition.settings
    return settings.enabled and bool(settings.tasks)


def batches(graphs: Graphs, assignments: list[Assignment], tick: int, until: Instant) -> Iterator[list[Assignment]]:
    """Instances that can share a plan, in portions of whole business times that bound the memory."""
    groups: dict[tuple[object, ...], list[Assignment]] = defaultdict(list)
    for assignment in sorted(assignments, key=lambda each: (each.instance.business_time, each.instance.key)):
        instance, settings = assignment.instance, assignment.instance.definition.settings
        version = graphs.version(instance.graph_seq, instance.planned_at)
        shared = (
            version,
            settings.business_timezone,
            settings.schedule,
            settings.projects,
            instance.definition.commit_days,
        )
        groups[shared if is_watched(assignment) else ()].append(assignment)
    for key, group in sorted(groups.items(), key=lambda item: repr(item[0])):
        tasks = 0
        if key:
            graph = graphs.get(graphs.version(group[0].instance.graph_seq, group[0].instance.planned_at))
            goals = {task for assignment in group for task in assignment.instance.definition.settings.tasks}
            tasks = int(graph.with_upstreams(graph.numbers_of(goals)).sum())
        batch: list[Assignment] = []
        load, previous = 0.0, None
        for business_time, sharing in groupby(group, key=lambda each: each.instance.business_time):
            added = list(sharing)
            ticks = sum(
                max(0, min(until, each.instance.closes_at) - max(each.said_until, each.instance.planned_at)) // tick
                for each in added
            )
            weight = max(tasks / _TASKS_AT_ONCE, ticks / _EVALUATIONS_AT_ONCE)
            # A batch reads every run between its ends, so a late row of long ago gets a batch of its own.
            apart = previous is not None and business_time - previous.period_end > 20 * DAY
            if batch and (load + weight > 1 or apart):
                yield batch
                batch, load = [], 0.0
            batch, load, previous = batch + added, load + weight, added[0].instance
        yield batch


def load_plan(
    store: Store, settings: Settings, graphs: Graphs, batch: Sequence[Assignment], until: Instant
) -> tuple[Plan, pl.DataFrame]:
    """The plan of a batch, and the averages of the tasks in it."""
    instances = [assignment.instance for assignment in batch]
    graph = graphs.get(graphs.version(instances[0].graph_seq, instances[0].planned_at))
    goals = {task for instance in instances for task in instance.definition.settings.tasks}
    scope = graph.with_upstreams(graph.numbers_of(goals))
    plan = make_plan(graph, read_runs(store, graph, scope, instances), batch, settings.tasks, until)
    timeline = plan.timeline
    starts = timeline.start[timeline.start > -NEVER]
    first, last = int(starts.min(initial=plan.cohort_start.min())), int(starts.max(initial=plan.cohort_start.max()))
    return plan, read_averages(store, graph, scope, first, last + 1)


def _evaluate(store: Store, settings: Settings, graphs: Graphs, batch: list[Assignment], until: Instant) -> int:
    tick = settings.tick.about
    with batch_records(store, batch, settings.baselines) as records:
        if not is_watched(batch[0]):
            return records.write(evaluate_unwatched(batch, records.last_rows(None), records.events(), tick))
        plan, averages = load_plan(store, settings, graphs, batch, until)
        last, events = records.last_rows(plan.graph), records.events()
        return records.write(evaluate(plan, averages, last, events, tick, until, records.write_points))
