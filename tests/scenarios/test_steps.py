"""Steps that are repeated, interrupted or computed again."""

from contextlib import nullcontext, suppress

import pytest

from tsbaseline.errors import InputError
from tsbaseline.store.duckdb_backend import DuckDBBackend


@pytest.fixture
def rough_day(chain):
    chain.go_live()
    chain.run("extract", "01:00", "01:10", "failed")
    chain.run("extract", "07:10", "08:40", attempt=2)
    chain.run("publish", "08:40", "09:40")
    return chain


def test_an_empty_store_without_baselines_stays_empty(pipeline):
    assert pipeline.advance("12:00").status_rows == 0
    assert not any(pipeline.everything().values())


def test_an_empty_store_owes_todays_deadline(pipeline):
    pipeline.baseline()
    pipeline.advance("08:00")
    pipeline.advance("08:45")
    assert (pipeline.instances(), pipeline.alerts()) == (["00:00"], [("08:30", "baseline_warning")])


def test_a_repeated_or_earlier_step_changes_nothing(rough_day):
    rough_day.advance("08:00")
    before = rough_day.everything(), rough_day.alerts()
    rough_day.restart()
    assert [rough_day.advance(until).status_rows for until in ("08:00", "05:00")] == [0, 0]
    assert (rough_day.everything(), rough_day.alerts()) == before


def test_computing_again_under_the_same_settings_changes_nothing(rough_day):
    rough_day.advance("+1d 07:00")
    before = rough_day.everything(), rough_day.alerts()
    for start in ("07:07:07", "00:00", "-3d 22:00", "-30d 00:00"):
        rough_day.advance("+1d 07:00", start=start)
        assert (rough_day.everything(), rough_day.alerts()) == before, start


def test_computing_again_under_new_settings_sends_nothing_and_keeps_what_was_sent(rough_day):
    rough_day.advance("12:00")
    alerts = rough_day.alerts()
    rough_day.baseline(commit="02:30")
    rough_day.advance("12:00", start="-2d 12:00")
    assert [rough_day.current(of=of) for of in ("-2d 00:00", "-1d 00:00", "00:00")] == ["safe", "breached", "breached"]
    assert rough_day.alerts() == alerts
    assert set(rough_day.events("state")) == {"recovered"}
    rough_day.advance("22:00")
    assert rough_day.alerts() == [*alerts, ("22:00", "baseline_breached")]


def test_computing_part_of_the_past_again_does_not_page_for_the_rest(chain):
    chain.advance("+1d 12:00")
    before = chain.everything()
    chain.advance("-2d 12:00", start="-4d 12:00")
    chain.advance("+1d 12:00")
    assert chain.everything() == before
    chain.advance("+2d 06:30")
    assert chain.alerts() == [("+2d 06:30", "baseline_warning")]


def test_computing_again_uses_rows_that_came_late(chain):
    chain.advance("10:00")
    chain.run("extract", "01:00", "02:00")
    chain.run("publish", "02:00", "03:00")
    chain.advance("10:00", start="00:00")
    assert (chain.turns(), chain.events()) == ([("-1d 22:00", "safe")], [])


def test_an_alert_that_computing_again_does_not_bear_out_stays_and_is_recovered(chain):
    chain.go_live()
    chain.advance("06:45")
    chain.run("extract", "01:00", "02:00")
    chain.run("publish", "02:00", "03:00")
    chain.advance("06:45", start="00:00")
    assert chain.events("ts kind alert state") == [("06:30", "baseline_warning", True, "recovered")]


def test_a_start_after_the_end_is_refused(chain):
    with pytest.raises(InputError, match="after"):
        chain.advance("08:00", start="09:00")


class Interrupted(BaseException):
    pass


@pytest.mark.parametrize("table", ["monitoring_points", "baseline_instances", "baseline_status", "events"])
def test_a_step_interrupted_without_a_rollback_is_mended_by_the_next(rough_day, table):
    def stopping(write):
        def write_and_stop(name, *arguments, **options):
            written = write(name, *arguments, **options)
            if name == table:
                raise Interrupted
            return written

        return write_and_stop

    store = rough_day.store
    store.write, store.add = stopping(store.write), stopping(store.add)
    if isinstance(store.backend, DuckDBBackend):
        store.backend.atomic = nullcontext
    with suppress(Interrupted):
        rough_day.advance("08:00")
        pytest.fail("the step did not write this table")
    rough_day.restart()
    rough_day.advance("12:00")
    assert rough_day.events("ts kind alert recovered_at") == [
        ("01:10", "failure", True, "08:40"),
        ("06:30", "baseline_warning", True, "09:40"),
        ("07:00", "baseline_breached", True, "09:40"),
        ("08:11", "breach_worsened", True, "09:40"),
        ("08:29", "slowdown", True, "08:40"),
        ("09:00", "commit_time_missed", True, "09:40"),
    ]
    mended = rough_day.everything()
    rough_day.advance("12:00", start="-1d 21:00")
    assert rough_day.everything() == mended
