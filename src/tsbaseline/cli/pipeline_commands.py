"""`tsbaseline pipeline`: list, check, draw, try and run."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Context, Exit, Option

from tsbaseline.cli.options import FOUND_TROUBLE, Config, Format, project_of
from tsbaseline.cli.serving import log_to_stderr, stop_on_signal
from tsbaseline.cli.terminal import NOTHING, Screen, Styled, harmless
from tsbaseline.cli.views import counted, show_json
from tsbaseline.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from tsbaseline.project.results import SampleResult
    from tsbaseline.service import Service

pipeline = typer.Typer(help="List, check, draw, try and run pipelines.", no_args_is_help=True)

Names = Annotated[list[str] | None, Argument(metavar="[NAME]...", help="[default: all]")]
_STYLES = {"running": "green", "failing": "red", "waiting": "yellow"}
_ROWS_SHOWN = 20


@pipeline.command("list")
def list_(context: Context, format: Format = "table", config: Config = None) -> None:
    """Show each pipeline's state, rate and lag."""
    with project_of(context, config) as project:
        rows = project.pipelines()
    if format == "json":
        show_json(rows)
    elif rows:
        _show_figures(rows, Screen())
    else:
        Screen().say("The configuration has no [pipelines.NAME].")


def _show_figures(rows: list[dict[str, Any]], screen: Screen) -> None:
    def cells(row: dict[str, Any]) -> list[str | Styled]:
        numbers = (row[key] for key in ("rows_read", "rows_per_s", "lag", "dead_letters"))
        shown = (NOTHING if number is None else f"{number:,.0f}" for number in numbers)
        return [row["pipeline"], Styled(row["state"], _STYLES.get(row["state"], "dim")), *shown]

    screen.table(["Pipeline", "State", "Read", "Rows/s", "Lag", "Dead letters"], map(cells, rows), right=range(2, 6))
    for row in rows:
        if row["error"]:
            screen.say(f"{row['pipeline']}: {row['error']}", "red")


@pipeline.command()
def check(context: Context, names: Names = None, format: Format = "table", config: Config = None) -> None:
    """Check settings, flow and columns. No source or sink is reached."""
    from tsbaseline.config.pipelines import NodeError

    with project_of(context, config) as project:
        faults, checked = project.check_pipelines(*names or ()), set(names or project.settings.pipelines)
    if format == "json":
        show_json({"ok": not faults, "problems": faults})
    else:
        for fault in faults:
            Screen().say(str(NodeError(**fault)), "red")
        Screen().say(f"Checked {counted(len(checked), 'pipeline')}: {counted(len(faults), 'problem')}.")
    raise Exit(FOUND_TROUBLE if faults else 0)


@pipeline.command()
def graph(
    context: Context,
    names: Names = None,
    format: Annotated[Literal["text", "mermaid", "json"], Option(help="How to write the graph.")] = "text",
    config: Config = None,
) -> None:
    """Print the nodes, their columns and where their rows go."""
    with project_of(context, config) as project:
        graphs = [project.pipeline_graph(name, format) for name in names or project.settings.pipelines]
    if format == "json":
        show_json(graphs)
    else:
        Screen().write(harmless("\n\n".join(graphs), keep="\n"))


@pipeline.command()
def modules(
    context: Context,
    kind: Annotated[str | None, Argument(metavar="[TYPE]", help="Show this one's settings.")] = None,
    format: Format = "table",
    config: Config = None,
) -> None:
    """List the sources, steps and sinks that are installed."""
    from tsbaseline.errors import did_you_mean

    with project_of(context, config) as project:
        every = project.pipeline_modules()
    found, screen = [each for each in every if kind in (None, each["type"])], Screen()
    if kind and not found:
        raise InputError(f"there is no module {kind!r}{did_you_mean(kind, [each['type'] for each in every])}")
    if format == "json":
        show_json(found)
    elif kind is None:
        rows = ([m["type"], m["role"] or NOTHING, m["package"], m["problem"] or m["summary"]] for m in found)
        screen.table(["Type", "Role", "Package", "What it does"], rows)
    else:
        for module in found:
            screen.say(f"{kind} ({module['role']}): {module['problem'] or module['summary']}", "bold")
            screen.table(["Key", "Default", "Meaning"], _keys(module["settings"]))


def _keys(schema: dict[str, Any]) -> Iterator[list[str]]:
    for name, key in schema.get("properties", {}).items():
        default = NOTHING if key.get("default") is None else json.dumps(key["default"])
        yield [name, "required" if name in schema.get("required", ()) else default, key.get("description", "")]


@pipeline.command()
def run(
    context: Context,
    names: Names = None,
    sample: Annotated[Path | None, Option(metavar="FILE", help="Only show what each sink would get of this.")] = None,
    source: Annotated[str | None, Option(metavar="NODE", help="The sample's source [default: the first].")] = None,
    until_idle: Annotated[bool, Option("--until-idle", "--once", help="End when the sources have no more.")] = False,
    format: Format = "table",
    config: Config = None,
) -> None:
    """Run pipelines until stopped: alone, beside the service, or beside each other."""
    with project_of(context, config) as project:
        settings = project.settings
        if sample:
            if len(names := names or list(settings.pipelines)) != 1:
                raise InputError(f"--sample tries one pipeline; name one of: {', '.join(settings.pipelines) or 'none'}")
            result = project.try_pipeline(names[0], sample, source=source)
    if sample:
        _show_sample(result, format)
        return
    if source:
        raise InputError("--source goes with --sample")
    from tsbaseline.service.pipeline_runs import run_pipelines

    log_to_stderr()
    figures = run_pipelines(settings, names or (), until_idle=until_idle, stopping=stop_on_signal(), announced=_open)
    if format == "json":
        show_json(figures)
    else:
        # Standard output is the console sink's.
        _show_figures([vars(each) for each in figures], Screen(sys.stderr))
    raise Exit(FOUND_TROUBLE if until_idle and any(each.error for each in figures) else 0)


@contextmanager
def _open(service: "Service") -> Iterator[None]:
    """On a free loopback port, so that other commands and other runs are not locked out of the store."""
    from tsbaseline.server.listening import listen

    with listen(service, "127.0.0.1", 0) as place, service.announced(place.url, place.token):
        yield


def _show_sample(result: "SampleResult", format: str) -> None:
    def records(rows: "pl.DataFrame") -> list[dict[str, Any]]:
        return list(json.loads(rows.write_json()))

    if format == "json":
        sinks = {name: records(rows) for name, rows in result.sinks.items()}
        show_json({"source": result.source, "sinks": sinks, "dead_letters": records(result.dead_letters)})
        return
    screen = Screen()
    screen.say(f"The sample stands for {result.source}. Nothing was stored or sent.")
    for name, rows in (*result.sinks.items(), ("Dead letters", result.dead_letters)):
        more = f"; the first {_ROWS_SHOWN} follow, and --format json has all" if rows.height > _ROWS_SHOWN else ""
        screen.write()
        screen.say(f"{name}: {counted(rows.height, 'row')}{more}", "bold")
        if shown := records(rows.head(_ROWS_SHOWN)):
            screen.table(rows.columns, ([NOTHING if v is None else str(v) for v in row.values()] for row in shown))
