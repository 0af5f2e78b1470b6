import json
import random

import pytest

from tsbaseline import Project
from tsbaseline.schedule.instants import HOUR

HOURLY = '{ kind = "periodic", every = "1h" }'


def watching(event='when = "top > 5"', keys="", sql="SELECT max(v) AS top FROM window_rows", trigger=HOURLY):
    return f"""[analyses.a]\nsource = 'metrics'\npartition_by = 'host'\ntrigger = {trigger}
        sql = '''{sql}'''\nevent = {{ {event} }}\n{keys}\n"""


def hours(bench, values, first=0, host="x"):
    """One row an hour. The window of hour n ends at n + 1."""
    bench.metrics(*((hour * HOUR, ord(host[0]), host, v) for hour, v in enumerate(values, first) if v is not None))


def episodes(bench):
    return [
        (ts // HOUR, end and end // HOUR, alert) for ts, end, alert in bench.rows("events", "ts recovered_at alert")
    ]


@pytest.fixture
def live(bench):
    """An analysis whose history is behind it."""

    def start(*arguments, **keys):
        bench.configure(watching(*arguments, **keys))
        bench.advance(0)
        return bench

    return start


def test_a_condition_that_stays_true_is_one_event_through_silence_and_restarts(live):
    bench = live('when = "top > 5", severity = "major", ack = true, notify = "oncall"')
    for hour, v in enumerate([1, 9, 8, None, None, 7]):
        hours(bench, [v], hour)
        bench.advance((hour + 1) * HOUR)
    assert bench.rows("events", "source kind severity ack state recipients message") == [
        ("a", "analysis", "major", True, "new", '["oncall"]', "a: top > 5, host = x")
    ]
    bench.restart()
    hours(bench, [2, 6], 6)
    bench.advance(8 * HOUR)
    assert episodes(bench) == [(2, 7, True), (8, None, True)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"event": 'when = "top > 5", clear = "top < 2"'}, [(1, 4, True)]),
        ({"keys": 'filter = "top > 5"'}, [(1, 2, True), (3, 4, True)]),
        ({"event": 'when = "true"', "keys": 'filter = "top > 8"'}, [(1, 2, True)]),
        ({"sql": "SELECT unnest([0, max(v)]) AS top FROM window_rows"}, [(1, 2, True), (3, 4, True)]),
        (
            {"event": 'when = "top > 2"', "trigger": '{ kind = "session", gap = "1m" }'},
            [(0, 1, True), (1, 2, True), (2, 3, True)],
        ),
    ],
)
def test_what_ends_an_event(live, settings, expected):
    bench = live(**settings)
    hours(bench, [9, 3, 8, 1])
    bench.advance(4 * HOUR)
    assert episodes(bench) == expected


def test_provisional_results_raise_nothing(live):
    bench = live(keys='early = "1m"')
    hours(bench, [9])
    bench.advance(HOUR // 2)
    assert (bench.rows("a", "top"), episodes(bench)) == ([(9,)], [])
    bench.advance(HOUR)
    assert episodes(bench) == [(1, None, True)]


def test_values_stay_text_in_messages_and_attributes(live):
    sql = "SELECT max(v) AS top, 0.256 AS rate, 'nan'::DOUBLE AS odd, NULL::INT AS gap FROM window_rows"
    bench = live('when = "top", message = "{{it\'s}} {host}: {TOP:,.1f} {rate:.0%} {gap}"', sql=sql)
    host = "x'); {top} \"é"
    hours(bench, [1234], host=host)
    bench.advance(HOUR)
    ((message, attributes),) = bench.rows("events", "message attributes")
    assert message == f"{{it's}} {host}: 1,234.0 26% NULL"
    expected = {"host": host, "top": 1234, "odd": None, "window_end": "1970-01-01T01:00:00.000000Z"}
    assert expected.items() <= json.loads(attributes).items()


def test_a_sent_event_is_neither_deleted_nor_repeated(live):
    bench = live()
    hours(bench, [1, 9])
    bench.advance(2 * HOUR)
    hours(bench, [9])
    bench.advance(2 * HOUR)
    assert episodes(bench) == [(1, None, False), (2, 2, True)]
    hours(bench, [1])
    bench.advance(2 * HOUR)
    assert episodes(bench) == [(2, None, True)]


def test_history_is_filled_in_silently(bench):
    hours(bench, [9, 1, 4, 1])
    bench.configure(watching())
    bench.advance(4 * HOUR)
    hours(bench, [9, 1, 4], 4)
    bench.advance(7 * HOUR)
    assert episodes(bench) == [(1, 2, False), (5, 6, True)]
    bench.configure(watching('when = "top > 3"'))
    bench.advance(7 * HOUR)
    expected = [(1, 2, False), (3, 4, False), (5, 6, True), (7, None, False)]
    assert episodes(bench) == expected
    bench.rewind(0)
    bench.advance(2 * HOUR)
    bench.advance(7 * HOUR)
    assert episodes(bench) == expected
    bench.configure(watching('when = "top > 3"', sql="SELECT max(v) AS top, 1 AS more FROM window_rows"))
    bench.advance(7 * HOUR)
    assert episodes(bench) == expected


def test_stopping_keeps_events_open_and_removing_recovers_them(live):
    bench = live(keys='filter = "top > 0"')
    hours(bench, [9, 1, 9])
    bench.advance(HOUR)
    bench.configure(watching(keys='filter = "top > 0"\nenabled = false'))
    bench.advance(3 * HOUR)
    assert episodes(bench) == [(1, None, True)]
    bench.configure(watching(keys='filter = "top > 0"'))
    bench.advance(3 * HOUR)
    bench.configure("")
    bench.advance(5 * HOUR)
    assert episodes(bench) == [(1, 2, True), (3, 5, True)]
    assert len(bench.rows("a", "top")) == 3
    assert "_a_unfiltered" not in bench.store.tables


@pytest.mark.parametrize("seed", range(3))
def test_any_order_ends_in_the_episodes_of_one_batch(live, seed):
    rng, truth = random.Random(seed), {}
    bench = live('when = "top > 5", clear = "top < 3"')
    sent = set()
    for step in range(7):
        batch = {(rng.randrange(12), rng.randrange(3)): rng.randrange(10) for _ in range(8)}
        truth |= batch
        bench.metrics(*((hour * HOUR, host, [None, "x", "y"][host], v) for (hour, host), v in batch.items()))
        bench.advance(min(12, 3 * step + 3) * HOUR)
        now_sent = {event for event, alert in bench.rows("events", "id alert") if alert}
        assert sent <= now_sent
        sent = now_sent
    expected = []
    for host in range(3):
        start = None
        for hour in sorted(hour for hour, its_host in truth if its_host == host):
            if start is None and truth[hour, host] > 5:
                start = hour + 1
            elif start and truth[hour, host] < 3:
                expected.append((start, hour + 1))
                start = None
        expected += [(start, None)] if start else []
    assert sorted((each[:2] for each in episodes(bench) if each[0] != each[1]), key=str) == sorted(expected, key=str)


def about_events(name, source="events", event="event = { when = 'n > 0' }", table="window_rows"):
    return f"""[analyses.{name}]\nsource = '{source}'\ntrigger = {{ kind = "data" }}
        sql = 'SELECT count(*) AS n FROM {table}'\n{event}\n"""


def test_events_about_events_do_not_loop(bench):
    bench.configure(about_events("b") + about_events("c") + watching())
    hours(bench, [9])
    bench.advance(HOUR)
    assert bench.rows("events", "source kind") == [("a", "analysis"), ("b", "escalation"), ("c", "escalation")]
    assert bench.advance(2 * HOUR) == 0
    bench.configure(about_events("b", event="") + about_events("c", "b") + about_events("d", table="events"))
    assert sorted(bench.attempt(2 * HOUR).failures) == ["b", "c", "d"]


@pytest.mark.parametrize(
    ("event", "problem"),
    [
        ('when = "1 < tpo"', "event.when, line 1, column 5: there is no column 'tpo'"),
        ('when = "host"', "event.when, line 1, column 1: a condition must be true or false"),
        ('when = "avg(top) > 1"', "event.when, line 1, column 1: "),
        ('when = "top > 1", clear = "top <"', "event.clear"),
        ('when = "true; DELETE FROM metrics"', "only one SELECT"),
        ("when = \"EXISTS (FROM read_text('tsbaseline.toml'))\"", "only table functions"),
        ("when = \"EXISTS (FROM 'tsbaseline.toml')\"", "cannot read tables"),
        ('when = "true", message = "{{ {top} {hots}"', "event.message, line 1, column 10: there is no column 'hots'"),
        ('when = "true", message = "{top.real}"', "there is no column 'top.real'"),
        ('when = "true", message = "{host:.1f}"', "only a number takes a format"),
        ('when = "true", message = "{top"', "plain brace"),
    ],
)
def test_check_and_run_name_the_mistake_in_a_rule(bench, event, problem):
    bench.configure(watching(event))
    hours(bench, [9])
    (found,) = bench.check()
    assert found.startswith(f"analysis a: {bench.folder / 'tsbaseline.toml'}: ")
    assert problem in found
    assert found.endswith(bench.attempt(HOUR).failures["a"])
    assert bench.rows("metrics", "v") == bench.rows("a", "top") == [(9,)]


def test_a_rehearsal_is_taken_back(bench, monkeypatch):
    def run(project, now, until=None):
        monkeypatch.setattr("tsbaseline.project.verbs._now", lambda: bench.at(f"2026-03-01T{now}"))
        assert project.run(until).failures == {}

    bench.configure(
        watching('when = "n = 0"', 'empty = true\nwait = "30m"', "SELECT count(*) AS n FROM window_rows")
        + "[store]\nurl = 'duckdb:///:memory:'"
    )
    query = "SELECT hour(ts), hour(recovered_at), alert FROM events ORDER BY ts"
    with Project(bench.settings) as project:
        project.ingest([{"ts": "2026-03-01T00:10", "host": "x"}], into="metrics")
        run(project, "02:10")
        run(project, "02:10", "2026-03-01T09:00")
        assert project.sql(query).rows() == [(2, None, True)]
        project.ingest([{"ts": "2026-03-01T01:50", "host": "x"}], into="metrics")
        run(project, "03:40")
        assert project.sql(query).rows() == [(3, None, True)]
