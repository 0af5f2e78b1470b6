from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from tsbaseline.errors import InputError
from tsbaseline.schedule.durations import Duration, spoken
from tsbaseline.schedule.instants import HOUR, MINUTE, SECOND, parse_instant, to_datetime

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "duration"),
    [
        ("90s", Duration(micros=90 * SECOND)),
        ("1h 30m", Duration(micros=90 * MINUTE)),
        ("1.5H", Duration(micros=90 * MINUTE)),
        ("250ms", Duration(micros=250_000)),
        ("30 Minutes", Duration(micros=30 * MINUTE)),
        ("-1d2h", Duration(days=-1, micros=-2 * HOUR)),
        ("2w", Duration(days=14)),
        ("1y1mo", Duration(months=13)),
        ("0", Duration()),
    ],
)
def test_durations_are_read_and_written_back(text, duration):
    assert Duration.parse(text) == duration == Duration.parse(str(duration))


@pytest.mark.parametrize("text", ["", "30", "m", "1.5d", "1M", "1h-5m", "5 parsecs", "101y", "--1h"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(ValueError, match=repr(text)):
        Duration.parse(text)


@pytest.mark.parametrize(
    ("start", "duration", "hours"),
    [("2026-03-29", "1d", 23), ("2026-10-25", "1d", 25), ("2026-03-29", "24h", 24), ("2026-01-31", "1mo", 28 * 24)],
)
def test_days_and_months_follow_the_local_calendar(start, duration, hours):
    instant = parse_instant(start, BERLIN)
    assert Duration.parse(duration).after(instant, BERLIN) - instant == hours * HOUR


def test_spoken_lengths():
    seconds = [-0.2, 45, 75, 599.7, -720, 3599, 3900, 183600]
    assert list(map(spoken, seconds)) == ["0s", "45s", "1m 15s", "10m", "-12m", "1h", "1h 05m", "2d 3h"]


@pytest.mark.parametrize(
    ("given", "utc"),
    [
        ("2026-03-01", "02-28 23:00"),
        (date(2026, 3, 1), "02-28 23:00"),
        ("2026-03-01 09:30", "03-01 08:30"),
        ("2026-03-01t09:30z", "03-01 09:30"),
        (datetime(2026, 7, 1, 9, 30), "07-01 07:30"),
        (datetime(2026, 7, 1, 9, 30, tzinfo=UTC), "07-01 09:30"),
        ("2026-03-29T02:30", "03-29 01:30"),  # skipped by the clocks
        ("2026-10-25T02:30", "10-25 00:30"),  # shown twice
    ],
)
def test_a_time_without_an_offset_is_local(given, utc):
    assert f"{to_datetime(parse_instant(given, BERLIN)):%m-%d %H:%M}" == utc


@pytest.mark.parametrize("given", ["01/02/2026", "", "0001-01-01", "9999-12-31T23:00-05:00", 1772357400])
def test_unclear_times_are_refused(given):
    with pytest.raises(InputError):
        parse_instant(given, BERLIN)
