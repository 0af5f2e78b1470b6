"""What an import hands from the reader to the store, and back to its caller."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tsbaseline.schedule.instants import Instant

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Position:
    """By Airflow's clock: when the last whole import began, and the last that read every DAG's tasks."""

    runs: Instant | None = None
    graph: Instant | None = None


@dataclass(frozen=True)
class Fetched:
    """`upstreams` has edges within DAGs and `producers` those through assets. A task that is absent keeps its own."""

    url: str
    version: int
    began: Instant
    runs: "pl.DataFrame"
    upstreams: dict[str, list[str]]
    producers: dict[str, list[str]]
    position: Position
    notes: list[str]


@dataclass(frozen=True)
class AirflowImport:
    """`version` is 2 or 3. `read` and `changed` count runs of tasks and DAGs; each try is one."""

    url: str
    version: int
    read: int
    changed: int
    edges_changed: int
    notes: list[str]
