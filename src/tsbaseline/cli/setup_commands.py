"""The commands that start a project and check it."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from tsbaseline.cli.options import FOUND_TROUBLE, At, Config, Format, project_of
from tsbaseline.cli.terminal import Screen, complain, remark
from tsbaseline.cli.views import counted, show_check, show_json
from tsbaseline.errors import ConfigError, StoreError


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
