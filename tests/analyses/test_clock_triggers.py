"""Sliding windows, query ranges, snapshots and `fill_from` agree with plain models however the rows arrive."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from tsbaseline.analyses.triggers import periodic, ranged
from tsbaseline.errors import ConfigError
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import DAY, HOUR, at_clock_time, parse_instant, zone_named
from tsbaseline.store import Table
from tsbaseline.store.tables import TIME

BERLIN = zone_named("Europe/Berlin")
# The clocks go forward on the fourth day.
START = parse_instant("2026-03-26", BERLIN)
POWER = Table(
    "power",
    {"ts": TIME, "id": "BIGINT", "farm": "VARCHAR", "turbine": "VARCHAR", "v": "BIGINT", "recorded_at": TIME},
    key=("id",),
)
TOTAL = "SELECT coalesce(sum(v), 0) + 1000 * count(*) AS n FROM window_rows"


def total(rows):
    return sum(row["v"] for row in rows) + 1000 * len(rows)


def between(rows, start, end):
    return [row for row in rows if start <= row["ts"] < end]


def latest(rows):
    return list({row["turbine"]: row for row in sorted(rows, key=lambda row: (row["ts"], row["v"]))}.values())


def hours(every, length, offset=0, delay=0):
    first = START // (every * HOUR) * every * HOUR - 30 * every * HOUR + offset * HOUR
    starts = range(first, START + 20 * DAY, every * HOUR)
    return [(start, start + length * HOUR, start + (length + delay) * HOUR) for start in starts]


def days(start, end, fires=None):
    """Each time is in hours on the local clock."""
    dates = [date(2026, 3, 20) + timedelta(number) for number in range(30)]
    return [tuple(at_clock_time(day, at * HOUR, BERLIN) for at in (start, end, fires or end)) for day in dates]


def by_clock(windows, *, empty=False, wait=0, early=None, pick=list, first=0):
    def model(rows, until):
        now, rows = until - wait * HOUR, between(rows, first, until + 1)
        if early:
            closed = max(end for _, end, fires in windows if fires <= now)
            seen = max(closed, now - now % (early * HOUR))
            rows = between(rows, 0, seen)
        for start, end, fires in windows:
            held = pick(between(rows, start, end))
            if (fires <= now or (early and start < seen)) and (held or (empty and between(rows, 0, end))):
                yield (fires, total(held), *([fires > now] if early else []))

    return model


def snapshots(windows):
    def model(rows, until):
        return [(at, total(held)) for _, _, at in windows if at <= until and (held := latest(between(rows, 0, at + 1)))]

    return model


def at_each_row(start, end, pick=list):
    def model(rows, until):
        ranges = [(row["ts"], Duration.parse(start).after(row["ts"], BERLIN), row["ts"] + end * HOUR) for row in rows]
        return [(at, total(held)) for at, first, last in ranges if (held := pick(between(rows, first, last + 1)))]

    return model


def pairs(rows):
    times = sorted(row["ts"] for row in rows)
    return zip(times[::2], times[1::2], strict=False)


def sessions(rows):
    found = []
    for time in sorted(row["ts"] for row in rows):
        start = found.pop()[0] if found and time <= found[-1][1] else time
        found.append((start, time + 5 * HOUR))
    return found


def outages(rows):
    opened = None
    for row in sorted(rows, key=lambda row: row["ts"]):
        if opened is None and row["ts"] % (3 * HOUR) == START % (3 * HOUR):
            opened = row["ts"]
        elif opened is not None and row["ts"] % (3 * HOUR) != START % (3 * HOUR):
            yield opened, row["ts"]
            opened = None


def when_fired(windows, start, end=0, pick=list):
    """`windows` gives the start and the trigger time of each."""

    def model(rows, until):
        for first, fires in windows(rows):
            held = pick(between(rows, fires + start * HOUR, fires + end * HOUR + 1))
            if fires <= until and held:
                yield first, total(held)

    return model


def sliding(keys):
    return f'trigger = {{ kind = "sliding", {keys} }}\n'


DATA = 'trigger = { kind = "data" }\n'
SNAPSHOT = 'children = { snapshot = true, by = "turbine" }\n'
A_DAY_LONG = [(start, end := Duration(days=1).after(start, BERLIN), end) for start, _, _ in hours(5, 5)]
CASES = {
    "overlap that the step does not divide": (
        sliding('every = "4h", interval = "14h", offset = "-1h"') + 'wait = "2h"',
        by_clock(hours(4, 14, -1), wait=2),
    ),
    "gaps": (sliding('every = "9h", interval = "4h"'), by_clock(hours(9, 4))),
    "empty": (sliding('every = "5h", interval = "8h"') + "empty = true", by_clock(hours(5, 8), empty=True)),
    "local days": (sliding('every = "1d", interval = "3d", offset = "6h"'), by_clock(days(6, 78))),
    "a local day on a grid of hours": (sliding('every = "5h", interval = "1d"'), by_clock(A_DAY_LONG)),
    "early": (sliding('every = "12h", interval = "30h"') + 'early = "5h"', by_clock(hours(12, 30), early=5)),
    "early and empty periods": (
        'trigger = { kind = "periodic", every = "1d", offset = "9h" }\nearly = "4h"\nempty = true',
        by_clock(days(0, 24, 33), early=4, empty=True),
    ),
    "fill from": (
        sliding('every = "6h", interval = "12h"') + 'fill_from = "2026-03-27T04:00"',
        by_clock(hours(6, 12), first=START + 28 * HOUR),
    ),
    "range by the clock": (
        sliding('every = "6h"') + 'window = { start = "-20h", end = "-3h" }',
        by_clock(hours(6, 17, -20, delay=3)),
    ),
    "range of local days": (
        'trigger = { kind = "periodic", cron = "0 9 * * *" }\nwindow = { start = "-3d", end = "-1d" }',
        by_clock(days(9, 57, 81)),
    ),
    "range at each row": (DATA + 'window = { start = "-9h" }', at_each_row("-9h", 0)),
    "earlier range at each row": (DATA + 'window = { start = "-1d", end = "-3h" }', at_each_row("-1d", -3)),
    "snapshot by the clock": (sliding('every = "6h", offset = "2h"') + SNAPSHOT, snapshots(hours(6, 6, 2))),
    "snapshot after a delay": (
        'trigger = { kind = "periodic", every = "1d", offset = "9h" }\n' + SNAPSHOT,
        snapshots(days(0, 24, 33)),
    ),
    "snapshot within a range": (
        sliding('every = "6h"') + SNAPSHOT + 'window = { start = "-15h" }',
        by_clock(hours(6, 15, -15), pick=latest),
    ),
    "snapshot at each row": (DATA + SNAPSHOT, at_each_row("-1y", 0, latest)),
    "range of a count": (
        'trigger = { kind = "count", rows = 2 }\nwindow = { start = "-30h", end = "-4h" }',
        when_fired(pairs, -30, -4),
    ),
    "range of a session": (
        'trigger = { kind = "session", gap = "5h" }\nwindow = { start = "-20h", end = "-8h" }',
        when_fired(sessions, -20, -8),
    ),
    "snapshot at an event": (
        'trigger = { kind = "event", start = "epoch(ts) % 10800 = 7200", end = "epoch(ts) % 10800 = 0" }\n' + SNAPSHOT,
        when_fired(outages, -1000, pick=latest),
    ),
}


def configure(bench, keys, sql=TOTAL):
    bench.store.define(POWER)
    bench.configure(
        f'timezone = "Europe/Berlin"\n[analyses.a]\nsource = "power"\npartition_by = "farm"\nsql = "{sql}"\n{keys}'
    )


def arrivals(bench, chance):
    """Change rows and advance, several times. Yields each time and the rows that are visible by then."""
    stored, until = {}, START + DAY

    def some_time():
        return START + chance.randrange(6 * 8) * 3 * HOUR + chance.choice([0, HOUR])

    for _ in range(5):
        batch = {}
        for _ in range(chance.choice([0, 1, 3, 8]) if stored else 20):
            known = stored and chance.random() < 0.3
            ts, number = chance.choice(list(stored)) if known else (some_time(), chance.randrange(10**9))
            batch[ts, number] = {
                "ts": ts,
                "id": number,
                "farm": chance.choice(["a", "a", None]),
                "turbine": chance.choice("xyz"),
                "v": chance.randrange(9),
                "recorded_at": ts + chance.randrange(30) * HOUR if chance.random() < 0.2 else None,
            }
        stored |= batch
        bench.write("power", list((dict(list(stored.items())[:2]) | batch).values()))
        if chance.random() < 0.4:
            bench.store.remove("power", where=f"id = {stored.pop(chance.choice([min(stored), *stored][:9]))['id']}")
        until += chance.choice([0, 1, 8, 30, 50]) * HOUR
        mishap = chance.random()
        if mishap < 0.1:
            bench.restart()
        elif mishap < 0.25:
            bench.rewind(some_time())
            until -= chance.choice([0, 20]) * HOUR
        bench.advance(until)
        yield until, [row for row in stored.values() if max(row["ts"], row["recorded_at"] or 0) <= until]


@pytest.mark.parametrize("case", CASES)
def test_every_step_agrees_with_a_plain_model(bench, monkeypatch, case):
    keys, model = CASES[case]
    chance = random.Random(f"{case} 1")
    if chance.random() < 0.5:
        monkeypatch.setattr(periodic, "_BATCH_ROWS", 25)
        monkeypatch.setattr(periodic, "_BATCH_WINDOWS", 20)
        monkeypatch.setattr(ranged, "_BATCH_ROWS", 25)
    configure(bench, keys)
    for until, rows in arrivals(bench, chance):
        expected = [
            (farm, *result) for farm in ("a", None) for result in model([r for r in rows if r["farm"] == farm], until)
        ]
        assert Counter(bench.rows("a", "farm ts n" + " provisional" * ("early" in keys))) == Counter(expected)
    assert bench.rows("a", "n")


def windows_of(bench, trigger, *times):
    configure(bench, trigger)
    bench.write("power", [{"ts": parse_instant(time, BERLIN), "id": 1} for time in times])
    bench.advance("2030-01-01")
    return bench.rows("a", "window_start window_end")


@pytest.mark.parametrize(
    ("keys", "time", "expected"),
    [
        ('every = "1w"', "2026-03-29T12:00", [("2026-03-23", "2026-03-30")]),
        ('every = "1d", offset = "150m"', "2026-10-25T01:00", [("2026-10-24T02:30", "2026-10-25T02:30")]),
        ('every = "1mo", interval = "2mo"', "1969-12-31", [("1969-11-01", "1970-01-01"), ("1969-12-01", "1970-02-01")]),
        ('every = "1mo", interval = "1w"', "2026-03-08", []),
        ('every = "1mo", offset = "14d"', "2026-03-01", [("2026-02-15", "2026-03-15")]),
    ],
)
def test_windows_follow_the_local_calendar(bench, keys, time, expected):
    found = windows_of(bench, sliding(keys), time)
    assert found == [tuple(parse_instant(bound, BERLIN) for bound in window) for window in expected]


def test_trigger_times_that_a_short_month_merges_give_one_result(bench):
    trigger = sliding('every = "1d", interval = "1mo"') + 'window = { start = "-1h" }'
    assert len(windows_of(bench, trigger, "2026-02-27T23:30")) == 1


def test_heavy_overlap_after_a_long_silence(bench):
    found = windows_of(bench, sliding('every = "1m", interval = "1d"'), "1995-01-10", "2026-01-10")
    assert len(set(found)) == len(found) == 2 * 1440


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        (DATA + 'fill_from = "last week"', "fill_from: cannot read the time"),
        (sliding('every = "1h"') + 'window = { start = "-2d", end = "-1d" }', "write it in hours"),
        (sliding('every = "1s"') + 'window = { start = "-1y" }', "more than the limit"),
        ('trigger = { kind = "data", preceding = 2 }\nwindow = { start = "-1h" }', "trigger.preceding"),
    ],
)
def test_mistakes_are_named(bench, keys, problem):
    configure(bench, keys)
    assert problem in bench.check()[0]


@pytest.mark.parametrize("window", ['start = "1h"', 'start = "-1h", end = "5m"'])
def test_a_range_cannot_be_empty_or_reach_the_future(bench, window):
    with pytest.raises(ConfigError, match="window: start must be before end"):
        configure(bench, f"{DATA}window = {{ {window} }}")
