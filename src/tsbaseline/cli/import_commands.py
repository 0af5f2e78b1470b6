"""`tsbaseline import`: history and dependencies from other tools."""

import typer

from tsbaseline.cli.airflow_command import airflow
from tsbaseline.cli.dbt_command import dbt

imports = typer.Typer(help="Load history and dependencies from another tool.", no_args_is_help=True)
imports.command()(airflow)
imports.command()(dbt)
