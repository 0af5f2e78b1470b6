"""Any order, batching, duplication or correction, with restarts and crashes, gives what a plain model gives."""

import random
from collections import Counter
from datetime import timedelta

import pytest

from tsbaseline.analyses import changes
from tsbaseline.analyses.bookmarks import Bookmark
from tsbaseline.analyses.triggers import periodic as periodic_trigger
from tsbaseline.schedule.instants import DAY, HOUR, at_clock_time, parse_instant, wall_time, zone_named
from tsbaseline.store import Table
from tsbaseline.store.tables import TIME

BERLIN = zone_named("Europe/Berlin")
# The clocks go forward on the fourth day.
START = parse_instant("2026-03-26", BERLIN)


def each_row(rows, limits, until):
    return [(ts, host, v * 2) for ts, _, host, v in rows if v is not None and v > 1]


def preceding(order, counts=lambda v: True, partitioned=True):
    def model(rows, limits, until):
        found = []
        for row in rows:
            earlier = [
                other
                for other in sorted(rows, key=order)
                if order(other) < order(row) and counts(other[3]) and (other[2] == row[2] or not partitioned)
            ]
            found.append((row[0], row[2], sum(other[3] or 0 for other in earlier[-2:])))
        return found

    return model


def preceding_with_limits(rows, limits, until):
    sums = preceding(lambda row: row[:2])(rows, limits, until)
    return [(ts, host, total + 100 * sum(at <= ts for at in limits)) for ts, host, total in sums]


def six_hours(until):
    return [(start, start + 6 * HOUR, start + 7 * HOUR) for start in range(START - 5 * HOUR, until, 6 * HOUR)]


def local_days(since_midnight, fires):
    def windows(until):
        days = [wall_time(START, BERLIN).date() + timedelta(number) for number in range(-1, 20)]
        return [
            (
                at_clock_time(day, since_midnight, BERLIN),
                at_clock_time(day, DAY + since_midnight, BERLIN),
                at_clock_time(day, DAY + fires, BERLIN),
            )
            for day in days
        ]

    return windows


def periodic(windows, empty=False, wait=0, with_limits=False, partitioned=True):
    def model(rows, limits, until):
        rows = [(ts, host if partitioned else "all", v) for ts, _, host, v in rows]
        found = []
        for start, end, fires in windows(until):
            for host in {row[1] for row in rows}:
                so_far = [(ts, v) for ts, own, v in rows if own == host and ts < end]
                values = [v for ts, v in so_far if ts >= start]
                if fires + wait <= until and (values or (empty and so_far)):
                    seen = sum(at <= fires for at in limits) if with_limits else 0
                    found.append((fires, host, sum(v or 0 for v in values) + 1000 * len(values) + 100 * seen))
        return found

    return model


BY_HOST = 'partition_by = "host"\n'
TOTAL = "coalesce(sum(v), 0) + 1000 * count(*)"
LIMITS = "100 * (SELECT count(*) FROM limits)"
LAST_TWO = "coalesce(sum(v) OVER (ORDER BY {} ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING), 0)"
LAST_TWO_EVEN = " + ".join(f"coalesce(lag(if(v % 2 = 0, v, NULL), {n} IGNORE NULLS) OVER w, 0)" for n in (1, 2))
CASES = {
    "each row": (
        BY_HOST + 'where = "v > 1"\ntrigger = { kind = "data" }',
        "SELECT v * 2 AS n FROM window_rows",
        each_row,
    ),
    "preceding": (
        BY_HOST + 'trigger = { kind = "data", preceding = 2 }',
        f"SELECT ts, {LAST_TWO.format('ts, id')} AS n FROM window_rows",
        preceding(lambda row: row[:2]),
    ),
    "preceding without partitions": (
        'trigger = { kind = "data", preceding = 2 }',
        f"SELECT ts, host, {LAST_TWO.format('ts, id')} AS n FROM window_rows",
        preceding(lambda row: row[:2], partitioned=False),
    ),
    "preceding by a number, counting some": (
        BY_HOST + 'trigger = { kind = "data", preceding = 2, order_by = "id", counting = "v % 2 = 0" }',
        f"SELECT ts, id, {LAST_TWO_EVEN} AS n FROM window_rows WINDOW w AS (PARTITION BY host ORDER BY id)",
        preceding(lambda row: row[1], counts=lambda v: v is not None and v % 2 == 0),
    ),
    "preceding with another table": (
        BY_HOST + 'trigger = { kind = "data", preceding = 2 }',
        f"SELECT ts, {LAST_TWO.format('ts, id')} + {LIMITS} AS n FROM window_rows",
        preceding_with_limits,
    ),
    "hours with a wait": (
        BY_HOST + 'wait = "2h"\ntrigger = { kind = "periodic", every = "6h", offset = "1h" }',
        f"SELECT host, {TOTAL} AS n FROM window_rows",
        periodic(six_hours, wait=2 * HOUR),
    ),
    "days with another table": (
        BY_HOST + 'trigger = { kind = "periodic", every = "1d", offset = "9h" }',
        f"SELECT {TOTAL} + {LIMITS} AS n FROM window_rows",
        periodic(local_days(0, 9 * HOUR), with_limits=True),
    ),
    "empty hours": (
        BY_HOST + 'empty = true\ntrigger = { kind = "periodic", every = "6h", offset = "1h" }',
        f"SELECT {TOTAL} + {LIMITS} AS n FROM window_rows",
        periodic(six_hours, empty=True, with_limits=True),
    ),
    "empty cron without partitions, one by one": (
        'empty = true\ntrigger = { kind = "periodic", cron = "30 5 * * *" }',
        f"SELECT 'all' AS host, {TOTAL} AS n FROM window_rows LIMIT (SELECT if(_wend > _wstart, 1, 0))",
        periodic(local_days(11 * HOUR // 2, 11 * HOUR // 2), empty=True, partitioned=False),
    ),
}


class Crash(BaseException):
    pass


def crash_before_progress(bookmark, store, name, save=Bookmark.save, **options):
    if bookmark.until > 0:
        raise Crash
    save(bookmark, store, name, **options)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("case", CASES)
def test_every_step_agrees_with_a_plain_model(bench, monkeypatch, case, seed):
    keys, sql, model = CASES[case]
    chance = random.Random(f"{case} {seed}")
    if seed % 2:
        monkeypatch.setattr(changes, "BATCH_ROWS", 9)
        monkeypatch.setattr(periodic_trigger, "_BATCH_WINDOWS", 30)
    bench.store.define(Table("limits", {"ts": TIME}))
    bench.configure(f'timezone = "Europe/Berlin"\n[analyses.a]\nsource = "metrics"\nsql = "{sql}"\n{keys}')
    stored, limits, until = {}, [], START + DAY

    def some_time():
        return START + chance.randrange(7 * 8) * 3 * HOUR + chance.choice([0, HOUR])

    def change_rows():
        batch = {}
        for _ in range(chance.choice([0, 1, 3, 8]) if stored else 14):
            known = stored and chance.random() < 0.3
            ts, number = chance.choice(list(stored)) if known else (some_time(), chance.randrange(10**9))
            recorded_at = ts + chance.randrange(30) * HOUR if chance.random() < 0.2 else None
            value = chance.choice([None, *range(9)])
            batch[ts, number] = (ts, number, chance.choice(["a", "a", "b", None]), value, recorded_at)
        stored.update(batch)
        bench.metrics(*batch.values(), *(stored[key] for key in list(stored)[:2] if key not in batch))
        if chance.random() < 0.4:
            gone = chance.choice([min(stored), chance.choice(list(stored))])
            bench.store.remove("metrics", where=f"id = {stored.pop(gone)[1]}")
        if chance.random() < 0.3:
            limits.append(some_time())
            bench.write("limits", [{"ts": limits[-1]}])

    for _ in range(7):
        change_rows()
        until += chance.choice([0, 1, 8, 30, 50]) * HOUR
        mishap = chance.random()
        if mishap < 0.2:
            with monkeypatch.context() as patch:
                patch.setattr(Bookmark, "save", crash_before_progress)
                try:
                    bench.advance(until)
                except Crash:
                    bench.restart()
                    change_rows()
        elif mishap < 0.35:
            bench.rewind(some_time())
            until -= chance.choice([0, 20]) * HOUR
        bench.advance(until)
        visible = [row[:4] for row in stored.values() if max(row[0], row[4] or 0) <= until]
        assert Counter(bench.rows("a", "ts host n")) == Counter(model(visible, limits, until))
    assert bench.rows("a", "n")
