"""When some task in a watch's scope had not started by its latest start."""

import numpy as np
import polars as pl

from tsbaseline.baselines.arrays import SMALL, Flags, Ints, bounds_of, count_up_to, ints
from tsbaseline.baselines.backward import Points
from tsbaseline.baselines.plan import Plan
from tsbaseline.baselines.timeline import RUNNING
from tsbaseline.schedule.instants import NEVER


class LateStarts:
    """Against one limit of each watch. The forward pass implies this, but a forecast may be more hopeful."""

    def __init__(self, plan: Plan, limit: Ints) -> None:
        self._limit, self._started = limit, plan.timeline.first_time(plan.timeline.state >= RUNNING)
        self._stretches: list[pl.DataFrame] = [pl.DataFrame(schema=dict.fromkeys(("watch", "start", "end"), pl.Int64))]

    def note(self, points: Points) -> None:
        latest_start, started = self._limit[points.watch] - points.lead, self._started[points.node]
        late = started > latest_start
        if not late.any():
            return
        found = pl.DataFrame({"watch": points.watch[late], "start": latest_start[late], "end": started[late]})
        merged = found.lazy().sort("watch", "start").with_columns(pl.col("end").cum_max().over("watch"))
        self._stretches.append(merged.unique(["watch", "end"], keep="first", maintain_order=True).collect(engine=SMALL))

    def at(self, watch: Ints, time: Ints) -> Flags:
        watches, start, end = (ints(column) for column in pl.concat(self._stretches))
        bounds = bounds_of(watches, len(self._limit))
        past = count_up_to(start, bounds, watch, time) if len(start) else bounds[watch]
        return np.asarray((past > bounds[watch]) & (np.append(-NEVER, end)[past] > time))
