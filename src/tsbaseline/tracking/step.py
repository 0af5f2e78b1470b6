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
from tsbaseline.store.tables import BASELINES_MARK, EVENTS, TASK_RUNS
from tsbaseline.tracking.agenda import Agenda
from tsbaseline.tracking.graphs import Graphs
from tsbaseline.tracking.records import OUR_EVENTS, batch_records, forget_from
from tsbaseline.tracking.runs import read_averages, read_runs

_BASELINE_MARK = "baseline:"
_TASKS_AT_ONCE = 150_000
_EVALUATIONS_AT_ONCE = 3_000_000


def advance_baselines(store: Store, settings: Settings, until: Instant, progress: Progress = no_progress) -> int:
    """Evaluate all that is due up to `until`, and return how many status rows that gave."""
    mark, known = store.mark(BASELINES_MARK) or {}, store.marks(_BASELINE_MARK)
    since = mark.get("until", -NEVER)
    if not settings.baselines and not known:
        return 0
    # After a recomputation that stopped short, what had been evaluated before is still the past.
    reached = mark.get("reached", -NEVER)
    if since < reached < until and not mark.get("silent"):
        return sum(advance_baselines(store, settings, end, progress) for end in (reached, until))
    seq = store.last_seq(TASK_RUNS.name)
    # Late rows and edits are answered a microsecond after the last step, even when no time has passed.
    agenda = Agenda(store, settings, mark, known, max(until, since + 1))
    texts = {name: definition.text for name, definition in agenda.definitions.items()}
    edited = texts != {name: value["settings"] for name, value in known.items() if "removed_at" not in value}
    if until <= since and not edited and seq == mark.get("seq"):
        return 0
    until = max(until, since + 1)

    assignments, done, rows = agenda.assignments(), 0, 0
    for batch in batches(agenda.graphs, assignments, settings.tick.about, until):
        progress("baselines", done, len(assignments))
        rows += _evaluate(store, settings, agenda.graphs, batch, until)
        done += len(batch)
    progress("baselines", done, len(assignments))

    with store.atomic():
        if edited:
            record_changes(store, "baseline", texts, until)
        states = {name: {"settings": text, "first": agenda.first[name]} for name, text in texts.items()}
        removed = {name: {"removed_at": since} | state | {"settings": None} for name, state in known.items()}
        marks = {_BASELINE_MARK + name: state for name, state in (removed | states).items()}
        reach = {"until": until, "reached": max(until, reached), "visible_until": agenda.visible_until()}
        store.set_marks(marks | {BASELINES_MARK: reach | {"seq": seq}})
    return rows


def rewind_baselines(store: Store, start: Instant) -> None:
    """Make the next step compute again from `start`, under the present settings and sending nothing."""
    mark = store.mark(BASELINES_MARK) or {}
    start = min(start, mark.get("until", NEVER) + 1)
    marks = {}
    for name, state in store.marks(_BASELINE_MARK).items():
        removal = {"removed_at": min(state["removed_at"], start - 1)} if "removed_at" in state else {}
        marks[_BASELINE_MARK + name] = None if state["first"] >= start else state | removal | {"settings": None}
    with store.atomic():
        store.set_marks(marks | {BASELINES_MARK: mark | {"until": start - 1, "from": start, "silent": True}})
        forget_from(store, start)


def take_back_baselines(store: Store, began: Instant, start: Instant) -> None:
    """Undo what steps past `began` have said. The next step computes again from `start`; later ones may send."""
    with store.atomic():
        # Computing again keeps events that are meant to be sent, and these would stand in for the real ones.
        store.remove(EVENTS.name, Range("ts", began + 1), where=OUR_EVENTS)
        rewind_baselines(store, start)
        # Baselines stay silent up to the furthest time that they have reached.
        store.set_marks({BASELINES_MARK: store.mark(BASELINES_MARK) | {"reached": began}})


def is_watched(assignment: Assignment) -> bool:
    settings = assignment.instance.definition.settings
    return settings.enabled and bool(settings.tasks)


def batches(graphs: Graphs, assignments: list[Assignment], tick: int, until: Instant) -> Iterator[list[Assignment]]:
    """Instances that can share a plan, in portions of whole business times that bound the memory."""
    groups: dict[tuple[object, ...], list[Assignment]] = defaultdict(list)
    for assignment in sorted(assignments, key=lambda each: (each.instance.business_time, each.instance.key)):
        instance, settings = assignment.instance, assignment.instance.definition.settings
        version = graphs.version(instance.graph_seq, instance.planned_at)
        shared = (version, settings.business_timezone, settings.schedule, settings.projects)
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
    with batch_records(store, batch) as records:
        if not is_watched(batch[0]):
            return records.write(evaluate_unwatched(batch, records.last_rows(None), records.events(), tick))
        plan, averages = load_plan(store, settings, graphs, batch, until)
        last, events = records.last_rows(plan.graph), records.events()
        return records.write(evaluate(plan, averages, last, events, tick, until, records.write_points))
