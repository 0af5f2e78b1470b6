"""What the store keeps about pipelines: their figures, and the history of their streams' schemas."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from tsbaseline.config.settings import Settings
from tsbaseline.pipelines.api import Schema
from tsbaseline.pipelines.running.claims import has_ended
from tsbaseline.pipelines.running.parcels import Figures
from tsbaseline.schedule.instants import DAY, MINUTE, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.retention import expire
from tsbaseline.store.sqltext import identifier, literal, timestamp
from tsbaseline.store.tables import PIPELINE_STATUS, STREAM_SCHEMAS

_SCHEMAS_MARK = "pipeline schemas:"
_KEPT = 30 * DAY
# A process that lives writes a row each minute.
_SILENT = 3 * MINUTE
_WORST_FIRST = ("failing", "running", "waiting")


def _write(store: Store, table: str, rows: list[dict[str, Any]], now: Instant) -> None:
    def select(row: dict[str, Any]) -> str:
        values = (f"{'NULL' if v is None else literal(str(v))} AS {identifier(name)}" for name, v in row.items())
        return f"SELECT {timestamp(now)} AS ts, {', '.join(values)}"

    store.write(table, " UNION ALL ".join(map(select, rows)), Range("ts", now, now + 1))


def record_figures(store: Store, settings: Settings, figures: Figures, now: Instant) -> None:
    with store.atomic():
        _write(store, PIPELINE_STATUS.name, [asdict(figures)], now)
        own = settings.tables.get(PIPELINE_STATUS.name)
        if not (own and own.retention):
            expire(store, PIPELINE_STATUS.name, (now - _KEPT) // DAY * DAY)


def overview(store: Store, settings: Settings, now: Instant, fresh: Iterable[Figures] = ()) -> list[dict[str, Any]]:
    """A row for each configured pipeline, over the processes that run it. `fresh` figures replace stored ones."""
    recent = store.scan(PIPELINE_STATUS.name, Range("ts", now - _SILENT), columns=list(PIPELINE_STATUS.columns))
    result = store.db.execute(
        f"""SELECT * EXCLUDE (ts) FROM {recent}
        QUALIFY row_number() OVER (PARTITION BY pipeline, process ORDER BY ts DESC) = 1 ORDER BY process"""
    )
    names = [column[0] for column in result.description]
    stored = [Figures(**dict(zip(names, row, strict=True))) for row in result.fetchall()]
    by_process = {(each.pipeline, each.process): each for each in (*stored, *fresh)}
    latest = [each for each in by_process.values() if not has_ended(each.process)]
    rows = []
    for name, pipeline in settings.pipelines.items():
        live = [each for each in latest if each.pipeline == name and each.state in _WORST_FIRST]
        lags = [each.lag for each in live if each.lag is not None]
        at_rest = "stopped" if pipeline.enabled else "disabled"
        rows.append(
            {
                "pipeline": name,
                "state": min((each.state for each in live), key=_WORST_FIRST.index, default=at_rest),
                "processes": [each.process for each in live],
                "rows_read": sum(each.rows_read for each in live),
                "rows_per_s": float(sum(each.rows_per_s for each in live)),
                "lag": sum(lags) if lags else None,
                "dead_letters": sum(each.dead_letters for each in live),
                "error": next((each.error for each in live if each.error), None),
                "description": pipeline.description,
            }
        )
    return rows


def record_schemas(store: Store, pipeline: str, schemas: Mapping[str, Schema], now: Instant) -> None:
    with store.atomic():
        known = store.mark(_SCHEMAS_MARK + pipeline) or {"revision": 0, "nodes": {}}
        before, revision = known["nodes"], known["revision"] + 1
        rows = [
            {
                "pipeline": pipeline,
                "node": node,
                "revision": revision,
                "columns": json.dumps(schemas[node]) if node in schemas else None,
                "change": _change(before.get(node), schemas.get(node)),
            }
            for node in {**before, **schemas}
            if before.get(node) != schemas.get(node)
        ]
        if rows:
            _write(store, STREAM_SCHEMAS.name, rows, now)
            store.set_marks({_SCHEMAS_MARK + pipeline: {"revision": revision, "nodes": dict(schemas)}})


def _change(old: Schema | None, new: Schema | None) -> str:
    if old is None or new is None:
        return "created" if old is None else "removed"
    return "; ".join(
        [f"added {column}" for column in new if column not in old]
        + [f"removed {column}" for column in old if column not in new]
        + [f"{column} from {old[column]} to {word}" for column, word in new.items() if old.get(column, word) != word]
    )
