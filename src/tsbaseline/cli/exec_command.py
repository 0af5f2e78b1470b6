"""The help of `exec`. The command itself starts in `main`, before typer is imported."""

from typing import Annotated

from typer import Argument, BadParameter, Option

from tsbaseline.cli.options import Config


def exec_(
    command: Annotated[list[str], Argument(metavar="-- COMMAND")],
    task: Annotated[str, Option(metavar="NAME", help="The task that this is a run of.")],
    business_time: Annotated[
        str | None, Option(metavar="TIME", help="Or today, or yesterday [default: from the start and the schedule].")
    ] = None,
    upstream: Annotated[list[str] | None, Option(metavar="TASK", help="A task that it waits for; repeatable.")] = None,
    attempt: Annotated[int | None, Option(metavar="N", help="[default: the next]")] = None,
    max_attempts: Annotated[int | None, Option(metavar="N", help="Earlier failures send no alert.")] = None,
    kind: Annotated[str | None, Option("--kind", metavar="KIND", help="scheduled, manual or backfill.")] = None,
    run_id: Annotated[str | None, Option(metavar="ID", help="Tells apart the runs of one business time.")] = None,
    config: Config = None,
) -> None:
    """Run a command, and record its start, end and outcome.

    The run goes to the service at TSBASELINE_URL, with TSBASELINE_TOKEN. Without those it waits beside the
    configuration for `run` or `serve`. Trouble with recording never stops the command.
    """
    raise BadParameter("write: tsbaseline exec --task NAME -- COMMAND")
