import polars as pl
import pytest

from tsbaseline.errors import InputError
from tsbaseline.tracking.overview import overview_query


def clock_times(frame):
    return frame.with_columns(pl.col(pl.Datetime).dt.strftime("%d %H:%M")).rows()


def test_explain_gives_the_path_with_the_slack_of_each_task_and_stores_nothing(chain):
    chain.run("extract", "06:45", "08:00")
    explanation = chain.explain("07:00")
    assert (explanation.status, explanation.blocking_task, explanation.slack_s) == ("warning", "extract", 900)
    assert clock_times(explanation.critical_path.select("task", "state", "start", "end", "slack_s")) == [
        ("extract", "running", "10 06:45", "10 07:45", 900),
        ("publish", "pending", "10 07:45", "10 08:45", 900),
    ]
    assert "extract has been running for 15m" in explanation.summary
    assert not any(chain.everything().values())


def test_explain_agrees_with_what_was_said_at_the_time(chain):
    chain.run("extract", "01:00", "01:10", "failed")
    chain.run("extract", "07:10", "08:40", attempt=2)
    chain.run("publish", "08:40", "09:40")
    chain.advance("+1d 12:00")
    rows = chain.said("ts status slack_s blocking_task")
    for ts, *said in rows[:3] + rows[-9:]:
        explanation = chain.explain(ts, business_time="00:00")
        assert [explanation.status, explanation.slack_s, explanation.blocking_task] == said, ts


def test_explain_suggests_the_nearest_baseline(chain):
    with pytest.raises(InputError, match="did you mean 'report'"):
        chain.explain("07:00", "reprot")


def test_explain_and_review_work_on_an_empty_store(pipeline):
    pipeline.baseline()
    assert pipeline.explain("07:00").status == "unknown"
    review = pipeline.review("07:00")
    assert (review.problems, len(review.notes), len(review.deadlines), len(review.recent_runs)) == ([], 1, 3, 0)
    pipeline.baseline(schedule="on_run", within="1h")
    with pytest.raises(InputError, match="no instance yet"):
        pipeline.explain("07:00")


def test_review_shows_the_next_deadlines_and_the_run_that_each_instance_would_use(pipeline):
    pipeline.baseline()
    pipeline.usually("publish", "01:00", "02:00", days=[-4, -3, -1])
    review = pipeline.review("10:00")
    assert clock_times(review.deadlines.select("commit_at")) == [("11 09:00",), ("12 09:00",), ("13 09:00",)]
    assert clock_times(review.recent_runs.select("business_time", "run_business_time", "state")) == [
        ("07 00:00", "07 00:00", "success"),
        ("08 00:00", None, "pending"),
        ("09 00:00", "09 00:00", "success"),
    ]


@pytest.mark.parametrize(("written", "stored"), [("pubilsh", "publish"), ("publish", "sales.publish")])
def test_review_fails_on_an_unseen_task_with_a_similar_name(pipeline, written, stored):
    pipeline.baseline(tasks=[written])
    pipeline.usually(stored, "01:00", "02:00")
    [problem] = pipeline.review("10:00").problems
    assert f"did you mean {stored!r}" in problem


def test_the_overview_shows_the_present_instance_and_open_trouble_worst_first(chain):
    chain.advance("+1d 01:00")
    query = overview_query(chain.store, ["report", "not_run_yet"], chain.instant("+1d 01:00"))
    assert clock_times(chain.store.db.sql(query).pl().select("baseline", "business_time", "status", "present")) == [
        ("report", "10 00:00", "breached", False),
        ("not_run_yet", None, "unknown", True),
        ("report", "11 00:00", "safe", True),
    ]
