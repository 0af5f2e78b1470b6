import subprocess
import sys
import tomllib
from datetime import date, timedelta
from pathlib import Path
from random import Random
from zoneinfo import ZoneInfo

import pytest

from tsbaseline.baselines.cadence import Cadence
from tsbaseline.baselines.instances import Definition, calendar
from tsbaseline.config.baselines import Baseline
from tsbaseline.config.loading import settings_from
from tsbaseline.errors import ConfigError
from tsbaseline.schedule.calendars import Calendar
from tsbaseline.schedule.cron import cron_for, day_rule_note
from tsbaseline.schedule.instants import DAY, HOUR, parse_instant, to_datetime

BERLIN = ZoneInfo("Europe/Berlin")
MARCH = parse_instant("2026-03-01", BERLIN)
BASELINE = "[baselines.b]\ntasks = ['t']\ncommit = '09:00'\n"


def load(toml, **environment):
    return settings_from(tomllib.loads(toml), file=Path("my.toml"), environment=environment)


def days_of_march(text):
    return [to_datetime(fire, BERLIN).day for fire in cron_for(text).between(MARCH, MARCH + 30 * DAY, BERLIN)]


def test_both_day_fields_mean_either_and_the_note_gives_the_first_monday():
    assert days_of_march("0 10 1-7 * 1") == [1, 2, 3, 4, 5, 6, 7, 9, 16, 23, 30]
    note = day_rule_note("0 10 1-7 * 1")
    assert "either: day 1-7 of the month or weekday 1." in note
    assert days_of_march(note.split("'")[-2]) == [2]


def test_a_step_counts_as_a_set_day_field():
    assert days_of_march("0 10 */2 * 1") == sorted({*range(1, 31, 2), 2, 16, 30})
    assert "*/2 counts as set" in day_rule_note("0 10 */2 * 1")


@pytest.mark.parametrize("text", ["0 10 * * 1", "0 10 1-7 * *", "0 10 ? * mon#1", "@weekly", "on_run"])
def test_one_day_field_needs_no_note(text):
    assert day_rule_note(text) is None


@pytest.mark.parametrize(
    ("keys", "closed"),
    [
        ("", [4, 5]),
        ("holidays = 'DE'", [3, 4, 5, 6]),
        ("country = 'germany'", [3, 4, 5, 6]),
        ("exchange = 'nyse'", [3, 4, 5]),
        ("country = 'GB-England'", [3, 4, 5, 6]),
        ("country = 'US'\nexchange = 'XNYS'", [3, 4, 5]),
        ("weekdays = 'sun-thu'", [3, 4]),
        ("days = ['Mon', 'Wednesday']", [2, 3, 4, 5, 7]),
        ("holidays = 'de_by'\nadd = [2026-04-03, '2026-04-04']\nremove = 2026-04-01", [1, 5, 6]),
        ("exclude = '2026-04-07'", [4, 5, 7]),
    ],
)
def test_the_days_off_around_easter(keys, closed):
    days = load(f"[calendars.c]\n{keys}").calendar("c")
    assert [day for day in range(1, 8) if date(2026, 4, day) not in days] == closed


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        (BASELINE + "calendar = 'workday'", "baselines.b.calendar: .*did you mean 'workdays'"),
        (
            BASELINE + "commit_day = 'next'\ncommit_calendar = 'x'",
            "baselines.b.commit_calendar: .*there are: every_day",
        ),
        ("[calendars.bank]\n[tasks.t]\ncalendar = 'bnak'", "tasks.t.calendar: .*did you mean 'bank'"),
        ("[cutoffs.c]\ntask = 't'\ntime = '10:00'\ncalendar = 'weekdays'", "cutoffs.c.calendar: .*'workdays'"),
        ("[reports.r]\nevery = '1d'\ncalendar = 'workday'", "reports.r.calendar: .*'workdays'"),
        (BASELINE + "calendar = 'workdays'\nschedule = '0 0 * * sat'", "baselines.b.calendar: .*never falls on mon"),
        (BASELINE + "commit_calendar = 'workdays'", "baselines.b: commit_calendar needs"),
        (BASELINE + "calendar = { weekdays = 'x' }", "baselines.b.calendar.weekdays: 'x' is not a weekday"),
        ("[baselines.b]\ntasks = ['t']\nwithin = '1h'\ncommit_day = 'next'", "baselines.b: commit_day needs commit"),
        ("[calendars.c]\nholidays = 'NYSEE'", "calendars.c.holidays: .*did you mean 'NYSE'"),
        ("[calendars.c]\nholidays = 'DE-XX'", "calendars.c.holidays: DE has no region 'XX'; it has BB"),
        ("[calendars.c]\nholidays = [2026-12-24]", "calendars.c.*list dates under remove"),
        ("[calendars.c]\nholidays = ['2026-12-24']", "calendars.c.*list dates under remove"),
        ("[calendars.c]\nadd = ['24.12.2026']", "calendars.c.add: '24.12.2026' is not a date"),
        ("[calendars.c]\nadd = [0]", "calendars.c.add: '0' is not a date"),
        ("[calendars.c]\nadd = 2026-12-24\nremove = '2026-12-24'", "calendars.c: .*both added and removed"),
        ("[calendars.c]\nweekdays = []", "calendars.c: weekdays must name"),
    ],
)
def test_mistakes_are_refused_with_file_and_key(toml, message):
    with pytest.raises(ConfigError, match=f"^my.toml: {message}"):
        load(toml)


def test_a_variable_that_names_no_calendar_is_blamed():
    with pytest.raises(ConfigError, match=r"^TSBASELINE_BASELINES__B__CALENDAR: baselines\.b\.calendar"):
        load(BASELINE, TSBASELINE_BASELINES__B__CALENDAR="bank")


def test_holidays_are_not_imported_for_plain_workdays():
    code = """import sys, datetime
from tsbaseline.config.loading import settings_from
days = settings_from({"tasks": {"t": {"calendar": "workdays"}}}).calendar("workdays")
sys.exit(datetime.date(2026, 1, 1) not in days or "holidays" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_named_calendar_can_be_stored_by_a_fresh_process():
    code = """from tsbaseline.config.loading import settings_from
settings = settings_from({"calendars": {"c": {"weekdays": "sat"}}, "tasks": {"t": {"calendar": "c"}}})
assert '"sat"' in settings.tasks["t"].model_dump_json()"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_stored_settings_hold_the_calendar_itself():
    settings = load(BASELINE + "calendar = 'c'\n[calendars.c]\nholidays = 'DE'\nremove = [2026-12-24]")
    definition = Definition.of("b", settings.baselines["b"], "UTC")
    stored = Definition.of("b", Baseline.model_validate_json(definition.text), "UTC")
    assert (stored.text, stored.business_days) == (definition.text, settings.calendar("c"))


def random_calendar(random):
    removed = {date(2026, 3, 1) + timedelta(random.randrange(60)) for _ in range(20)}
    return Calendar(frozenset(random.sample(range(7), random.randint(1, 6))), removed=frozenset(removed))


@pytest.mark.parametrize(("text", "period"), [("0 0 * * *", DAY), ("0 * * * *", HOUR)])
def test_a_cadence_on_a_calendar_agrees_with_cron(text, period):
    random = Random(5)
    for _ in range(100):
        days, at = random_calendar(random), MARCH + random.randrange(60 * DAY)
        due = cron_for(text, days).last_at_or_before(at, BERLIN)
        for cadence in (Cadence(BERLIN, period, calendar=days), Cadence(BERLIN, cron=text, calendar=days)):
            assert (cadence.last_due(at), cadence.next_due(due)) == (due, cron_for(text, days).next_after(due, BERLIN))


@pytest.mark.parametrize("keys", [{"commit": "09:00", "commit_day": "next"}, {"commit": "130:00"}, {"within": "1mo"}])
def test_an_edit_looks_back_far_enough_for_every_coming_deadline(keys):
    random = Random(6)
    for _ in range(30):
        days = {"weekdays": random.choice(["mon", "mon-fri"]), "remove": list(random_calendar(random).removed)}
        zones = {"business_timezone": random.choice(["Pacific/Kiritimati", "Pacific/Pago_Pago"])}
        definition = Definition.of("b", Baseline(tasks=["t"], calendar=days, **keys, **zones), "Europe/Berlin")
        at = MARCH + random.randrange(60 * DAY)
        start = definition.all_due_before(at)
        assert max(each.commit_at for each in calendar(definition, start - 70 * DAY, start)) <= at
