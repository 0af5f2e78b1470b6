"""`tsbaseline import airflow`."""

from typing import Annotated

from typer import Argument, Context, Option

from tsbaseline.cli.options import Config, project_of
from tsbaseline.cli.terminal import Screen, remark
from tsbaseline.cli.views import counted


def airflow(
    context: Context,
    site: Annotated[
        str | None, Argument(metavar="URL", help="Airflow's base URL, or a configured site's name.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Read what changed since then [default: the last import, or 30 days].")
    ] = None,
    config: Config = None,
) -> None:
    """Load runs and dependencies from Airflow's REST API.

    Set TSBASELINE_AIRFLOW_USERNAME and TSBASELINE_AIRFLOW_PASSWORD, or TSBASELINE_AIRFLOW_TOKEN.
    """
    with project_of(context, config) as project:
        result = project.import_airflow(site, since=since)
    Screen().say(
        f"Airflow {result.version}: {counted(result.read, 'run')} read, {result.changed:,} added or changed; "
        f"{counted(result.edges_changed, 'edge')} changed."
    )
    remark(result.notes)
