"""The tables that every store has."""

from tsbaseline.store.protocol import Table

TIME = "TIMESTAMP WITH TIME ZONE"
TEXT = "VARCHAR"

# How far baselines have been evaluated: {"until": instant, ...}.
BASELINES_MARK = "baselines"
# The last write to `dependencies` that is known to hold every learnt edge.
EDGES_MARK = "edges"
CUTOFFS_MARK = "cutoffs"
# Followed by a name: that cut-off's rule and first due time.
CUTOFF_STATE_MARK = "cutoff:"
# Followed by a report's name.
REPORT_MARK = "report:"
# The real time at which a run first went past the clock. A worker's has its name appended.
REHEARSAL_MARK = "rehearsal"

TASK_RUNS = Table(
    "task_runs",
    {
        "task": TEXT,
        "business_time": TIME,
        "attempt": "BIGINT",
        "status": TEXT,
        "started_at": TIME,
        "ended_at": TIME,
        "kind": TEXT,
        "run_id": TEXT,
        "shard": TEXT,
        "queued_at": TIME,
        "max_attempts": "BIGINT",
        "recorded_at": TIME,
        # Set when the business time came as a date: each baseline reads that date in its own zone.
        "business_date": "DATE",
    },
    time="business_time",
    key=("task", "run_id", "shard", "attempt"),
)

# The rows of one task with one `ts` are its whole list of upstreams; a NULL upstream makes the list empty.
DEPENDENCIES = Table("dependencies", {"task": TEXT, "upstream": TEXT, "offset": TEXT, "ts": TIME})

# What each source, such as an Airflow site, last said of a task's upstreams. `dependencies` has the union.
EDGE_SOURCES = Table(
    "edge_sources",
    {"ts": TIME, "source": TEXT, "task": TEXT, "upstream": TEXT, "offset": TEXT, "_written": "BIGINT"},
    owner="integrations",
)

# `access` is reads or writes, and `inputs` a JSON list of [namespace, dataset, field]. `ts` is the first sight.
DATASETS = Table(
    "datasets",
    {
        "ts": TIME,
        "task": TEXT,
        "namespace": TEXT,
        "dataset": TEXT,
        "field": TEXT,
        "access": TEXT,
        "inputs": TEXT,
        "missing_since": TIME,
    },
    owner="integrations",
)

BASELINE_INSTANCES = Table(
    "baseline_instances",
    {
        "baseline": TEXT,
        "business_time": TIME,
        "period_end": TIME,
        "planned_at": TIME,
        "warn_at": TIME,
        "commit_at": TIME,
        "closes_at": TIME,
        "_settings": TEXT,
        "_graph_seq": "BIGINT",
    },
    time="business_time",
    key=("baseline",),
    owner="baselines",
)

MONITORING_POINTS = Table(
    "monitoring_points",
    {
        "baseline": TEXT,
        "business_time": TIME,
        "task": TEXT,
        "predicted_runtime_s": "DOUBLE",
        "warn_at": TIME,
        "commit_at": TIME,
        "latest_start_warn": TIME,
        "latest_start_commit": TIME,
        "task_business_time": TIME,
    },
    time="business_time",
    key=("baseline", "task"),
    owner="baselines",
)

# A row for each task that a baseline waits for. `ts` is when it last changed.
TASK_PRIORITY = Table(
    "task_priority",
    {"ts": TIME, "task": TEXT, "priority": "BIGINT", "slack_s": "DOUBLE", "baseline": TEXT, "weight": "BIGINT"},
    owner="baselines",
)

BASELINE_STATUS = Table(
    "baseline_status",
    {
        "ts": TIME,
        "baseline": TEXT,
        "business_time": TIME,
        "status": TEXT,
        "estimated_finish": TIME,
        "historical_finish": TIME,
        "warn_at": TIME,
        "commit_at": TIME,
        "slack_s": "DOUBLE",
        "blocking_task": TEXT,
        "finished_at": TIME,
        "finish_p90": TIME,
        "miss_probability": "DOUBLE",
    },
    key=("baseline", "business_time"),
    owner="baselines",
)

# A planned cut-off's business time is its due time, and it has no run id.
CUTOFF_STATUS = Table(
    "cutoff_status",
    {
        "ts": TIME,
        "cutoff": TEXT,
        "due_at": TIME,
        "status": TEXT,
        "expected": "BIGINT",
        "arrived": "BIGINT",
        "arrived_at": TIME,
        "business_time": TIME,
        "run_id": TEXT,
    },
    key=("cutoff", "business_time", "run_id"),
    owner="cut-offs",
)

CUTOFF_ARRIVALS = Table(
    "cutoff_arrivals",
    {
        "ts": TIME,
        "cutoff": TEXT,
        "due_at": TIME,
        "place": "BIGINT",
        "verdict": TEXT,
        "task": TEXT,
        "business_time": TIME,
        "run_id": TEXT,
        "_instance": TIME,
        "_run": TEXT,
    },
    key=("cutoff", "_instance", "_run", "place"),
    owner="cut-offs",
)

# The kinds of event that analyses raise. An escalation comes from an analysis whose source is `events`.
ANALYSIS_EVENT = "analysis"
ESCALATION_EVENT = "escalation"

EVENTS = Table(
    "events",
    {
        "id": TEXT,
        "ts": TIME,
        "source": TEXT,
        "business_time": TIME,
        "kind": TEXT,
        "task": TEXT,
        "severity": TEXT,
        "state": TEXT,
        "recovered_at": TIME,
        "message": TEXT,
        # Whether it is meant to be sent, and to which channels (a JSON list; NULL when none).
        "alert": "BOOLEAN",
        "recipients": TEXT,
        # Of an analysis's event: whether it needs acknowledging, and the result that raised it (a JSON object).
        "ack": "BOOLEAN",
        "attributes": TEXT,
        "_partition": TEXT,
        # How far the step that raised it evaluated.
        "_raised_at": TIME,
    },
    key=("id",),
    owner="events",
)

CONFIG_HISTORY = Table(
    "config_history",
    {"ts": TIME, "kind": TEXT, "name": TEXT, "revision": "BIGINT", "change": TEXT, "changed": TEXT, "settings": TEXT},
    key=("kind", "name", "revision"),
    owner="configuration",
)

# The sections as the file has them, whereas `config_history` has the definitions as the engine took them up.
CONFIG_EDITS = Table(
    "config_edits",
    {"ts": TIME, "kind": TEXT, "name": TEXT, "revision": "BIGINT"}
    | dict.fromkeys(("change", "via", "who", "changes", "settings"), TEXT),
    key=("kind", "name", "revision"),
    owner="configuration",
)

ANALYSIS_STATUS = Table(
    "analysis_status",
    {
        "ts": TIME,
        "analysis": TEXT,
        "state": TEXT,
        "error": TEXT,
        "name": TEXT,
        "description": TEXT,
        "categories": TEXT,
        "source": TEXT,
        "trigger": TEXT,
        "output": TEXT,
        # Orders the rows of one analysis, as steps need not go forward in time.
        "revision": "BIGINT",
    },
    key=("analysis", "revision"),
    owner="analyses",
)

# `ts` is when the report is due, and `as_of` how far it knew; `files` is a JSON list.
REPORTS = Table(
    "reports",
    {
        "ts": TIME,
        "report": TEXT,
        "period_start": TIME,
        "period_end": TIME,
        "as_of": TIME,
        "deadlines": "BIGINT",
        "on_time": "BIGINT",
        "misses": "BIGINT",
        "near_misses": "BIGINT",
        "files": TEXT,
    },
    key=("report", "period_start"),
    owner="reports",
)

# A one-off move of an instance's commit time. The latest row counts.
EXTENSIONS = Table(
    "extensions",
    {"ts": TIME, "baseline": TEXT, "business_time": TIME, "commit_at": TIME, "who": TEXT, "why": TEXT},
    key=("baseline", "business_time"),
    owner="baselines",
)

# A row for each attempt at a message, and for events that were held back. `events` is a JSON list of ids.
DELIVERIES = Table(
    "deliveries",
    {
        "ts": TIME,
        "channel": TEXT,
        "key": TEXT,
        "purpose": TEXT,
        "status": TEXT,
        "attempt": "BIGINT",
        "error": TEXT,
        "retry_at": TIME,
        "cause": TEXT,
        "events": TEXT,
        "duration_s": "DOUBLE",
    },
    owner="alerts",
)

ACKNOWLEDGEMENTS = Table("acknowledgements", {"ts": TIME, "event_id": TEXT, "who": TEXT, "why": TEXT}, owner="alerts")

# A row when a silence is made and one when it is lifted. What it matches are patterns; NULL matches all.
SILENCES = Table(
    "silences",
    {
        "ts": TIME,
        "id": TEXT,
        "change": TEXT,
        "source": TEXT,
        "kind": TEXT,
        "task": TEXT,
        "channel": TEXT,
        "starts_at": TIME,
        "ends_at": TIME,
        "who": TEXT,
        "why": TEXT,
    },
    owner="alerts",
)

# `process` is a host and a process id: several can run one pipeline. Their counts start when they start it.
PIPELINE_STATUS = Table(
    "pipeline_status",
    {
        "ts": TIME,
        "pipeline": TEXT,
        "process": TEXT,
        "state": TEXT,
        "rows_read": "BIGINT",
        "rows_per_s": "DOUBLE",
        "lag": "BIGINT",
        "dead_letters": "BIGINT",
        "error": TEXT,
    },
    key=("pipeline", "process"),
    owner="pipelines",
)

DEAD_LETTERS = Table(
    "dead_letters",
    {"ts": TIME, "pipeline": TEXT, "source": TEXT, "origin": TEXT, "reason": TEXT, "message": TEXT},
    owner="pipelines",
)

# A row whenever the columns that a node gives change. `columns` is a JSON object, and NULL once the node is gone.
STREAM_SCHEMAS = Table(
    "stream_schemas",
    {"ts": TIME, "pipeline": TEXT, "node": TEXT, "revision": "BIGINT", "columns": TEXT, "change": TEXT},
    key=("pipeline", "node", "revision"),
    owner="pipelines",
)

BUILT_IN = [
    TASK_RUNS,
    DEPENDENCIES,
    EDGE_SOURCES,
    DATASETS,
    TASK_PRIORITY,
    BASELINE_INSTANCES,
    MONITORING_POINTS,
    BASELINE_STATUS,
    CUTOFF_STATUS,
    CUTOFF_ARRIVALS,
    EVENTS,
    CONFIG_HISTORY,
    ANALYSIS_STATUS,
    REPORTS,
    EXTENSIONS,
    DELIVERIES,
    ACKNOWLEDGEMENTS,
    SILENCES,
    PIPELINE_STATUS,
    DEAD_LETTERS,
    STREAM_SCHEMAS,
    CONFIG_EDITS,
]

# Each view is `sql/views/NAME.sql`, over the one table named here.
VIEWS = {
    "baseline_current": BASELINE_STATUS.name,
    "cutoff_current": CUTOFF_STATUS.name,
    "analysis_current": ANALYSIS_STATUS.name,
}
