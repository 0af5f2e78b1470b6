"""Instances, monitoring points, status rows and events, to and from the store."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache

import polars as pl

from tsbaseline.baselines.arrays import ints
from tsbaseline.baselines.evaluation import Outcome
from tsbaseline.baselines.events import EVENT_SCHEMA, STATUS_KINDS
from tsbaseline.baselines.graph import TaskGraph
from tsbaseline.baselines.incidents import INCIDENT_KINDS
from tsbaseline.baselines.instances import Assignment, Definition, Instance
from tsbaseline.baselines.status import STATUS_NAMES, LastRows
from tsbaseline.baselines.timeline import MISSING
from tsbaseline.config.baselines import Baseline
from tsbaseline.schedule.instants import DAY, SECOND, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.sqltext import literal
from tsbaseline.store.tables import BASELINE_INSTANCES, BASELINE_STATUS, EVENTS, MONITORING_POINTS

OUR_EVENTS = f"kind IN ({', '.join(literal(kind) for kind in STATUS_KINDS + INCIDENT_KINDS)})"
_UNSAID = "epoch_us(ts) > said_until"
_INSTANCE_TIMES = ["business_time", "period_end", "planned_at", "warn_at", "commit_at", "closes_at"]


@lru_cache(maxsize=16384)
def _definition(name: str, text: str) -> Definition:
    return Definition(name, Baseline.model_validate_json(text), text)


def read_instances(store: Store, *ranges: Range, where: str = "true") -> list[Instance]:
    times = ", ".join(f"epoch_us({name})" for name in _INSTANCE_TIMES)
    query = f"SELECT baseline, _settings, {times}, _graph_seq FROM {store.scan(BASELINE_INSTANCES.name, *ranges)} i"
    rows = store.db.sql(f"{query} WHERE {where} ORDER BY business_time, baseline").fetchall()
    return [Instance(_definition(name, text), *values) for name, text, *values in rows]


def finished_by(store: Store, instances: Sequence[Instance], time: Instant) -> set[tuple[str, Instant]]:
    """The keys of those instances whose latest row at `time` says that they are finished."""
    if not instances:
        return set()
    earliest = min(instance.planned_at for instance in instances)
    columns = ["ts", "baseline", "business_time", "finished_at"]
    rows = store.scan(BASELINE_STATUS.name, Range("ts", earliest, time + 1), columns=columns)
    query = f"""SELECT baseline, epoch_us(business_time) FROM {rows} GROUP BY baseline, business_time
        HAVING max(ts) = max(ts) FILTER (finished_at IS NOT NULL)"""
    return set(store.db.sql(query).fetchall())


@contextmanager
def batch_records(
    store: Store, assignments: Sequence[Assignment], present: Mapping[str, Baseline]
) -> Iterator["BatchRecords"]:
    """Alerts go to the `present` recipients, even for an instance that has kept earlier settings."""
    instances = [assignment.instance for assignment in assignments]
    notify = [present.get(each.definition.name, each.definition.settings).notify for each in instances]
    frame = pl.DataFrame(
        {
            "instance": ints(range(len(instances))),
            "baseline": [instance.definition.name for instance in instances],
            **{name: ints([getattr(instance, name) for instance in instances]) for name in _INSTANCE_TIMES},
            "_settings": [instance.definition.text for instance in instances],
            "_graph_seq": ints([instance.graph_seq for instance in instances]),
            "said_until": ints([assignment.said_until for assignment in assignments]),
            "notify": [json.dumps(names) for names in notify],
        }
    ).with_columns(pl.col(_INSTANCE_TIMES).cast(pl.Datetime("us", "UTC")))
    with store.lent(frame) as lent, store.scratch(f"FROM {lent}") as name:
        yield BatchRecords(store, assignments, name)


class BatchRecords:
    """What the store holds for one batch. Every write replaces what an interrupted step may have left."""

    def __init__(self, store: Store, assignments: Sequence[Assignment], batch: str) -> None:
        self._store, self._batch = store, batch
        times = [assignment.instance.business_time for assignment in assignments]
        self._business_times = Range("business_time", min(times), max(times) + 1)
        # No row is dated before its instance was first planned, which an edit does not change by days.
        self._ever = Range("ts", min(min(times), *(each.instance.planned_at for each in assignments)) - 4 * DAY)
        self._unsaid = Range("ts", max(self._ever.start or 0, min(each.said_until for each in assignments) + 1))

    def _of_batch(self, source: str, condition: str) -> str:
        """A condition on stored rows: they belong to an instance of the batch that meets `condition`."""
        return f"""EXISTS (SELECT 1 FROM (SELECT instance, baseline AS _name, business_time AS _time, said_until
            FROM {self._batch}) WHERE _name = {source} AND _time = business_time AND {condition})"""

    def last_rows(self, graph: TaskGraph | None) -> LastRows:
        rows = self._store.scan(BASELINE_STATUS.name, self._ever, self._business_times)
        found = self._store.frame(
            f"""SELECT epoch_us(ts) AS ts, status, epoch_us(estimated_finish) AS estimate, blocking_task,
                epoch_us(finished_at) AS finished_at, (s.warn_at, s.commit_at) = (b.warn_at, b.commit_at) AS same_limits
            FROM {self._batch} b LEFT JOIN (
                SELECT instance, s.* FROM {rows} s JOIN {self._batch} USING (baseline, business_time)
                WHERE epoch_us(ts) <= said_until QUALIFY row_number() OVER (PARTITION BY instance ORDER BY ts DESC) = 1
            ) s USING (instance) ORDER BY instance"""
        )
        numbers = graph.numbers if graph else {}
        return LastRows(
            ts=ints(found["ts"].fill_null(MISSING)),
            status=ints([-1 if status is None else STATUS_NAMES.index(status) for status in found["status"]]),
            estimate=ints(found["estimate"].fill_null(MISSING)),
            finished_at=ints(found["finished_at"].fill_null(MISSING)),
            blocking_task=ints([-1 if task is None else numbers.get(task, -2) for task in found["blocking_task"]]),
            same_limits=ints(found["same_limits"].fill_null(False)),
        )

    def events(self) -> pl.DataFrame:
        """The events as they stood when the last step ended, and any later ones that may have been sent."""
        events = self._store.scan(EVENTS.name, self._ever, self._business_times)
        return self._store.frame(
            f"""SELECT instance, id, epoch_us(ts) AS ts, kind, task, severity,
                    if(epoch_us(recovered_at) <= said_until, epoch_us(recovered_at), NULL) AS recovered_at,
                    message, alert
                FROM {events} e JOIN {self._batch} b ON (source, e.business_time) = (baseline, b.business_time)
                WHERE {OUR_EVENTS} AND (epoch_us(e.ts) <= said_until OR alert) ORDER BY e.ts, id"""
        ).cast(EVENT_SCHEMA)

    def write_points(self, points: pl.DataFrame) -> None:
        query = f"""SELECT baseline, business_time, task, if(known, runtime / {SECOND}, NULL) AS predicted_runtime_s,
            warn_at, commit_at, make_timestamptz(epoch_us(warn_at) - lead) AS latest_start_warn,
            make_timestamptz(epoch_us(commit_at) - lead) AS latest_start_commit,
            make_timestamptz(due) AS task_business_time"""
        replanned = set(points["instance"].unique()) & self._with_points
        with self._store.lent(points) as lent:
            query += f" FROM {lent} JOIN {self._batch} USING (instance)"
            if not replanned:
                self._store.add(MONITORING_POINTS.name, query)
                return
            theirs = self._of_batch("baseline", f"instance IN (SELECT unnest({sorted(replanned)}))")
            self._store.write(MONITORING_POINTS.name, query, self._business_times, replacing=theirs)

    @cached_property
    def _with_points(self) -> set[int]:
        """The instances that had monitoring points before this batch."""
        points = self._store.scan(MONITORING_POINTS.name, self._business_times, columns=["baseline", "business_time"])
        query = f"""SELECT instance FROM {self._batch}
            SEMI JOIN (SELECT DISTINCT * FROM {points}) USING (baseline, business_time)"""
        return set(self._store.frame(query)["instance"])

    def write(self, outcome: Outcome) -> None:
        with self._store.atomic():
            columns = ", ".join(BASELINE_INSTANCES.columns)
            self._store.write(BASELINE_INSTANCES.name, f"SELECT {columns} FROM {self._batch}")
            self._write_rows(outcome.rows)
            self._write_events(outcome.events)

    def _write_rows(self, frame: pl.DataFrame) -> None:
        store = self._store
        with store.lent(frame) as rows:
            times = ", ".join(
                f"make_timestamptz({name}) AS {name}"
                for name in ("ts", "estimated_finish", "historical_finish", "finished_at")
            )
            store.write(
                BASELINE_STATUS.name,
                f"""SELECT {times}, baseline, business_time, status, warn_at, commit_at, blocking_task,
                    (epoch_us(commit_at) - r.estimated_finish) / {SECOND} AS slack_s
                FROM {rows} r JOIN {self._batch} USING (instance)""",
                self._unsaid,
                self._business_times,
                replacing=self._of_batch("baseline", _UNSAID),
            )

    def _write_events(self, frame: pl.DataFrame) -> None:
        store = self._store
        with store.lent(frame) as events:
            # An event keeps the recipients that it was raised with.
            before = store.scan(EVENTS.name, self._ever, self._business_times, columns=["id", "alert", "recipients"])
            store.write(
                EVENTS.name,
                f"""SELECT id, make_timestamptz(ts) AS ts, baseline AS source, business_time, kind, task, severity,
                    if(recovered_at IS NULL, 'new', 'recovered') AS state,
                    make_timestamptz(recovered_at) AS recovered_at, message, e.alert,
                    CASE WHEN old.alert THEN old.recipients WHEN e.alert THEN nullif(notify, '[]') END AS recipients
                FROM {events} e JOIN {self._batch} USING (instance) LEFT JOIN {before} old USING (id)""",
                self._ever,
                self._business_times,
                replacing=f"{OUR_EVENTS} AND {self._of_batch('source', _UNSAID)}",
            )


def forget_from(store: Store, start: Instant) -> None:
    """Remove what was said from `start` on. Events that were to be sent stay."""
    store.remove(BASELINE_STATUS.name, Range("ts", start))
    store.remove(EVENTS.name, Range("ts", start), where=f"{OUR_EVENTS} AND NOT alert")
    later = store.scan(BASELINE_INSTANCES.name, Range("planned_at", start), columns=["baseline", "business_time"])
    nearby = Range("business_time", store.value(f"SELECT epoch_us(min(business_time)) FROM {later}") or start)
    store.remove(MONITORING_POINTS.name, nearby, where=f"(baseline, business_time) IN (FROM {later})")
    store.remove(BASELINE_INSTANCES.name, Range("planned_at", start))


def end_orphaned_alerts(store: Store, start: Instant, until: Instant) -> None:
    """Alerts outlive a recomputation. Those whose instance it has not brought back are over at once."""
    events = store.scan(EVENTS.name, Range("ts", start, until + 1), columns=list(EVENTS.columns))
    instances = store.scan(BASELINE_INSTANCES.name, columns=["baseline", "business_time"])
    query = f"""SELECT e.* REPLACE ('recovered' AS state, e.ts AS recovered_at) FROM {events} e
        ANTI JOIN {instances} i ON (e.source, e.business_time) = (i.baseline, i.business_time)
        WHERE {OUR_EVENTS} AND alert AND recovered_at IS NULL"""
    if store.value(f"SELECT count(*) FROM ({query})"):
        store.write(EVENTS.name, query)
