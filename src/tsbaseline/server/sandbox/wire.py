"""What the service and a query's process say to each other. It is JSON, Arrow and bytes, never a pickle."""

from dataclasses import dataclass
from typing import Any, Literal

Format = Literal["json", "csv", "arrow", "cells"]

# The first byte of a message from the process. SCAN and MORE are answered with an Arrow batch, or with no bytes.
SCAN, MORE, RESULT, DONE, FAILED = b"S", b"M", b"R", b"D", b"F"


@dataclass(frozen=True)
class Job:
    sql: str
    format: Format
    timezone: str
    tables: list[dict[str, Any]]
    timeout_s: float
    memory_mb: int
    max_rows: int
    max_result_mb: int
    # An analysis to preview, in the place of a query.
    trial: dict[str, Any] | None = None

    @property
    def out_of_memory(self) -> str:
        return f"the query needs more than {self.memory_mb} MB of memory (server.sql_memory_mb)"
