"""The commands. Each imports what it needs when it runs, so that the quick ones start quickly."""

import os
import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Context, Exit, Option

import tsbaseline
from tsbaseline.cli.cutoff_views import listed_cutoffs, show_cutoffs
from tsbaseline.cli.interrupts import ended_by_ctrl_c
from tsbaseline.cli.progress_bar import progress_bar
from tsbaseline.cli.terminal import Screen, complain, harmless, remark
from tsbaseline.cli.views import counted, show_check, show_explanation, show_json, show_status
from tsbaseline.errors import InputError

if TYPE_CHECKING:
    from tsbaseline.project import Project
    from tsbaseline.project.queries import UserQuery
    from tsbaseline.store import Store

app = typer.Typer(
    help=tsbaseline.__doc__,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Config = Annotated[
    Path | None, Option("--config", "-c", metavar="FILE", help="The configuration [default: ./tsbaseline.toml].")
]
At = Annotated[str | None, Option(metavar="TIME", help="As of this time, such as 2026-03-01T09:30 [default: now].")]
Format = Annotated[Literal["table", "json"], Option(help="How to write the result.")]
Switch = Annotated[Literal["on", "off"] | None, Option(help="Switch it, in the configuration file.")]
QueryFormat = Literal["table", "csv", "json", "parquet"]

_FOUND_TROUBLE = 1
_FORMAT_BY_SUFFIX: dict[str, QueryFormat] = {".csv": "csv", ".json": "json", ".parquet": "parquet"}


@contextmanager
def _project(context: Context, config: Path | None) -> Iterator["Project"]:
    with progress_bar() as progress, tsbaseline.Project(config or context.obj, progress=progress) as project:
        yield project


def _show_version(wanted: bool) -> None:
    if wanted:
        Screen().say(f"tsbaseline {tsbaseline.__version__}")
        raise Exit


@app.callback()
def before_any_command(
    context: Context,
    config: Config = None,
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    context.obj = config


@app.command()
def demo(folder: Annotated[Path, Option(metavar="DIR", help="Where its files go.")] = Path("tsbaseline-demo")) -> None:
    """Generate a pipeline's history, evaluate it and show the result."""
    from tsbaseline.demo import SLIDING_BASELINE

    with progress_bar() as progress:
        project = tsbaseline.Project.demo(folder, progress=progress)
    screen, overview = Screen(), project.overview()
    screen.say(f"Two weeks of a made-up shop's data pipeline are in {folder}, and today's load is under way.")
    screen.write(screen.paint("\n$ tsbaseline status", "bold"))
    show_status(overview, project.settings)
    screen.write(screen.paint(f"\n$ tsbaseline explain {SLIDING_BASELINE}", "bold"))
    show_explanation(project.explain(SLIDING_BASELINE, overview.at))
    screen.write(screen.paint("\nTry next", "bold"))
    for command in (
        f"cd {shlex.quote(str(folder))}",
        f"tsbaseline explain suppliers --at {overview.at:%Y-%m-%dT%H:%M}",
        'tsbaseline sql "SELECT ts, kind, task, state FROM events ORDER BY ts"',
        "tsbaseline check",
    ):
        screen.write("  " + harmless(command))
    screen.say("For your own pipeline, start with `tsbaseline init` in an empty folder.")


@app.command()
def init(context: Context, config: Config = None) -> None:
    """Write a starter configuration. It never overwrites a file."""
    file = config or context.obj or Path("tsbaseline.toml")
    tsbaseline.Project.init(file)
    Screen().say(f"Wrote {file}. Name your baselines in it, then use `tsbaseline ingest` and `tsbaseline check`.")


@app.command()
def check(context: Context, at: At = None, format: Format = "table", config: Config = None) -> None:
    """Validate the configuration and its SQL; show the next deadlines."""
    with _project(context, config) as project:
        result = project.check(at=at)
    if format == "json":
        show_json({"ok": result.ok, **vars(result)})
    else:
        show_check(result, project.settings)
        remark(result.notes)
        for problem in result.problems:
            complain(problem)
    raise Exit(0 if result.ok else _FOUND_TROUBLE)


@app.command()
def ingest(
    context: Context,
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="CSV, TSV, JSON, JSON Lines, Parquet, xlsx; - is stdin.")
    ],
    into: Annotated[str, Option(metavar="TABLE", help="task_runs, dependencies or a table of your own.")] = "task_runs",
    mapping: Annotated[
        list[str] | None,
        Option("--map", metavar="THEIRS=OURS", help="'Job=task', or 'status:DONE=success'; repeatable."),
    ] = None,
    skip_bad: Annotated[bool, Option("--skip-bad", help="Load the good rows and write out the rest.")] = False,
    rejects: Annotated[Path | None, Option(metavar="FILE", help="Where --skip-bad writes them.")] = None,
    format: Annotated[str | None, Option(metavar="NAME", help="csv, tsv, json, jsonl, parquet or xlsx.")] = None,
    separator: Annotated[str | None, Option(metavar="CHAR", help="Between fields: one character, or 'tab'.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Of text files [default: utf-8].")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The worksheet to read.")] = None,
    date_order: Annotated[str | None, Option(metavar="dmy|mdy", help="How to read 01/02/2026.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Of times without one, if not the configured.")] = None,
    text_columns: Annotated[
        list[str] | None, Option("--text", metavar="COLUMN", help="Store this column as text; repeatable.")
    ] = None,
    config: Config = None,
) -> None:
    """Load rows from files: all of them, or none."""
    pairs = [pair.rpartition("=") for pair in mapping or ()]
    if unpaired := [pair for pair in pairs if not all(pair)]:
        raise InputError(f"--map {''.join(unpaired[0])!r}: write it as THEIRS=OURS, such as 'Job Name=task'")
    with _project(context, config) as project:
        result = project.ingest(
            files,
            into=into,
            mapping={theirs.strip(): ours.strip() for theirs, _, ours in pairs},
            skip_bad=skip_bad,
            rejects=rejects,
            format=format,
            separator=separator,
            encoding=encoding,
            sheet=sheet,
            date_order=date_order,
            decimal=decimal,
            timezone=timezone,
            text_columns=text_columns or (),
        )
    Screen().say(f"{result.table}: {counted(result.read, 'row')} read, {result.changed:,} added or changed.")
    remark(result.notes)
    if result.rejected:
        remark([f"{counted(result.rejected, 'row')} rejected; see {result.rejects_file}."])


@app.command()
def run(
    context: Context,
    until: Annotated[str | None, Option(metavar="TIME", help="How far to evaluate [default: now].")] = None,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="Compute again from then on, sending nothing.")
    ] = None,
    config: Config = None,
) -> None:
    """Evaluate all that is due, then exit."""
    with ended_by_ctrl_c(), _project(context, config) as project:
        result = project.run(until, start=start)
    written = f"{counted(result.status_rows, 'status row')}, {counted(result.analysis_rows, 'analysis row')}"
    Screen().say(f"Evaluated until {result.until:%Y-%m-%d %H:%M %Z}: {written}.")
    remark(result.notes)
    for name, error in result.failures.items():
        is_report = name.startswith("reports.") and name not in project.settings.analyses
        complain(f"report {name.removeprefix('reports.')}: {error}" if is_report else f"analysis {name}: {error}")
    raise Exit(_FOUND_TROUBLE if result.failures else 0)


@app.command()
def status(
    context: Context,
    at: At = None,
    check: Annotated[bool, Option("--check", help="Exit with 1 on warning, breached, missed or unknown.")] = False,
    format: Format = "table",
    config: Config = None,
) -> None:
    """Show every baseline and cut-off at a glance, worst first."""
    with _project(context, config) as project:
        overview = project.overview(at)
    if format == "json":
        show_json([*overview.rows, *({"baseline": None} | row for row in overview.cutoffs)])
    else:
        show_status(overview, project.settings)
    remark(overview.notes)
    raise Exit(_FOUND_TROUBLE if check and overview.needs_attention else 0)


@app.command()
def explain(
    context: Context,
    baseline: Annotated[str, Argument(metavar="BASELINE")],
    at: At = None,
    business_time: Annotated[
        str | None, Option("--for", metavar="BUSINESS_TIME", help="Which instance [default: the present one].")
    ] = None,
    every_task: Annotated[bool, Option("--all", help="Show every task of a long path.")] = False,
    format: Format = "table",
    config: Config = None,
) -> None:
    """Show a baseline's critical path, blocking task and slack."""
    with _project(context, config) as project:
        explanation = project.explain(baseline, at, business_time=business_time)
    if format == "json":
        show_json(explanation)
    else:
        show_explanation(explanation, every_task=every_task)


@app.command()
def cutoffs(
    context: Context,
    patterns: Annotated[
        list[str] | None, Argument(metavar="[PATTERN]...", help="Names; * is any text, and !NAME leaves some out.")
    ] = None,
    monitoring: Switch = None,
    notifications: Switch = None,
    format: Format = "table",
    config: Config = None,
) -> None:
    """List cut-offs, or switch their monitoring and notifications."""
    patterns, notes = patterns or [], []
    with _project(context, config) as project:
        if monitoring or notifications:
            watch, notify = (None if word is None else word == "on" for word in (monitoring, notifications))
            changed = project.switch_cutoffs(*patterns, monitoring=watch, notifications=notify)
            notes.append(f"Changed {counted(len(changed), 'cut-off')} in {project.settings.file}.")
        chosen = project.cutoffs(*patterns)
    if format == "json":
        show_json(listed_cutoffs(chosen))
    else:
        show_cutoffs(chosen)
    remark(notes if chosen else [f"No cut-off is defined in {project.settings.file or 'the configuration'}."])


@app.command()
def report(
    context: Context,
    name: Annotated[str, Argument(metavar="NAME")],
    day: Annotated[
        str | None, Option("--for", metavar="DATE", help="A day of the period [default: the last complete period].")
    ] = None,
    config: Config = None,
) -> None:
    """Write a report for one period, and print its files."""
    with ended_by_ctrl_c(), _project(context, config) as project:
        made = project.report(name, day)
    for file in made.files:
        Screen().write(harmless(str(file)))


@app.command()
def sql(
    context: Context,
    query: Annotated[str, Argument(metavar="QUERY", help="DuckDB SQL; - reads it from standard input.")],
    format: Annotated[QueryFormat | None, Option(help="[default: by the suffix of --output, or else table]")] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None,
    native: Annotated[bool, Option("--native", help="Send it to TDengine as it is, in that dialect.")] = False,
    config: Config = None,
) -> None:
    """Run one read-only query."""
    from tsbaseline.cli.query_output import destination, write_result

    query = typer.get_text_stream("stdin", encoding="utf-8-sig", errors="replace").read() if query == "-" else query
    format = format or _FORMAT_BY_SUFFIX.get(output.suffix.lower() if output else "", "table")
    with (
        destination(output) as stream,
        _project(context, config) as project,
        project.reading() as store,
        _rows_of(store, query, native=native) as rows,
    ):
        # DuckDB can miss a Ctrl-C in a long query, and a reader has nothing to clean up.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        write_result(rows, format, stream)


@contextmanager
def _rows_of(store: "Store", query: str, *, native: bool) -> Iterator["UserQuery"]:
    from tsbaseline.project.queries import UserQuery, user_query

    if native:
        from tsbaseline.store.tdengine.native import native_query

        with store.lent(native_query(store, query)) as name:
            rows = store.db.sql(f"FROM {name}")
            yield UserQuery(store.db, f"FROM {name}", dict(zip(rows.columns, rows.types, strict=True)))
    else:
        with user_query(store, query) as result:
            yield result


@app.command()
def copy(
    context: Context,
    to: Annotated[str, Option(metavar="URL", help="A new store; its password may be in TSBASELINE_TO_PASSWORD.")],
    config: Config = None,
) -> None:
    """Copy the whole store to another, or resume such a copy."""
    with ended_by_ctrl_c(), _project(context, config) as project:
        result = project.copy(to, password=os.environ.get("TSBASELINE_TO_PASSWORD"))
    rows, earlier = sum(result.rows.values()), sum(result.removed_rows.values())
    Screen().say(
        f"Both stores hold {counted(len(result.rows), 'table')} with {counted(rows, 'row')} "
        f"and {counted(earlier, 'earlier version')}. To use the copy, set store.url to it."
    )
    remark(result.notes)
