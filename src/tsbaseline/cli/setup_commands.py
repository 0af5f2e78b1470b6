"""The commands that start a project and check it."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

import tsbaseline
from tsbaseline.cli.options import FOUND_TROUBLE, At, Config, Format, project_of
from tsbaseline.cli.progress_bar import progress_bar
from tsbaseline.cli.terminal import Screen, complain, harmless, remark
from tsbaseline.cli.views import counted, show_check, show_explanation, show_json, show_status
from tsbaseline.errors import ConfigError, StoreError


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


def init(
    context: Context,
    in_full: Annotated[bool, Option("--all", help="Propose for every final task, however many there are.")] = False,
    config: Config = None,
) -> None:
    """Write a starter configuration, with baselines for the stored history. It never overwrites a file."""
    from tsbaseline.project.starter import add_proposals, write_starter

    file = config or context.obj or Path("tsbaseline.toml")
    if file.is_file():
        _show_proposals(context, file, in_full)
        return
    write_starter(file)
    with project_of(context, file) as project:
        proposals = add_proposals(file, project, in_full)
    if proposals.baselines:
        Screen().say(
            f"Wrote {file} with {counted(len(proposals.baselines), 'baseline')} proposed from the stored history. "
            "Look over the commit times, then use `tsbaseline check`, `tsbaseline run` and `tsbaseline status`."
        )
    else:
        Screen().say(f"Wrote {file}. Name your baselines in it, then use `tsbaseline ingest` and `tsbaseline check`.")
    remark(proposals.notes)


def _show_proposals(context: Context, file: Path, in_full: bool) -> None:
    from tsbaseline.project.starter import already_exists

    try:
        with project_of(context, file) as project:
            proposals = project.propose(in_full=in_full)
    except (ConfigError, StoreError) as error:
        raise ConfigError(f"{already_exists(file)}. No baselines are proposed: {error}") from None
    remark(proposals.notes)
    if not proposals.baselines:
        raise ConfigError(already_exists(file))
    Screen().write(proposals.toml.removesuffix("\n"))
    command = shlex.join(["tsbaseline", "init", "-c", str(file), *["--all"] * in_full])
    remark([f"{already_exists(file)}. To add these proposals: {command} >> {shlex.quote(str(file))}"])


def check(
    context: Context,
    at: At = None,
    send: Annotated[
        list[str] | None, Option(metavar="CHANNEL", help="Also send a test message there; repeatable.")
    ] = None,
    format: Format = "table",
    config: Config = None,
) -> None:
    """Validate the configuration and its SQL; show the next deadlines."""
    with project_of(context, config) as project:
        result = project.check(at=at, send=send or ())
    if format == "json":
        show_json({"ok": result.ok, **vars(result)})
    else:
        show_check(result, project.settings)
        remark(result.notes)
        for problem in result.problems:
            complain(problem)
    raise Exit(0 if result.ok else FOUND_TROUBLE)
