"""What an import takes and gives. These travel to and from a service."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl


@dataclass(frozen=True)
class Relation:
    name: str
    columns: list[str]


@dataclass(frozen=True)
class Invocation:
    """One dbt command. `runs` has task, status, started_at and ended_at; `parents` has every node of the project."""

    file: str
    id: str
    project: str
    adapter: str
    command: str
    is_retry: bool
    is_full_refresh: bool
    started_at: datetime
    ended_at: datetime
    runs: pl.DataFrame
    parents: dict[str, list[str]]
    ephemeral: set[str]
    relations: dict[str, Relation]
    notes: list[str]


@dataclass(frozen=True)
class ImportedInvocation:
    """`statuses` counts its runs; `changed` is how many of them were added or replaced."""

    file: str
    command: str
    business_time: datetime
    kind: str
    statuses: dict[str, int]
    changed: int


@dataclass(frozen=True)
class DbtImport:
    invocations: list[ImportedInvocation]
    notes: list[str]
