"""`state`, `event`, `session` and `count`: their settings, the clock, what a step reads, and the examples."""

from pathlib import Path

import pytest

from tsbaseline.analyses.source import Source
from tsbaseline.analyses.triggers import firing
from tsbaseline.schedule.instants import HOUR, MINUTE, SECOND

EXAMPLES = Path(__file__).resolve().parents[2] / "config"
SESSION = '{ kind = "session", gap = "10s" }'
STATE = '{ kind = "state", column = "v" }'


def configure(bench, trigger, more=""):
    bench.configure(
        f"""[analyses.found]
        source = "metrics"
        partition_by = ["host"]
        trigger = {trigger}
        sql = "SELECT count(*) AS n FROM window_rows"
        {more}"""
    )


def add(bench, values, host="a"):
    bench.metrics(*((second * SECOND, ord(host), host, value) for second, value in values.items()))


def found(bench, until):
    bench.advance(until * SECOND)
    return [(start // SECOND, end // SECOND, n) for start, end, n in bench.rows("found", "window_start window_end n")]


def test_the_clock_closes_a_silent_session_after_the_wait_and_a_restart(bench):
    configure(bench, SESSION, 'wait = "5s"')
    add(bench, {0: 1, 3: 1})
    assert found(bench, 17) == []
    bench.restart()
    assert found(bench, 18) == [(0, 3, 2)]


def test_a_late_row_joins_two_sessions(bench):
    configure(bench, SESSION)
    add(bench, {0: 1, 20: 1})
    assert found(bench, 60) == [(0, 0, 1), (20, 20, 1)]
    add(bench, {10: 1})
    assert found(bench, 60) == [(0, 20, 3)]


def test_without_recalculation_a_session_that_has_fired_stays(bench):
    configure(bench, SESSION, "recalculate = false")
    add(bench, {0: 1, 20: 1})
    assert found(bench, 60) == [(0, 0, 1), (20, 20, 1)]
    add(bench, {10: 1, 25: 1, 45: 1, 70: 1})
    assert found(bench, 90) == [(0, 0, 1), (20, 20, 1), (45, 45, 1), (70, 70, 1)]


def test_without_recalculation_only_open_states_take_late_rows(bench):
    configure(bench, STATE, 'recalculate = false\nearly = "1s"')
    add(bench, {0: 1, 4: 1, 6: 2, 9: 2})
    assert found(bench, 60) == [(0, 4, 2), (6, 9, 2)]
    add(bench, {2: 3, 7: 2, 11: 1})
    assert found(bench, 60) == [(0, 4, 2), (6, 9, 3), (11, 11, 1)]


def test_a_negative_number_does_not_open_an_event(bench):
    configure(bench, '{ kind = "event", start = "v / 4", end = "v = 0" }')
    add(bench, {0: -1, 1: 1, 2: 0})
    assert found(bench, 60) == [(1, 2, 2)]


def test_true_for_a_day_follows_the_calendar(bench):
    configure(bench, '{ kind = "state", column = "v", true_for = "1d" }', 'timezone = "Europe/Berlin"')
    bench.metrics(("2024-03-30T11:00", 1, "a", 1), ("2024-03-31T10:00", 1, "a", 1), ("2024-04-01", 1, "a", 2))
    bench.advance("2024-04-02")
    assert bench.rows("found", "n") == [(2,)]


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        ('{ kind = "state", column = "host" }', "trigger.column: 'host' is the time or a partition column"),
        ('{ kind = "state", column = "w" }', "trigger.column: there is no column"),
        ('{ kind = "event", start = "v > 1", end = "host" }', "trigger.end: this gives VARCHAR"),
        ('{ kind = "event", start = "w > 1", end = "v" }', "trigger.start"),
        ('{ kind = "count", rows = 2, columns = ["w"] }', "trigger.columns: there is no column"),
    ],
)
def test_check_names_the_setting(bench, trigger, message):
    configure(bench, trigger)
    (problem,) = bench.check()
    assert message in problem


def test_silent_and_long_open_partitions_do_not_make_a_step_read_the_history(bench, monkeypatch):
    monkeypatch.setattr(firing, "FAR_ROWS", 50)
    configure(bench, STATE)
    add(bench, {0: 1, 1: 1}, "s")
    add(bench, dict.fromkeys(range(1000), 1))
    assert found(bench, 1000) == []
    add(bench, {1001: 2}, "s")
    add(bench, {1001: 1})
    read, current = [], Source.current

    def counting(source, *ranges):
        rows = current(source, *ranges)
        read.append(source.store.value(f"SELECT count(*) FROM {rows}"))
        return rows

    monkeypatch.setattr(Source, "current", counting)
    assert found(bench, 1001) == [(0, 1, 2)]
    assert max(read) == 4


def test_the_examples_on_a_task_that_fails_for_three_hours(bench):
    bench.configure("".join((EXAMPLES / f"{kind}.toml").read_text() for kind in ("state", "event", "session", "count")))
    statuses = ["success"] * 3 + ["failed"] * 3 + ["success"] * 5
    runs = [
        {"task": "load", "status": status, "attempt": 1, "business_time": hour * HOUR}
        | {"started_at": hour * HOUR - MINUTE, "ended_at": hour * HOUR}
        for hour, status in enumerate(statuses)
    ]
    bench.write("task_runs", runs)
    bench.advance(13 * HOUR)
    assert bench.rows("streaks", "ts status runs provisional") == [
        (0, "success", 3, False),
        (3 * HOUR, "failed", 3, False),
        (6 * HOUR, "success", 5, True),
    ]
    assert bench.rows("outages", "ts failures outage_s") == [(3 * HOUR, 3, 10800)]
    assert bench.rows("gone_quiet", "ts runs last_task") == [(10 * HOUR, 11, "load")]
    assert bench.rows("mean_of_7", "ts window_end mean_runtime_s") == [(0, 9 * HOUR, 60)]
