import random

import pytest

from tsbaseline.errors import InputError

KEYED = {"tables": {"t": {"key": ["host"]}}}
BERLIN = {"timezone": "Europe/Berlin"}


def csv(rows):
    return "ts,host,v\n" + "".join(f"2026-03-01 10:{minute:02},{host},{value}\n" for minute, host, value in rows)


def random_rows(seed, count):
    dice = random.Random(seed)
    return [(dice.randrange(40), dice.choice("ab"), dice.randrange(3)) for _ in range(count)]


def as_stored(rows):
    return sorted((f"2026-03-01 10:{minute:02}:00", host, value) for minute, host, value in rows)


@pytest.mark.parametrize("order", [list, sorted])
def test_a_growing_file_adds_only_its_new_rows(load, store, stored, small_batches, order):
    rows = order(random_rows(1, 120))
    assert [load(csv(rows[:size]), into="t").changed for size in (50, 50, 51, 120)] == [50, 0, 1, 69]
    seq = store.last_seq("t")
    assert [load(csv(again), into="t").changed for again in (rows, rows[:50], rows[::-1])] == [0, 0, 0]
    assert store.last_seq("t") == seq
    assert stored("ts, host, v", "t") == as_stored(rows)


def test_equal_rows_of_different_batches_are_all_kept(load, stored):
    first, second = [(1, "a", 1), (2, "a", 1), (2, "a", 1)], [(2, "a", 1), (3, "a", 1)]
    load(csv(first), into="t")
    assert "1 row equal to rows of another load" in load(csv(second), into="t").notes[-1]
    assert load(csv(first), csv(second), into="t").changed == 0
    assert stored("ts, host, v", "t") == as_stored(first + second)


def test_a_mended_file_adds_only_the_mended_row(load):
    rows = csv([(1, "a", 1), (2, "a", 2), (3, "a", 3)])
    assert load(rows.replace("10:02", "ten"), into="t", skip_bad=True).changed == 2
    assert load(rows, into="t").changed == 1


def test_the_last_row_of_a_time_and_key_wins(load, store, stored, small_batches):
    first, second = random_rows(2, 100), random_rows(3, 100)
    load(csv(first), into="t", settings=KEYED)
    load(csv(second), into="t", settings=KEYED)
    latest = {(minute, host): (minute, host, value) for minute, host, value in first + second}
    assert stored("ts, host, v", "t") == as_stored(latest.values())
    seq = store.last_seq("t")
    assert load(csv(second), into="t", settings=KEYED).changed == 0
    assert store.last_seq("t") == seq


def test_a_bad_last_row_stores_nothing(load, store, small_batches):
    with pytest.raises(InputError, match="row 102"):
        load(csv(random_rows(4, 100)) + "soon,a,1\n", into="t")
    assert "t" not in store.tables


def test_the_time_column_and_key_come_from_the_settings(load, stored):
    settings = {"tables": {"t": {"time": "seen_at", "key": ["host"]}}}
    load("Seen At,HOST\n2026-03-01,a\n", into="T", settings=settings)
    assert stored("seen_at, host", "t") == [("2026-03-01 00:00:00", "a")]
    with pytest.raises(InputError, match="no column for host"):
        load("seen_at,v\n2026-03-01,1\n", into="t", settings=settings)
    with pytest.raises(InputError, match="cannot change"):
        load("ts,host\n2026-03-01,a\n", into="t", settings=KEYED)


def test_date_and_time_columns_are_joined(load, stored):
    load("Date,Time,v\n2026-03-01,10:30,1\n", into="t")
    assert stored("ts, v", "t") == [("2026-03-01 10:30:00", 1)]


@pytest.mark.parametrize("clocks", [["01:00", "02:00", "02:00", "03:00"], ["01:30", *["02:00", "02:30"] * 2, "03:00"]])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("settings", [BERLIN, BERLIN | KEYED])
def test_the_repeated_hour_is_told_apart_by_order(load, stored, clocks, direction, settings):
    lines = [f"2026-10-25 {clock},{host},{n}\n" for n, clock in enumerate(clocks) for host in "ab"]
    load("ts,host,v\n" + "".join(lines[::direction]), into="t", settings=settings)
    rows = stored("ts, host, v", "t")
    assert [value for _, _, value in rows] == [n for n in range(len(clocks)) for _ in "ab"]
    assert len({time for time, _, _ in rows}) == len(clocks)


def test_the_skipped_hour_replaces_no_row(load, stored):
    rows = "ts,host\n2026-03-29 02:30,a\n2026-03-29 03:30,a\n"
    with pytest.raises(InputError, match=r"row 2.*does not exist in Europe/Berlin"):
        load(rows, into="t", settings=BERLIN | KEYED)
    assert "moved forward" in load(rows, into="u", settings=BERLIN).notes[0]
    assert stored("ts", "u") == ["2026-03-29 01:30:00"] * 2
    load(rows, into="t", settings=BERLIN | KEYED, timezone="UTC")
    assert stored("ts", "t") == ["2026-03-29 02:30:00", "2026-03-29 03:30:00"]
