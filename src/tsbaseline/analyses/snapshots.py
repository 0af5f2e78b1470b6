"""`children.snapshot`: of each child, only its latest row."""

from tsbaseline.analyses.relations import leading, matching
from tsbaseline.analyses.source import Clock, Source
from tsbaseline.schedule.instants import Instant
from tsbaseline.store import Range
from tsbaseline.store.sqltext import identifier, identifiers


def latest_in_each(source: Source, rows: str, window: list[str]) -> str:
    """Of `rows`, the latest of each child for each value of the columns `window`."""
    # Rows of equal time go by their content, so that the order of arrival does not show.
    order = ", ".join(f"{identifier(name)} DESC NULLS LAST" for name in (source.time, *sorted(source.columns)))
    child = identifiers([*source.partition, *source.child, *window])
    return f"(FROM {rows} QUALIFY row_number() OVER (PARTITION BY {child} ORDER BY {order}) = 1)"


def candidates(source: Source, clock: Clock, first: Instant, last: Instant) -> str:
    """The rows that can be a child's latest at some time from `first` to `last`; one for each child and time."""
    child, time = [*source.partition, *source.child], identifier(source.time)
    earlier = source.ready(clock, Range(source.time, end=first))
    newest = f"(SELECT {leading(child)} max({time}) AS {time} FROM {earlier} GROUP BY ALL)"
    rows = f"""(FROM {earlier} _rows SEMI JOIN {newest} newest ON {matching([*child, source.time], "_rows", "newest")}
        UNION ALL FROM {source.ready(clock, Range(source.time, first, last + 1))})"""
    return latest_in_each(source, rows, [source.time])


def snapshot_rows(source: Source, rows: str, windows: str, carried: list[str], at: str) -> str:
    """For each of `windows`, the latest of `rows` of each child at its time `at`, with its columns `carried`."""
    child = [*source.partition, *source.child]
    wanted = f"""(SELECT children.*, {leading(carried, "_w.")} {at} AS _as_of
        FROM {windows} _w JOIN (SELECT DISTINCT {identifiers(child)} FROM {rows}) children
        ON {matching(source.partition, "_w", "children")})"""
    return f"""(SELECT _rows.*, {identifiers(carried, "wanted.")} FROM {wanted} wanted ASOF JOIN {rows} _rows
        ON {matching(child, "wanted", "_rows")} AND _as_of >= _rows.{identifier(source.time)})"""
