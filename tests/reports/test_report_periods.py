import random

import pytest

from tsbaseline.config.loading import settings_from
from tsbaseline.errors import ConfigError
from tsbaseline.reports.periods import Periods
from tsbaseline.schedule.instants import DAY, parse_instant, to_datetime


def periods_of(**keys):
    settings = settings_from({"timezone": "Europe/Berlin", "reports": {"r": keys}})
    return Periods(settings.reports["r"], settings)


CASES = [
    ({"offset": "9h"}, "2026-03-28", "2026-03-28", "03-29 00:00", "03-29 09:00"),
    ({"offset": "2h", "calendar": "workdays"}, "2026-03-01", "2026-02-27", "03-02 00:00", "03-02 02:00"),
    ({"every": "1w"}, "2026-03-01", "2026-02-23", "03-02 00:00", "03-02 00:00"),
    ({"every": "1mo", "calendar": "workdays"}, "2026-02-10", "2026-02-01", "03-01 00:00", "03-02 00:00"),
    ({"cron": "0 7 * * *"}, "2026-03-01", "2026-03-01", "03-02 07:00", "03-02 07:00"),
    ({"cron": "0 7 * * *", "calendar": "workdays"}, "2026-03-01", "2026-02-27", "03-02 07:00", "03-02 07:00"),
    ({"cron": "@monthly", "calendar": "workdays"}, "2026-02-10", "2026-02-01", "03-01 00:00", "03-02 00:00"),
    ({"every": "1h"}, "2026-10-25T00:30Z", "2026-10-25T0200", "10-25 02:00", "10-25 02:00"),
    ({"every": "1h"}, "2026-10-25T01:30Z", "2026-10-25T0200+0100", "10-25 03:00", "10-25 03:00"),
]


@pytest.mark.parametrize(("keys", "asked", "name", "end", "due"), CASES)
def test_a_period_has_its_name_end_and_due_time(keys, asked, name, end, due):
    periods = periods_of(**keys)
    period = periods.asked_for(parse_instant(asked, periods.zone))
    times = [f"{to_datetime(time, periods.zone):%m-%d %H:%M}" for time in (period.end, period.due)]
    assert [periods.file_stem(period), *times] == [name, end, due]


@pytest.mark.parametrize("keys", [*(case[0] for case in CASES[:-1]), {"offset": "1mo"}], ids=str)
def test_periods_leave_no_gap_and_the_last_due_is_the_last(keys):
    periods, rng = periods_of(**keys), random.Random(1)
    for _ in range(30):
        now = rng.randrange(20_400 * DAY, 20_800 * DAY)
        last = periods.last_due(now)
        following = periods.holding(last.end)
        assert following.start == last.end
        assert last.due <= now < following.due


@pytest.mark.parametrize(
    "keys", [{"every": "1d", "cron": "@daily"}, {"every": "1d2h"}, {"every": "5s"}, {"built_in": False}], ids=str
)
def test_a_senseless_report_is_refused(keys):
    with pytest.raises(ConfigError, match=r"reports\.r"):
        periods_of(**keys)
