"""`tsbaseline import`: history and dependencies from other tools."""

import typer

imports = typer.Typer(help="Load history and dependencies from another tool.", no_args_is_help=True)
