"""Bring every cut-off up to a time."""

from collections.abc import Mapping
from contextlib import ExitStack
from hashlib import sha256
from typing import Any

from tsbaseline.config.settings import Settings
from tsbaseline.cutoffs import judging
from tsbaseline.cutoffs.activity import activity, versions
from tsbaseline.cutoffs.agenda import Agenda
from tsbaseline.cutoffs.definitions import Definition, enabled_cutoffs
from tsbaseline.cutoffs.events import OUR_EVENTS
from tsbaseline.cutoffs.judging import INSTANCE
from tsbaseline.cutoffs.records import Records, forget_from, withdraw
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.config_history import record_changes
from tsbaseline.store.protocol import REMOVED_SEQ, SEQ
from tsbaseline.store.sqltext import literal
from tsbaseline.store.tables import CUTOFF_ARRIVALS, CUTOFF_STATE_MARK, CUTOFF_STATUS, CUTOFFS_MARK, EVENTS, TASK_RUNS

_NO_INSTANCES = "(SELECT '' AS cutoff, 0 AS business_time, '' AS run_id LIMIT 0)"
# The enabled cut-offs, the settings of all as JSON, and a digest of both.
_Described = tuple[dict[str, Definition], dict[str, str], str]


def advance_cutoffs(store: Store, settings: Settings, until: Instant) -> int:
    """Evaluate all that is due up to `until`, and return how many status rows that gave."""
    mark, known = store.mark(CUTOFFS_MARK) or {}, store.marks(CUTOFF_STATE_MARK)
    since, seq = mark.get("until", -NEVER), store.last_seq(TASK_RUNS.name)
    definitions, texts, digest = _described(store, settings)
    if until <= since and (seq, digest) == (mark.get("seq"), mark.get("settings")):
        return 0
    # Late rows and edits are answered a microsecond after the last step, even when no time has passed.
    until = max(until, since + 1)
    reached = {"until": until, "reached": max(until, mark.get("reached", until)), "seq": seq, "settings": digest}
    if digest == mark.get("settings") and _is_idle(store, definitions, mark, until):
        store.defer_marks({CUTOFFS_MARK: mark | reached})
        return 0
    agenda = Agenda(store, definitions, mark, known, until)
    states = {name: state | {"rule": None} for name, state in known.items()} | agenda.states
    edited = [name for name, state in known.items() if state["rule"] != states[name]["rule"]]

    with store.atomic():
        if mark:
            # An interrupted step may have gone further than this one will.
            forget_from(store, since + 1)
        rows, open_from, due_at = _evaluate(store, agenda, edited, since, until) if definitions else (0, None, NEVER)
        if edited and not definitions:
            withdraw(store, _listed(edited), _NO_INSTANCES, since)
        if digest != mark.get("settings"):
            record_changes(store, "cutoff", texts, until)
        reached |= {"due_at": due_at, "status_seq": store.last_seq(CUTOFF_STATUS.name)}
        reached |= {} if open_from is None else {"open_from": open_from}
        store.set_marks({CUTOFF_STATE_MARK + name: state for name, state in states.items()} | {CUTOFFS_MARK: reached})
    return rows


def next_due(store: Store, settings: Settings, after: Instant) -> Instant | None:
    """The first time past `after` at which the clock alone makes work, once the store has been advanced."""
    mark = store.mark(CUTOFFS_MARK) or {}
    if not (settings.runs("cutoffs") and any(each.enabled for each in settings.cutoffs.values())):
        return None
    due_at: Instant = mark.get("due_at", after) if mark.get("settings") else after
    return None if due_at >= NEVER else max(due_at, after + 1)


def _is_idle(store: Store, definitions: Mapping[str, Definition], mark: Mapping[str, Any], until: Instant) -> bool:
    # Status rows past the mark are those of an interrupted step.
    if until >= mark.get("due_at", -NEVER) or mark["status_seq"] != store.last_seq(CUTOFF_STATUS.name):
        return False
    tasks = sorted({task for each in definitions.values() for task in each.settings.flow or [each.settings.node]})
    if not tasks or mark["seq"] == store.last_seq(TASK_RUNS.name):
        return True
    added = store.scan(TASK_RUNS.name, Range(SEQ, mark["seq"] + 1), columns=["task"])
    replaced = store.scan(TASK_RUNS.name, Range(REMOVED_SEQ, mark["seq"] + 1), columns=["task"], removed=True)
    return not store.row(f"FROM ({added} UNION ALL {replaced}) WHERE task IN {_listed(tasks)} LIMIT 1")


def _described(store: Store, settings: Settings) -> _Described:
    """Kept for as long as the settings are the same: it would be all that an idle step costs."""
    described: _Described
    known, described = store.memo.get(("cutoffs",), (None, None))
    if known is not settings:
        definitions = enabled_cutoffs(settings)
        texts = {name: each.model_dump_json(exclude_defaults=True) for name, each in settings.cutoffs.items()}
        everything = repr([texts, [each.rule for each in definitions.values()]])
        described = definitions, texts, sha256(everything.encode()).hexdigest()[:16]
        store.memo["cutoffs",] = settings, described
    return described


def _listed(names: list[str]) -> str:
    return f"({', '.join(map(literal, names))})"


def _evaluate(
    store: Store, agenda: Agenda, edited: list[str], since: Instant, until: Instant
) -> tuple[int, Instant | None, Instant]:
    """Returns the number of status rows, the earliest business time of a flow under way, and when work is next due."""
    with ExitStack() as stack:

        def kept(query: str) -> str:
            return stack.enter_context(store.scratch(query))

        rules, dues = (
            kept(f"FROM {stack.enter_context(store.lent(frame))}") for frame in (agenda.rules, agenda.dues())
        )
        tasks = f"(SELECT unnest(flow) AS task FROM {rules})"
        happened = kept(f"FROM {activity(versions(store, _business_times(store, rules, dues, tasks)), tasks)}")
        planned, timed = judging.planned(rules, dues, happened), judging.timed(rules, happened)
        instances = kept(f"FROM ({planned[0]} UNION ALL BY NAME {timed[0]}) WHERE opens_at <= {until}")
        arrivals = kept(judging.placed(rules, instances, f"({planned[1]} UNION ALL BY NAME {timed[1]})", until))
        if edited:
            withdraw(store, _listed(edited), instances, since)
        start = store.value(f"SELECT min(least(business_time, opens_at)) FROM {instances}")
        due_at = _next_moment(store, rules, dues, instances, tasks, until)
        if start is None:
            return 0, None, due_at
        records = Records(store, rules, instances, start)
        states = kept(judging.states(rules, instances, arrivals, until))
        changes = kept(judging.changes(rules, f"FROM {states}", kept(records.latest_rows())))
        records.write_events(changes, arrivals, since)
        records.write_arrivals(arrivals)
        under_way = f"""SELECT min(business_time) FROM {instances} JOIN {rules} USING (cutoff)
            ANTI JOIN {arrivals} USING ({INSTANCE}) WHERE schedule IS NULL AND due_at > {until}"""
        return records.write_rows(changes), store.value(under_way), due_at


def _next_moment(store: Store, rules: str, dues: str, instances: str, tasks: str, until: Instant) -> Instant:
    """The next limit or opening of an instance, or the next time that a stored run names."""
    parts = [
        f"SELECT unnest([due_at - warning, due_at]) AS moment FROM {instances} JOIN {rules} USING (cutoff)",
        f"SELECT due_at FROM {dues}",
        *(
            f"SELECT epoch_us({time}) FROM {versions(store, Range(time, until + 1))} SEMI JOIN {tasks} USING (task)"
            for time in ("started_at", "ended_at", "recorded_at")
        ),
    ]
    moments = f"({' UNION ALL '.join(parts)}) WHERE moment > {until}"
    return int(store.value(f"SELECT coalesce(min(moment), {NEVER}) FROM {moments}"))


def _business_times(store: Store, rules: str, dues: str, tasks: str) -> Range:
    """Those of the runs that matter. Whole business times are read, so that a run has all its shards and attempts."""
    opens, flows = store.row(
        f"SELECT (SELECT min(before) FROM {dues}), min(first_due) FROM {rules} WHERE schedule IS NULL"
    )
    starts = [] if flows is None or flows == NEVER else [flows]
    for time in ("started_at", "ended_at") if opens is not None else ():
        rows = store.scan(TASK_RUNS.name, Range(time, opens), columns=["task", "business_time"])
        starts.append(store.value(f"SELECT epoch_us(min(business_time)) FROM {rows} SEMI JOIN {tasks} USING (task)"))
    found = [start for start in starts if start is not None]
    return Range("business_time", min(found)) if found else Range("business_time", 0, 0)


def rewind_cutoffs(store: Store, start: Instant) -> None:
    """Make the next step compute again from `start`, under the present settings and sending nothing."""
    mark = store.mark(CUTOFFS_MARK) or {}
    start = min(start, mark.get("until", NEVER) + 1)
    marks = {}
    for name, state in store.marks(CUTOFF_STATE_MARK).items():
        floor = {"floor": min(state["floor"], start - 1)} if "floor" in state else {}
        marks[CUTOFF_STATE_MARK + name] = None if state["first"] >= start else state | floor
    under_way = store.scan(CUTOFF_STATUS.name, Range("due_at", start), columns=["business_time"])
    open_from = store.value(f"SELECT epoch_us(min(business_time)) FROM {under_way}")
    rewound = {"until": start - 1, "from": start, "settings": None} | (
        {} if open_from is None else {"open_from": open_from}
    )
    with store.atomic():
        store.set_marks(marks | {CUTOFFS_MARK: mark | rewound})
        store.remove(CUTOFF_ARRIVALS.name, Range("ts", start))


def take_back_cutoffs(store: Store, began: Instant, start: Instant) -> None:
    """Undo what steps past `began` have said. The next step computes again from `start`; later ones may send."""
    with store.atomic():
        store.remove(EVENTS.name, Range("ts", began + 1), where=OUR_EVENTS)
        rewind_cutoffs(store, start)
        store.set_marks({CUTOFFS_MARK: store.mark(CUTOFFS_MARK) | {"reached": began}})
