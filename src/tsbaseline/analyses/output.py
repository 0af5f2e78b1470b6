"""An analysis's results, cut down to what a chart can show."""

from collections.abc import Sequence
from dataclasses import dataclass

from tsbaseline.analyses.bookmarks import PREFIX
from tsbaseline.analyses.definitions import owners_of
from tsbaseline.analyses.relations import no_such, shown_columns, spelled
from tsbaseline.errors import InputError
from tsbaseline.store import Range, Store
from tsbaseline.store.cells import Cells, first_cells, holds_numbers
from tsbaseline.store.sqltext import identifier, literal

MOST_SERIES = 12
_USUAL_SERIES = 6
_MOST_LISTED = 200
_MOST_POINTS = 1000
_LATEST_ROWS = 100


@dataclass(frozen=True)
class Choice:
    """`partitions` are keys. `search` narrows the partitions that are listed, and those drawn by default."""

    column: str | None = None
    partitions: Sequence[str] = ()
    search: str = ""


@dataclass(frozen=True)
class Series:
    """`key` is a JSON list of the partition's values as text. A `thinned` one has each stretch's least and greatest."""

    key: str
    times_ms: list[int]
    values: list[float]
    thinned: bool


@dataclass(frozen=True)
class Output:
    """`rows` and `partition_count` are of the whole period; `latest` and `series` of the partitions in `shown`."""

    rows: int
    partition_by: list[str]
    partition_count: int
    partitions: list[str]
    shown: list[str]
    number_columns: list[str]
    column: str | None
    series: list[Series]
    latest: Cells


def output_of(store: Store, name: str, into: str, choice: Choice, *ranges: Range) -> Output:
    table = store.tables.get(spelled(into, store.tables) or "")
    if table is None or table.owner != owners_of(name)[0]:
        return Output(0, [], 0, [], [], [], None, [], Cells([], [], False))
    columns = shown_columns(table)
    partition = [each for each in (store.mark(PREFIX + name) or {}).get("partition", []) if each in columns]
    numbers = [
        each for each, kind in columns.items() if (holds_numbers(kind) or kind == "BOOLEAN") and each not in partition
    ]
    if choice.column is not None and choice.column not in numbers:
        raise InputError(no_such("column of numbers named", choice.column, numbers))
    # A measure makes a better first chart than a counter such as `attempt`.
    column = choice.column or min(numbers, key=lambda each: columns[each] != "DOUBLE", default=None)
    key = f"to_json([{', '.join(f'{identifier(each)}::VARCHAR' for each in partition)}])::VARCHAR"
    rows = store.scan(table.name, *ranges, columns=list(columns))
    total, count, listed = store.row(
        f"""SELECT coalesce(sum(size), 0), count(*),
            min_by(key, (-size, key), {_MOST_LISTED}) FILTER (contains(lower(key), lower({literal(choice.search)})))
        FROM (SELECT {key} AS key, _size AS size FROM (
            SELECT {"".join(f"{identifier(each)}, " for each in partition)} count(*) AS _size FROM {rows} GROUP BY ALL
        ) WHERE _size > 0)"""
    )
    listed = listed or []
    shown = list(dict.fromkeys(choice.partitions)) or listed[:_USUAL_SERIES]
    chosen = f"FROM {rows} WHERE {key} IN ({', '.join(map(literal, shown)) or 'NULL'})"
    series = [] if column is None else _series(store, chosen, key, column)
    series.sort(key=lambda each: shown.index(each.key))
    latest = first_cells(store.db, columns, f"{chosen} ORDER BY ts DESC, {key}", _LATEST_ROWS)
    return Output(total, partition, count, listed, shown, numbers, column, series, latest)


def _series(store: Store, rows: str, key: str, column: str) -> list[Series]:
    """Keeping both extremes of each stretch means that thinning hides no spike."""
    points = f"""(FROM (SELECT {key} AS key, epoch_ms(ts) AS time, {identifier(column)}::DOUBLE AS value {rows})
        WHERE isfinite(value) AND time IS NOT NULL)"""
    found = store.db.execute(
        f"""WITH extents AS (
            SELECT key, min(time) AS first, max(time) - min(time) + 1 AS span, count(*) > {_MOST_POINTS} AS thinned
            FROM {points} GROUP BY key
        ), extremes AS (
            SELECT key, unnest(list_distinct([arg_min({{time: time, value: value}}, value),
                arg_max({{time: time, value: value}}, value)])) AS point
            FROM {points} JOIN extents USING (key) WHERE thinned
            GROUP BY key, (time - first) * {_MOST_POINTS // 2} // span
        ), kept AS (
            SELECT key, point.time AS time, point.value AS value, true AS thinned FROM extremes
            UNION ALL SELECT key, time, value, false FROM {points} JOIN extents USING (key) WHERE NOT thinned
        )
        SELECT key, list(time ORDER BY time, value), list(value ORDER BY time, value), any_value(thinned)
        FROM kept GROUP BY key"""
    ).fetchall()
    return [Series(*row) for row in found]
