"""The list of commands. Each imports what it needs when it runs, so that the quick ones start quickly."""

from typing import Annotated

import typer
from typer import Context, Exit, Option

import tsbaseline
from tsbaseline.cli.backtest_command import backtest
from tsbaseline.cli.data_commands import copy, ingest, sql
from tsbaseline.cli.deadline_commands import cutoffs, explain, report, run, status, suggest
from tsbaseline.cli.demo_command import demo
from tsbaseline.cli.event_commands import events
from tsbaseline.cli.exec_command import exec_
from tsbaseline.cli.import_commands import imports
from tsbaseline.cli.options import Config
from tsbaseline.cli.pipeline_commands import pipeline
from tsbaseline.cli.serving import backup, serve
from tsbaseline.cli.setup_commands import check, init
from tsbaseline.cli.terminal import Screen

app = typer.Typer(
    help=tsbaseline.__doc__,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    demo,
    init,
    check,
    ingest,
    run,
    status,
    explain,
    suggest,
    backtest,
    cutoffs,
    report,
    sql,
    copy,
    serve,
    backup,
):
    app.command()(command)
app.command("exec")(exec_)
app.add_typer(events, name="events")
app.add_typer(imports, name="import")
app.add_typer(pipeline, name="pipeline")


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
