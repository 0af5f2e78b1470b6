"""Know hours ahead that a data pipeline will miss its deadline, and which task is the cause."""

from typing import TYPE_CHECKING, Any

from tsbaseline.errors import ConfigError, InputError, QueryError, StoreError, TsbaselineError

if TYPE_CHECKING:
    from tsbaseline.client.context import task
    from tsbaseline.project import Project

__version__ = "0.1.0"
__all__ = ["ConfigError", "InputError", "Project", "QueryError", "StoreError", "TsbaselineError", "__version__", "task"]


def __getattr__(name: str) -> Any:
    # Project brings in DuckDB and pydantic, which `--help` and `--version` should not wait for.
    if name == "Project":
        from tsbaseline.project import Project

        return Project
    if name == "task":
        from tsbaseline.client.context import task

        return task
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
