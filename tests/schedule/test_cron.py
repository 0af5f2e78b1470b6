from random import Random
from zoneinfo import ZoneInfo

import pytest

from tsbaseline.schedule.cron import cron_for
from tsbaseline.schedule.instants import DAY, HOUR, parse_instant, to_datetime

BERLIN = ZoneInfo("Europe/Berlin")


def fires(text, start, end, zone=BERLIN):
    instants = cron_for(text).between(parse_instant(start, zone), parse_instant(end, zone), zone)
    return [f"{to_datetime(instant, zone):%d %H:%M%z}" for instant in instants]


def test_a_daily_time_fires_once_when_the_clocks_change():
    assert fires("30 2 * * *", "2026-10-25", "2026-10-27") == ["25 02:30+0200", "26 02:30+0100"]
    assert fires("30 2 * * *", "2026-03-29", "2026-03-31") == ["29 03:30+0200", "30 02:30+0200"]


def test_an_hourly_one_fires_23_or_25_times():
    assert len(fires("@hourly", "2026-03-29", "2026-03-30")) == 23
    assert len(fires("@hourly", "2026-10-25", "2026-10-26")) == 25


def test_a_day_without_a_midnight_still_has_its_instance():
    santiago = ZoneInfo("America/Santiago")
    assert fires("@daily", "2024-09-07", "2024-09-10", santiago) == ["07 00:00-0400", "08 01:00-0300", "09 00:00-0300"]


def test_day_fields():
    assert fires("0 9 * * fri,mon", "2026-03-01", "2026-03-08") == ["02 09:00+0100", "06 09:00+0100"]
    assert fires("0 0 L * *", "2026-02-01", "2026-03-31") == ["28 00:00+0100"]
    assert fires("0 0 29 2 *", "2025-01-01", "2029-01-01") == ["29 00:00+0100"]


@pytest.mark.parametrize("text", ["daily", "0 0 * *", "0 0 0 * * *", "61 * * * *", "0 0 30 2 *", "R 0 * * *"])
def test_a_text_without_fixed_times_is_refused(text):
    with pytest.raises(ValueError, match=r"cron text|random"):
        cron_for(text)


@pytest.mark.parametrize("text", ["30 2 * * *", "*/20 * * * *", "0 0,2,3 * * *", "15 23 * * 6", "0 0 * * *"])
@pytest.mark.parametrize(
    ("zone", "change"),
    [
        ("Europe/Berlin", "2026-03-29"),
        ("Europe/Berlin", "2026-10-25"),
        ("America/Santiago", "2024-04-07"),
        ("America/Santiago", "2024-09-08"),
        ("Australia/Lord_Howe", "2026-04-05"),
        ("Australia/Lord_Howe", "2026-10-04"),
    ],
)
def test_stepping_agrees_with_listing_round_a_clock_change(text, zone, change):
    cron, zone, random = cron_for(text), ZoneInfo(zone), Random(1)
    middle = parse_instant(change, zone)
    listed = cron.between(middle - 10 * DAY, middle + 10 * DAY, zone)
    near = [fire for fire in listed if abs(fire - middle) < 5 * HOUR]
    for instant in near + [middle + random.randint(-5 * HOUR, 5 * HOUR) for _ in range(50)]:
        assert cron.next_after(instant, zone) == min(fire for fire in listed if fire > instant)
        assert cron.last_at_or_before(instant, zone) == max(fire for fire in listed if fire <= instant)
        assert cron.between(listed[0], instant, zone) + cron.between(instant, listed[-1] + 1, zone) == listed
