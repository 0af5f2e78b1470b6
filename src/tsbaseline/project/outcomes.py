"""How the latest instances of baselines and cut-offs ended."""

from collections.abc import Collection
from typing import Any

from tsbaseline.schedule.instants import DAY, NEVER, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.sqltext import literal, timestamp
from tsbaseline.store.tables import BASELINE_INSTANCES, BASELINE_STATUS, CUTOFF_STATE_MARK, CUTOFF_STATUS

Row = dict[str, Any]


def among(column: str, names: Collection[str]) -> str:
    return f"{column} IN (SELECT unnest([{', '.join(map(literal, names))}]::VARCHAR[]))"


def _by_name(store: Store, query: str) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for row in store.frame(query).to_dicts():
        found.setdefault(row.pop("name"), []).append(row)
    return found


def baseline_outcomes(store: Store, names: Collection[str], at: Instant, most: int) -> dict[str, list[Row]]:
    """Oldest first: the instances that have finished, or are breached and past their commit time."""
    if not names:
        return {}
    now, columns = timestamp(at), ["baseline", "business_time", "commit_at"]
    instances = store.scan(BASELINE_INSTANCES.name, Range("business_time", end=at + 1), columns=columns)
    # Twice as many, as some were extended or withdrawn and have no outcome.
    recent = f"""(SELECT baseline, business_time FROM {instances} WHERE {among("baseline", names)} QUALIFY
        row_number() OVER (PARTITION BY baseline, commit_at > {now} ORDER BY business_time DESC) <= {2 * most})"""
    earliest = store.value(f"SELECT epoch_us(min(business_time)) FROM {recent}") or at
    ranges = Range("ts", earliest - 4 * DAY, at + 1), Range("business_time", earliest)
    said = store.scan(BASELINE_STATUS.name, *ranges, columns=[*columns, "ts", "status", "finished_at"])
    return _by_name(
        store,
        f"""SELECT baseline AS name, business_time, status, commit_at AS due_at, finished_at FROM (
            SELECT baseline, business_time, arg_max(status, ts) AS status, arg_max(commit_at, ts) AS commit_at,
                arg_max_null(finished_at, ts) AS finished_at
            FROM {said} SEMI JOIN {recent} USING (baseline, business_time) GROUP BY ALL
        ) WHERE status <> 'other' AND (finished_at IS NOT NULL OR (status = 'breached' AND commit_at <= {now}))
        QUALIFY row_number() OVER (PARTITION BY baseline ORDER BY business_time DESC) <= {most}
        ORDER BY business_time""",
    )


def cutoff_outcomes(store: Store, names: Collection[str], at: Instant, most: int) -> dict[str, list[Row]]:
    """Oldest first: the due times and flows that have been judged."""
    states, found = store.marks(CUTOFF_STATE_MARK), dict[str, list[Row]]()
    wanted = list(names)
    # Further back only for those that are seldom due.
    for start in (at - (most + 2) * DAY, at - 8 * most * DAY, -NEVER):
        if not wanted:
            break
        ranges = [Range("ts", end=at + 1), *([Range("due_at", start)] if start > -NEVER else [])]
        said = store.scan(CUTOFF_STATUS.name, *ranges, columns=list(CUTOFF_STATUS.columns))
        found |= _by_name(
            store,
            f"""SELECT cutoff AS name, business_time, status, due_at, arrived_at AS finished_at,
                run_id, expected, arrived
            FROM (
                FROM {said} WHERE {among("cutoff", wanted)}
                QUALIFY row_number() OVER (PARTITION BY cutoff, business_time, run_id ORDER BY ts DESC) = 1
            ) WHERE status IN ('met', 'missed', 'late', 'overflow')
            QUALIFY row_number() OVER (PARTITION BY cutoff ORDER BY due_at DESC, run_id) <= {most}
            ORDER BY due_at, run_id""",
        )
        short = [name for name in wanted if len(found.get(name, ())) < most]
        wanted = [name for name in short if (states.get(name, {}).get("first") or -NEVER) < start]
    return found
