"""What is timed on each shape, in order, and how each interface does it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count

import polars as pl
import tomlkit

from benchmarks.metrics import TOTALS, jobs
from benchmarks.whole.interfaces import Site
from benchmarks.whole.shapes import BATCHES, DBT, DEEP, HOURLY, LONG, MESSAGES, SKEWED, TODAY, WIDE, YEARS, Shape

Action = Callable[[Site], object]
_names = count()


@dataclass(frozen=True)
class Feature:
    """`job` is how many times more there is to do at the large size than at the usual one.

    `cli` is a command line, a text under `http` is a path to get, and `page` is a path and what must appear there.
    `before` is not timed. Later features rest on one that is `needed`, so Python does it where nothing else has.
    """

    name: str
    job: int
    cli: str | Action | None = None
    python: Action | None = None
    http: str | Action | None = None
    page: tuple[str, str] | None = None
    before: Action | None = None
    needed: bool = False

    def through(self, interface: str) -> Action | None:
        way = getattr(self, interface)
        if isinstance(way, str):
            return lambda site: site.cli(way) if interface == "cli" else site.get(way)
        return (lambda site: site.view(*way)) if isinstance(way, tuple) else way


def _ingest(name: str, file: str, table: str, *, needed: bool = True) -> Feature:
    return Feature(
        name,
        10,
        f"ingest {file} --into {table}",
        lambda site: site.project.ingest(site.folder / file, into=table),
        None if needed else lambda site: _post_file(site, file, f"posted_{table}"),
        needed=needed,
    )


def _post_file(site: Site, file: str, table: str) -> None:
    site.post(f"tables/{table}", content=(site.folder / file).read_bytes(), headers={"Content-Type": "text/csv"})


def _run(name: str, job: int, before: Action | None = None, *, needed: bool = False) -> Feature:
    return Feature(name, job, "run --until {now}", Site.run, before=before, needed=needed)


def _one_more_run(site: Site) -> dict[str, object]:
    site.next_tick()
    times = {"business_time": TODAY, "started_at": site.now - timedelta(seconds=30), "ended_at": site.now}
    return {"task": "task_0", "attempt": 2 + next(_names)} | {name: time.isoformat() for name, time in times.items()}


def _live_step(job: int) -> Feature:
    return Feature(
        "live step", job, http=lambda site: (site.post("tables/task_runs", json=_one_more_run(site)), site.settle())
    )


def _late_runs(site: Site) -> None:
    """A correction to one run in twenty."""
    runs = pl.read_parquet(site.folder / "runs.parquet").gather_every(20)
    site.project.ingest(runs.with_columns(pl.col("ended_at") + timedelta(seconds=5)))
    site.next_tick()


def _load_edges(site: Site) -> None:
    site.project.ingest(site.folder / "dependencies.parquet", into="dependencies")


def _history(job: int) -> list[Feature]:
    """`job` is that of the work on the present alone."""
    return [
        Feature(
            "ingest runs",
            10,
            "ingest runs.parquet",
            lambda site: site.project.ingest(site.folder / "runs.parquet"),
            before=_load_edges,
            needed=True,
        ),
        _run("replay", 10, needed=True),
        _run("next run", job, lambda site: site.project.ingest([_one_more_run(site)])),
        Feature(
            "explain",
            job,
            "explain b0 --at {now}",
            lambda site: site.project.explain("b0", site.now),
            "critical-path?baseline=b0",
            ("baselines/b0", ".gantt"),
        ),
        _live_step(job),
    ]


def _status(job: int) -> Feature:
    page = ("", ".overview .deadline")
    return Feature("status", job, "status --at {now}", lambda site: site.project.overview(site.now), "overview", page)


def _backtest(name: str, job: int, start: str | None) -> Feature:
    line = "backtest --until {now}" + (f" --from {start}" if start else "")
    return Feature(name, job, line, lambda site: site.project.backtest(start=start, until=site.now))


_QUERY = "SELECT task, count(*) FROM task_runs GROUP BY task"
_ON_WIDE = [
    _status(10),
    Feature("check", 10, "check --at {now}", lambda site: site.project.check(at=site.now)),
    Feature(
        "what-if",
        10,
        "explain --what-if task_90=+30m --for 2026-03-13 --at {now}",
        lambda site: site.project.what_if(["task_90=+30m"], site.now, business_time="2026-03-13"),
        "what-if?change=task_90=30m&business_time=2026-03-13",
    ),
    Feature(
        "sql",
        10,
        f"sql '{_QUERY}'",
        lambda site: site.project.sql(_QUERY),
        lambda site: site.post("sql", json={"query": _QUERY}),
    ),
    Feature("propose", 10, python=lambda site: site.project.propose(at=site.now)),
    Feature("priorities", 10, http="task-priority"),
    Feature("definitions", 10, http="config", page=("manage/baselines", ".manage tbody")),
    Feature("backup", 10, "backup copy.duckdb", lambda site: site.project.backup(site.folder / "copy.duckdb")),
    _backtest("backtest", 10, None),
    _run("late runs", 10, _late_runs),
]
_ON_YEARS = [
    _status(1),
    Feature(
        "suggest",
        1,
        "suggest task_15 --at {now}",
        lambda site: site.project.suggest("task_15", at=site.now),
        "suggestions?task=task_15",
    ),
    Feature(
        "events",
        1,
        "events list --at {now}",
        lambda site: site.project.events(at=site.now),
        "events",
        ("events", ".alerts .alerts"),
    ),
    Feature(
        "cut-offs",
        1,
        "cutoffs",
        lambda site: site.project.cutoffs(),
        "cutoffs/first",
        ("cutoffs/first", ".cutoff tbody"),
    ),
    Feature(
        "report",
        1,
        "report daily --for 2026-03-10",
        lambda site: site.project.report("daily", "2026-03-10"),
        "reports",
        ("reports", ".reports tbody"),
    ),
    Feature("task", 1, http="tasks/task_10", page=("tasks/task_10", ".task .figures")),
    Feature("metrics", 1, http=lambda site: site.get(f"{site.served[1].url}/metrics")),
    _backtest("backtest a week", 1, "2026-03-05"),
]

_TRIGGERS = jobs(50) | {
    "sliding, overlap": ({"kind": "sliding", "every": "1m", "interval": "1h"}, TOTALS),
    "anomaly": ({"kind": "anomaly", "column": "v"}, TOTALS),
}


def _analysis(kind: str) -> str:
    if kind == "snapshot":
        keys = {"trigger": {"kind": "periodic", "every": "1h"}, "children": {"snapshot": True, "by": ["k"]}}
        keys |= {"partition_by": ["level"], "sql": TOTALS}
    else:
        keys = dict(zip(("trigger", "sql"), _TRIGGERS[kind], strict=True)) | {"partition_by": ["k"]}
    return tomlkit.dumps({"analyses": {f"a{next(_names)}": {"source": "metrics"} | keys}})


def _all_analyses() -> str:
    return "\n".join(map(_analysis, [*_TRIGGERS, "snapshot"]))


def _catch_up(kind: str) -> Feature:
    return _run(kind, 10, lambda site: site.configure(_analysis(kind)))


def _next_rows(kind: str) -> Feature:
    def before(site: Site) -> None:
        site.configure(_analysis(kind))
        # The first step after a catch-up is not a usual one.
        for _ in range(2):
            site.run()
            site.now += timedelta(hours=1)
            rows = [{"ts": site.now - timedelta(minutes=1), "k": f"k{n}", "v": 50.0, "level": 0} for n in range(21)]
            site.project.ingest(rows, into="metrics")

    return Feature(f"next rows: {kind}", 1, python=Site.run, before=before)


def _late_rows(site: Site) -> None:
    """One more row in ten, all over the history, under three kinds of window."""
    site.configure("".join(map(_analysis, ("sliding", "session", "count"))))
    site.run()
    rows = pl.read_parquet(site.folder / "metrics.parquet").gather_every(10)
    site.project.ingest(rows.with_columns(pl.col("ts") - timedelta(milliseconds=7)), into="metrics")
    site.next_tick()


def _batch_files(site: Site) -> list[str]:
    return [f"batches/{file.name}" for file in sorted((site.folder / "batches").iterdir())]


def _without_commands(features: Iterable[Feature]) -> list[Feature]:
    """For those whose command is timed elsewhere: each costs a process's start."""
    return [replace(each, cli=None) for each in features]


FEATURES: dict[Shape, list[Feature]] = {
    WIDE: [*_history(10), *_ON_WIDE],
    DEEP: _without_commands(_history(10)),
    YEARS: [*_history(1), *_ON_YEARS],
    HOURLY: _without_commands(_history(1)),
    SKEWED: [
        _ingest("ingest Parquet", "metrics.parquet", "metrics"),
        _ingest("ingest CSV", "metrics.csv", "from_csv", needed=False),
        *_without_commands(map(_catch_up, [*_TRIGGERS, "snapshot"])),
        Feature("all triggers", 10, "run --until {now}", before=lambda site: site.configure(_all_analyses())),
        _run("late rows", 10, _late_rows),
    ],
    LONG: [
        *_without_commands([_ingest("ingest Parquet", "metrics.parquet", "metrics")]),
        *map(_next_rows, ("sliding", "data, preceding", "state", "anomaly", "snapshot")),
    ],
    MESSAGES: [
        Feature(
            "pipeline",
            10,
            "pipeline run flow --sample rows.jsonl",
            lambda site: site.project.try_pipeline("flow", site.folder / "rows.jsonl"),
        )
    ],
    BATCHES: [
        Feature(
            "ingest",
            10,
            lambda site: site.cli(f"ingest {' '.join(_batch_files(site))} --into metrics"),
            lambda site: [site.project.ingest(site.folder / file, into="metrics") for file in _batch_files(site)],
            lambda site: [_post_file(site, file, "posted") for file in _batch_files(site)],
        ),
        Feature("ping", 10, http=lambda site: [site.get(f"ping/job_{n}") for n, _ in enumerate(_batch_files(site))]),
    ],
    DBT: [Feature("import dbt", 10, "import dbt .", lambda site: site.project.import_dbt(site.folder))],
}
