"""What a long-lived engine keeps of its baselines between steps. Losing any of it only costs time."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tsbaseline.schedule.instants import NEVER, Instant

if TYPE_CHECKING:
    from tsbaseline.baselines.instances import Definition
    from tsbaseline.baselines.layout import Layout
    from tsbaseline.tracking.graphs import Graphs


@dataclass
class Memory:
    """Until `quiet_until` no tick or limit falls due, so only instances with new runs can change.

    That holds for a step that goes on from `until` with the same `seqs`, those of the graph and the extensions.
    `wake_at` is `quiet_until`, or when a stored run becomes visible if that is sooner.
    """

    until: Instant = -NEVER
    quiet_until: Instant = -NEVER
    wake_at: Instant = -NEVER
    seqs: tuple[int, ...] = ()
    definitions: dict[str, "Definition"] = field(default_factory=dict)
    graphs: "Graphs | None" = None
    layouts: list["Layout"] = field(default_factory=list)
