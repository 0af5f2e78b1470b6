"""A query whose aggregates the server computes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tsbaseline.analyses.provisional import WithProvisional
from tsbaseline.analyses.pushdown.aggregates import WINDOW
from tsbaseline.analyses.pushdown.clock import ClockOnServer
from tsbaseline.analyses.pushdown.plan import Plan
from tsbaseline.analyses.pushdown.runs import RunsOnServer
from tsbaseline.analyses.pushdown.server import Server
from tsbaseline.analyses.query import Query
from tsbaseline.analyses.statements import WINDOW_ROWS
from tsbaseline.analyses.triggers.interface import WINDOW_COLUMNS, Batch, Trigger
from tsbaseline.config.triggers import PeriodicTrigger, SlidingTrigger
from tsbaseline.store.sqltext import identifiers
from tsbaseline.store.tdengine.dialect import quoted


@dataclass(frozen=True)
class PushedQuery(Query):
    server: Server

    @contextmanager
    def results(self, batch: Batch) -> Iterator[str]:
        window = identifiers([*self.trigger.source.partition, *WINDOW_COLUMNS])
        outer = f"""WITH {WINDOW_ROWS} AS (SELECT *, struct_pack({window}) AS {WINDOW} FROM {batch.windows})
            {self.server.plan.aggregates.outer}"""
        yield self._results(batch, f"({outer}) _q({identifiers([*self.returned, '_w'])})")


def pushed_down(local: Query) -> Query:
    """The local query has settled the columns and their types, and found the user's own mistakes."""
    source = local.trigger.source
    store, settings = source.store, source.definition.trigger
    remote = store.remote(source.table.name) if source.table.name in store.tables else None
    if remote is None:
        # Only a check comes here: the table is not on the server yet.
        Plan.of(source, quoted)
        return local
    server = Server(Plan.of(source, remote.column, remote.unit), remote)
    trigger: Trigger = RunsOnServer(server)
    if isinstance(settings, PeriodicTrigger | SlidingTrigger):
        trigger = ClockOnServer(server, settings)
    if source.definition.options.early:
        trigger = WithProvisional(trigger)
    return PushedQuery(trigger, local.others, local.one_by_one, local.rows_show_partition, local.returned, server)
