"""What a running pipeline hands to the store. It can travel to a service."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Parcel:
    """One batch: each store sink's node, table and rows, and each reject's message, reason and origin.

    It is stored only if the parts in `follows` still stand where the reader believes that they do.
    """

    pipeline: str
    source: str
    writes: "Sequence[tuple[str, str, pl.DataFrame]]" = ()
    rejects: Sequence[tuple[str, str, str]] = ()
    positions: Mapping[str, Any] = field(default_factory=dict)
    follows: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Figures:
    """How a pipeline is doing in one process. `lag` adds up what its sources have yet to read."""

    pipeline: str
    process: str
    state: str
    rows_read: int = 0
    rows_per_s: float = 0.0
    lag: int | None = None
    dead_letters: int = 0
    error: str | None = None
