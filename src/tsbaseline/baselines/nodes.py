"""The task runs that a batch needs. A *node* is a task's work for one business time."""

from dataclasses import dataclass

from tsbaseline.baselines.arrays import Ints


@dataclass(frozen=True)
class Nodes:
    """Ordered by level. A node's upstreams are `upstream[bounds[node]:bounds[node + 1]]`, all on lower levels."""

    cohort: Ints
    task: Ints
    level: Ints
    due: Ints
    slot_start: Ints
    slot_end: Ints
    kept_after: Ints
    several_a_day: Ints
    bounds: Ints
    downstream: Ints
    upstream: Ints

    def __len__(self) -> int:
        return len(self.task)
