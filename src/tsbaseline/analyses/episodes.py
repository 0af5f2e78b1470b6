"""Make the stored events match the results: one for each stretch in which a partition's condition holds.

    window_end   1  2  3  4  5  6
    when         .  x  x  .  x  .      events [2, 4) and [5, 6)

A partition is read again from its earliest changed result. The event that was open there carries all that is needed
of the results before it.
"""

import json
from dataclasses import dataclass

from tsbaseline.analyses.event_rule import BoundRule
from tsbaseline.analyses.messages import json_sql
from tsbaseline.analyses.relations import leading, matching, written_since
from tsbaseline.schedule.instants import NEVER, Instant
from tsbaseline.store import Range, Store
from tsbaseline.store.retention import whole_from
from tsbaseline.store.sqltext import identifier, literal, timestamp
from tsbaseline.store.tables import ANALYSIS_EVENT, ESCALATION_EVENT, EVENTS, TEXT, TIME

ANALYSIS_EVENTS = f"kind IN ('{ANALYSIS_EVENT}', '{ESCALATION_EVENT}')"


@dataclass(frozen=True)
class Alerting:
    """A new event is to be sent if it begins after `begun_after` and is not over by `history_until`."""

    now: Instant
    begun_after: Instant
    history_until: Instant


def events_of(name: str) -> str:
    return f"source = {literal(name)} AND {ANALYSIS_EVENTS}"


def update_events(store: Store, rule: BoundRule, table: str, seq: int | None, alerting: Alerting) -> None:
    """Follow what the writes after number `seq` did to the results in `table`; with None, go through all of them."""
    with store.scratch(_changed_partitions(store, rule, table, seq)) as changed:
        start = store.value(f"SELECT epoch_us(min(_from)) FROM {changed}")
        if start is None and seq is not None:
            return
        rows = store.scan(table, Range("window_end", start), columns=list(rule.columns))
        results = f"""(SELECT result.*, _part, _partition FROM {rows} result JOIN {changed} changed
            ON {matching(rule.partition, "result", "changed")} AND result.window_end >= _from)"""
        with (
            store.scratch(_known_events(store, rule, changed, table, everything=seq is None)) as known,
            store.scratch(_episodes(rule, results, known)) as episodes,
            store.scratch(_begun(rule, results, episodes)) as begun,
        ):
            first = store.value(
                f"SELECT epoch_us(min(ts)) FROM (SELECT ts FROM {known} UNION ALL SELECT ts FROM {begun})"
            )
            if first is not None:
                store.write(
                    EVENTS.name,
                    _events(rule, known, episodes, begun, alerting),
                    Range("ts", first),
                    replacing=f"id IN (SELECT id FROM {known})",
                )


def recover_all(store: Store, name: str, at: Instant) -> None:
    store.write(
        EVENTS.name,
        f"""SELECT * EXCLUDE (_seq) REPLACE ('recovered' AS state, greatest(ts, {timestamp(at)}) AS recovered_at)
        FROM {store.scan(EVENTS.name)} WHERE {events_of(name)} AND recovered_at IS NULL""",
    )


def _changed_partitions(store: Store, rule: BoundRule, table: str, seq: int | None) -> str:
    columns = [*rule.partition, "window_end", *(["provisional"] if rule.definition.options.early else [])]
    rows = store.scan(table, columns=columns) if seq is None else written_since(store, table, columns, seq)
    key = json_sql({name: rule.columns[name] for name in rule.partition})
    return f"""SELECT *, row_number() OVER () AS _part, {key} AS _partition FROM (
        SELECT {leading(rule.partition)} min(window_end) AS _from FROM {rows} WHERE {rule.is_final}
        GROUP BY ALL HAVING _from IS NOT NULL)"""


def _known_events(store: Store, rule: BoundRule, changed: str, table: str, *, everything: bool) -> str:
    """The stored events that may change. One that is `_carried` began before the change, so only its end can."""
    stored = f"""(FROM {store.scan(EVENTS.name, columns=list(EVENTS.columns))}
        WHERE {events_of(rule.definition.name)}) stored"""
    if everything:
        if (whole := whole_from(store, table)) == -NEVER:
            return f"SELECT *, NULL::BIGINT AS _part, false AS _carried FROM {stored}"
        # The results that raised older events are past their retention, which does not make those events untrue.
        return f"""SELECT stored.*, _part, stored.ts < {timestamp(whole)} AND _part IS NOT NULL AS _carried
            FROM {stored} LEFT JOIN {changed} USING (_partition)
            WHERE stored.recovered_at IS NULL OR stored.recovered_at >= {timestamp(whole)}"""
    return f"""SELECT stored.*, _part, stored.ts < _from AS _carried FROM {stored} JOIN {changed} USING (_partition)
        WHERE stored.recovered_at IS NULL OR stored.recovered_at >= _from"""


def _episodes(rule: BoundRule, results: str, known: str) -> str:
    # Results with one end speak together: any of them raises, and it takes all of them to clear.
    signals = f"""SELECT _part, _at, bool_or(_raises) AS _holds FROM (
            SELECT _part, window_end AS _at, {rule.raises} AS _raises, {rule.clears} AS _clears
            FROM {results} WHERE {rule.is_final}
        ) GROUP BY _part, _at HAVING _holds OR bool_and(_clears)
        UNION ALL SELECT _part, ts, true FROM {known} WHERE _carried"""
    in_order = "OVER (PARTITION BY _part ORDER BY _at)"
    turns = f"FROM ({signals}) QUALIFY _holds <> lag(_holds, 1, false) {in_order}"
    return f"""SELECT _part, _at, lead(_at) {in_order} AS _over_at
        FROM ({signals if rule.each_window_is_an_event else turns}) QUALIFY _holds"""


def _begun(rule: BoundRule, results: str, episodes: str) -> str:
    """The episodes that begin at one of `results`, described by that result."""
    passed_on = {
        name: identifier(name) if rule.columns.get(name) == kind else f"NULL::{kind}"
        for name, kind in (("task", TEXT), ("business_time", TIME))
    }
    described = f"""SELECT _part, _partition, window_end AS _at, {rule.message} AS _message,
            {json_sql(rule.columns)} AS _attributes, {passed_on["task"]} AS _task, {passed_on["business_time"]} AS _time
        FROM {results} result SEMI JOIN {episodes} e ON result._part = e._part AND window_end = e._at
        WHERE {rule.raises} AND {rule.is_final}"""
    identity = f"concat_ws(' ', {literal(rule.definition.name)}, _partition, epoch_us(_at))"
    return f"""SELECT left(sha256({identity}), 24) AS id,
            _at AS ts, _over_at AS recovered_at, _message AS message, _attributes AS attributes, _task AS task,
            _time AS business_time, _partition
        FROM ({described}) JOIN {episodes} USING (_part, _at)
        QUALIFY row_number() OVER (PARTITION BY _part, _at ORDER BY _attributes) = 1"""


def _events(rule: BoundRule, known: str, episodes: str, begun: str, alerting: Alerting) -> str:
    settings, definition = rule.settings, rule.definition
    gone = f"(FROM {known} ANTI JOIN {begun} USING (id) WHERE NOT _carried)"

    def end(event: str) -> str:
        return f"coalesce(epoch_us({event}.recovered_at), {NEVER})"

    # An episode whose start has moved has a new id, but is no news.
    is_news = f"""epoch_us(new.ts) > {alerting.begun_after} AND {end("new")} > {alerting.history_until} AND NOT EXISTS (
        FROM {gone} gone WHERE gone._partition = new._partition AND {end("gone")} > epoch_us(gone.ts)
        AND epoch_us(gone.ts) < {end("new")} AND {end("gone")} > epoch_us(new.ts)
        AND (gone.alert OR {end("gone")} >= {end("new")}))"""
    notify = literal(json.dumps(settings.notify)) if settings.notify else "NULL"
    kind = ESCALATION_EVENT if definition.escalates else ANALYSIS_EVENT
    raised = f"""SELECT new.*, {literal(definition.name)} AS source, '{kind}' AS kind,
            {literal(settings.severity)} AS severity, {settings.ack} AS ack, coalesce(old.alert, {is_news}) AS alert,
            old.recipients, coalesce(old._raised_at, {timestamp(alerting.now)}) AS _raised_at, old.id IS NULL AS _is_new
        FROM {begun} new LEFT JOIN {known} old USING (id)"""
    stored = "EXCLUDE (state, _part, _carried)"
    return f"""SELECT *, if(recovered_at IS NULL, 'new', 'recovered') AS state FROM (
        SELECT * EXCLUDE (_is_new) REPLACE (if(_is_new AND alert, {notify}, recipients) AS recipients) FROM ({raised})
        UNION ALL BY NAME
        SELECT old.* {stored} REPLACE (_over_at AS recovered_at)
        FROM {known} old JOIN {episodes} e ON old._part = e._part AND old.ts = e._at WHERE _carried
        UNION ALL BY NAME
        SELECT * {stored} REPLACE (ts AS recovered_at) FROM {gone} WHERE alert)"""
