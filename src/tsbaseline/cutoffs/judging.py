"""The status of cut-offs over time, as SQL. All times are microseconds.

`rules` has a row for each cut-off. An *instance* is one due time of a planned cut-off, or one run of a flow; it is told
by cutoff, business_time and run_id, and has due_at and opens_at.
"""

from tsbaseline.schedule.instants import Instant

INSTANCE = "cutoff, business_time, run_id"


def planned(rules: str, dues: str, activity: str) -> tuple[str, str]:
    """The instances and their arrivals. `dues` has schedule, before and due_at."""
    instances = f"""SELECT cutoff, due_at AS business_time, '' AS run_id, due_at, before AS opens_at
        FROM {rules} JOIN {dues} USING (schedule) WHERE due_at >= first_due"""
    arrivals = f"""SELECT cutoff, if(due_at - happened <= advance, due_at, before) AS business_time, '' AS run_id,
            happened, known, arrival_time, arrival_run
        FROM (SELECT cutoff, schedule, advance, happened, known, a.business_time AS arrival_time, run_id AS arrival_run
              FROM {rules} JOIN {activity} a USING (task, activity) WHERE schedule IS NOT NULL) arrival
        ASOF JOIN {dues} due ON arrival.schedule = due.schedule AND happened > before"""
    return instances, arrivals


def timed(rules: str, activity: str) -> tuple[str, str]:
    """The instances and arrivals of duration cut-offs. A flow begins with the first activity of any of its nodes."""
    flows = f"(SELECT cutoff, first_due, unnest(flow) AS task FROM {rules} WHERE schedule IS NULL)"
    begun = f"""SELECT {INSTANCE}, min(happened) AS began, min(known) AS opens_at
        FROM {flows} JOIN {activity} USING (task) WHERE activity = 'any' AND business_time >= first_due GROUP BY ALL"""
    on_calendar = "timezone(zone, make_timestamptz(began)) + to_months(months::INT) + to_days(days::INT)"
    instances = f"""SELECT {INSTANCE}, opens_at,
            if(months = 0 AND days = 0, began, epoch_us(timezone(zone, {on_calendar}))) + micros AS due_at
        FROM ({begun}) JOIN {rules} USING (cutoff) WHERE due_at > floor"""
    arrivals = f"""SELECT {INSTANCE}, happened, known, business_time AS arrival_time, run_id AS arrival_run
        FROM {rules} JOIN {activity} USING (task, activity) WHERE schedule IS NULL"""
    return instances, arrivals


def placed(rules: str, instances: str, arrivals: str, until: Instant) -> str:
    """The arrivals known by `until`, each with its `place` among those of its instance."""
    return f"""SELECT a.*, due_at, expected, ignore_excess, task,
            row_number() OVER (PARTITION BY {INSTANCE} ORDER BY known, happened, arrival_time, arrival_run) AS place
        FROM {arrivals} a JOIN {instances} USING ({INSTANCE}) JOIN {rules} USING (cutoff) WHERE known <= {until}"""


def states(rules: str, instances: str, arrivals: str, until: Instant) -> str:
    """Each instance's state at every moment at which it can change. Arriving exactly on a limit is within it."""
    return f"""
        WITH moments AS (
            SELECT {INSTANCE}, greatest(opens_at, unnest([opens_at, due_at - warning, due_at])) AS ts, NULL AS happened,
                NULL AS counts
            FROM {instances} JOIN {rules} USING (cutoff)
            UNION ALL SELECT {INSTANCE}, known, happened, place <= expected FROM {arrivals}
        ), counted AS (
            SELECT {INSTANCE}, ts, due_at, count(happened) OVER so_far AS arrivals,
                count(*) FILTER (happened <= due_at) OVER so_far AS in_time,
                max(happened) FILTER (counts) OVER so_far AS counted_at,
                max(happened) FILTER (happened <= due_at) OVER so_far AS last_in_time
            FROM moments JOIN {instances} USING ({INSTANCE}) WHERE ts <= {until}
            WINDOW so_far AS (PARTITION BY {INSTANCE} ORDER BY ts)
        )
        SELECT DISTINCT {INSTANCE}, ts, due_at, expected,
            if(ignore_excess, least(arrivals, expected), arrivals) AS arrived,
            if(in_time >= expected, least(counted_at, last_in_time), counted_at) AS arrived_at,
            CASE WHEN arrivals > expected AND NOT ignore_excess THEN 'overflow' WHEN in_time >= expected THEN 'met'
                WHEN arrivals >= expected THEN 'late' WHEN ts >= due_at THEN 'missed'
                WHEN ts >= due_at - warning THEN 'warning' ELSE 'pending' END AS status
        FROM counted JOIN {rules} USING (cutoff)"""


def changes(rules: str, states: str, stored: str) -> str:
    """The states that are news, each with the status `before`. `stored` has each instance's latest row.

    Of what lies before the last step only the outcome counts. If late rows have changed it, that is said a
    microsecond after that step, so that the series keeps what was said at the time.
    """
    values = "due_at, status, expected, arrived, arrived_at"
    return f"""
        WITH unsaid AS (
            SELECT {INSTANCE}, greatest(s.ts, said_until + 1) AS ts, {values.replace("expected", "s.expected")},
                true AS is_new
            FROM ({states}) s JOIN {rules} USING (cutoff) SEMI JOIN {stored} USING ({INSTANCE})
            QUALIFY row_number() OVER (PARTITION BY {INSTANCE}, greatest(s.ts, said_until + 1) ORDER BY s.ts DESC) = 1
            UNION ALL SELECT {INSTANCE}, ts, {values}, true FROM ({states}) ANTI JOIN {stored} USING ({INSTANCE})
            UNION ALL SELECT {INSTANCE}, ts, {values}, false FROM {stored}
        )
        SELECT {INSTANCE}, ts, {values}, lag(status) OVER earlier AS before FROM unsaid
        WINDOW earlier AS (PARTITION BY {INSTANCE} ORDER BY ts)
        QUALIFY is_new AND ({values}) IS DISTINCT FROM lag(({values})) OVER earlier"""
