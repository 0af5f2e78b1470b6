"""The conditions under which a user's SQL runs: the analysis's time zone and its time limit."""

from collections.abc import Iterator
from contextlib import contextmanager

from tsbaseline.analyses.definitions import Definition
from tsbaseline.errors import QueryError
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import MINUTE
from tsbaseline.store import Store
from tsbaseline.store.sqltext import literal

# It bounds each statement, and a statement handles one batch, so a catch-up of any length stays within it.
_DEFAULT_TIMEOUT = Duration(micros=5 * MINUTE)
_DUCKDB_SAYS = "exceeded maximum execution time"


class TimedOut(QueryError):
    """A statement of an analysis ran past its `timeout`."""


def timeout_of(definition: Definition) -> Duration:
    return definition.options.timeout or _DEFAULT_TIMEOUT


@contextmanager
def guarded(store: Store, definition: Definition) -> Iterator[None]:
    timeout = timeout_of(definition)
    enter, leave = f"SET max_execution_time = {max(1, timeout.about // 1000)}", "RESET max_execution_time"
    if definition.zone.key != store.timezone:
        enter = f"SET TimeZone = {literal(definition.zone.key)}; {enter}"
        leave += f"; SET TimeZone = {literal(store.timezone)}"
    store.db.execute(enter)
    try:
        yield
    except Exception as error:
        if _DUCKDB_SAYS not in str(error):
            raise
        raise TimedOut(f"{definition.file}: timeout: a statement ran for more than {timeout}") from None
    finally:
        store.db.execute(leave)
