"""The whole product on recorded exchanges, and what a replay refuses."""

import polars as pl
import pytest

from tests.store.recording import Replay
from tsbaseline import Project


@pytest.mark.recorded
def test_ingest_run_and_sql(store_url):
    runs = pl.DataFrame(
        {
            "task": "load",
            "business_time": day,
            "status": "success",
            "started_at": f"{day} 01:00",
            "ended_at": f"{day} {end}",
        }
        for day, end in (("2026-03-01", "02:00"), ("2026-03-02", "09:30"))
    )
    daily = {"tasks": ["load"], "commit": "09:00", "margin": "30m"}
    with Project({"store": {"url": store_url}, "baselines": {"daily": daily}}) as project:
        assert project.ingest(runs).changed == 2
        project.run("2026-03-02T12:00")
        last = project.sql("SELECT arg_max(status, ts) FROM baseline_status GROUP BY business_time ORDER BY 1")
    assert last.to_series().to_list() == ["breached", "safe"]


def replay_of(*statements):
    """Those in lower case were sent in parallel."""
    return Replay({"verb": "execute", "sql": sql, "parallel": sql.islower()} for sql in statements)


def play(replay, statements):
    for sql in statements:
        replay.answer("execute", sql)
    replay.finish()


@pytest.mark.parametrize("sent", ["AbcD", "AcbD"])
def test_parallel_statements_come_in_any_order(sent):
    replay = replay_of(*"AbcD")
    play(replay, sent)
    assert not replay.waiting


@pytest.mark.parametrize("sent", ["bAcD", "AbDc", "AbbD", "Abc", "AbcDD", "AbcX"])
def test_any_other_difference_fails_and_says_how_to_record(sent):
    with pytest.raises(pytest.fail.Exception, match="TSBASELINE_RECORD=1"):
        play(replay_of(*"AbcD"), sent)
