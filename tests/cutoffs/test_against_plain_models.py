import csv
import random
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from tsbaseline import Project

BERLIN = ZoneInfo("Europe/Berlin")


def test_real_arrivals_meet_the_cut_off_on_the_days_that_a_plain_calculation_gives(store_url, public_data):
    file = public_data / "rki" / "runs.csv"
    with file.open() as rows:
        arrivals = [datetime.fromisoformat(row["ended_at"]).astimezone(BERLIN) for row in csv.DictReader(rows)]
    cutoff = {"task": "rki_hospitalisations_publish", "time": "08:00", "timezone": BERLIN.key}
    project = Project({"store": {"url": store_url}, "cutoffs": {"rki": cutoff}})
    project.ingest(file)
    first, last = min(arrivals).date(), max(arrivals).date()
    project.run(datetime.combine(last, time(23), BERLIN))

    expected = dict.fromkeys((first + timedelta(n) for n in range((last - first).days + 1)), "missed")
    expected |= {at.date(): "met" if at.time() <= time(8) else "late" for at in sorted(arrivals, reverse=True)}
    found = project.sql("SELECT due_at, status FROM cutoff_current WHERE status <> 'pending'").rows()
    assert {due.astimezone(BERLIN).time() for due, _ in found} == {time(8)}
    assert {due.astimezone(BERLIN).date(): status for due, status in found} == expected
    assert set(expected.values()) == {"met", "late", "missed"}


def plain_status(arrivals, due, following, now, expected):
    advance = timedelta(hours=5)
    own = [at for at, known in arrivals if known <= now and due - advance <= at < following - advance]
    if len(own) > expected:
        return "overflow"
    if len(own) == expected:
        return "met" if max(own) <= due else "late"
    return "missed" if now >= due else "warning" if now >= due - timedelta(hours=1) else "pending"


@pytest.mark.parametrize("seed", range(3))
def test_random_arrivals_in_pieces_agree_with_a_plain_model_and_a_single_go(store_url, seed):
    rng, expected = random.Random(seed), 1 + seed % 2
    dues = [datetime.combine(date(2026, 3, 26) + timedelta(n), time(9), BERLIN).astimezone(UTC) for n in range(9)]
    times = [dues[0], *(dues[0] + timedelta(minutes=30 * rng.randrange(48 * 7)) for _ in range(7 * expected))]
    arrivals = [(at, at + timedelta(hours=rng.choice([0, 0, 0, 7]) * bool(n))) for n, at in enumerate(times)]
    rows = [
        {"task": "file", "business_time": dues[0], "run_id": f"r{n}", "ended_at": at, "recorded_at": known}
        for n, (at, known) in enumerate(arrivals)
    ]
    planned = {"time": "09:00", "max_advance": "5h", "warning": "1h", "instances": expected, "ignore_excess": False}
    config = {"timezone": BERLIN.key, "cutoffs": {"c": {"task": "file", **planned}}}
    pieces, whole = (Project(config | {"store": {"url": url}}) for url in (store_url, "duckdb:///:memory:"))
    end = dues[-2] - timedelta(minutes=1)
    for now in sorted([dues[0] + timedelta(minutes=30 * rng.randrange(48 * 6)) for _ in range(4)] + [end]):
        pieces.ingest([row for row in rows if seed == 2 or row["recorded_at"] <= now])
        pieces.run(now)
        found = dict(pieces.sql("SELECT epoch(due_at), status FROM cutoff_current").rows())
        assert found == {
            due.timestamp(): plain_status(arrivals, due, following, now, expected)
            for before, due, following in zip([dues[0], *dues], dues, dues[1:], strict=False)
            if before <= now
        }
    whole.ingest(rows)
    whole.run(end)
    for table in ("cutoff_status", "cutoff_arrivals", "(SELECT * EXCLUDE (alert, recipients) FROM events)"):
        assert pieces.sql(f"FROM {table} ORDER BY ALL").rows() == whole.sql(f"FROM {table} ORDER BY ALL").rows()
