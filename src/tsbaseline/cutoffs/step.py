"""Bring every cut-off up to a time."""

from contextlib import ExitStack
from hashlib import sha256

from tsbaseline.config.settings import Settings
from tsbaseline.cutoffs import judging
from tsbaseline.cutoffs.activity import activity, versions
from tsbaseline.cutoffs.agenda import Agenda
from tsbaseline.cutoffs.definitions import enabled_cutoffs
from tsbaseline.cutoffs.events import OUR_EVENTS
from tsbaseline.cutoffs.judging import INSTANCE
from tsbaseline.cutoffs.records import Records, forget_from, withdraw
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.config_history import record_changes
from tsbaseline.store.sqltext import literal
from tsbaseline.store.tables import CUTOFF_ARRIVALS, CUTOFF_STATE_MARK, CUTOFF_STATUS, CUTOFFS_MARK, EVENTS, TASK_RUNS

_NO_INSTANCES = "(SELECT '' AS cutoff, 0 AS business_time, '' AS run_id LIMIT 0)"


def advance_cutoffs(store: Store, settings: Settings, until: Instant) -> int:
    """Evaluate all that is due up to `until`, and return how many status rows that gave."""
    mark, known = store.mark(CUTOFFS_MARK) or {}, store.marks(CUTOFF_STATE_MARK)
    since, seq = mark.get("until", -NEVER), store.last_seq(TASK_RUNS.name)
    definitions = enabled_cutoffs(settings)
    texts = {name: each.model_dump_json(exclude_defaults=True) for name, each in settings.cutoffs.items()}
    digest = _digest([texts, [each.rule for each in definitions.values()]])
    if until <= since and (seq, digest) == (mark.get("seq"), mark.get("settings")):
        return 0
    # Late rows and edits are answered a microsecond after the last step, even when no time has passed.
    until = max(until, since + 1)
    agenda = Agenda(store, definitions, mark, known, until)
    states = {name: state | {"rule": None} for name, state in known.items()} | agenda.states
    edited = [name for name, state in known.items() if state["rule"] != states[name]["rule"]]

    with store.atomic():
        if mark:
            # An interrupted step may have gone further than this one will.
            forget_from(store, since + 1)
        rows, open_from = _evaluate(store, agenda, edited, since, until) if definitions else (0, None)
        if edited and not definitions:
            withdraw(store, _listed(edited), _NO_INSTANCES, since)
        if digest != mark.get("settings"):
            record_changes(store, "cutoff", texts, until)
        reached = {"until": until, "reached": max(until, mark.get("reached", until)), "seq": seq, "settings": digest}
        reached |= {} if open_from is None else {"open_from": open_from}
        store.set_marks({CUTOFF_STATE_MARK + name: state for name, state in states.items()} | {CUTOFFS_MARK: reached})
    return rows


def _digest(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:16]


def _listed(names: list[str]) -> str:
    return f"({', '.join(map(literal, names))})"


def _evaluate(
    store: Store, agenda: Agenda, edited: list[str], since: Instant, until: Instant
) -> tuple[int, Instant | None]:
    """Returns the number of status rows, and the earliest business time of a flow that is still under way."""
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
        if start is None:
            return 0, None
        records = Records(store, rules, instances, start)
        states = kept(judging.states(rules, instances, arrivals, until))
        changes = kept(judging.changes(rules, f"FROM {states}", kept(records.latest_rows())))
        records.write_events(changes, arrivals, since)
        records.write_arrivals(arrivals)
        under_way = f"""SELECT min(business_time) FROM {instances} JOIN {rules} USING (cutoff)
            ANTI JOIN {arrivals} USING ({INSTANCE}) WHERE schedule IS NULL AND due_at > {until}"""
        return records.write_rows(changes), store.value(under_way)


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
