"""A consumer that has no logical date: its business time is whenever its producer's data set it off."""

import pytest

from tsbaseline import engine

USUAL_ENDS = dict(zip(range(-7, 0), ["03:00", "04:40", "03:10", "02:50", "05:00", "03:00", "03:05"], strict=True))


def later(pipeline, time, minutes):
    return pipeline.text(pipeline.instant(time) + int(minutes * 60e6))


def consume(pipeline, produced, day=0, tasks=("clean", "publish"), run_id="asset_triggered__x"):
    trigger = later(pipeline, produced, 0.05)
    for place, task in enumerate(tasks):
        start, end = (later(pipeline, produced, 1 + 30 * step) for step in (place, place + 1))
        pipeline.run(task, start, end, day=day, slot=trigger, run_id=run_id)


def usual_week(pipeline, top="", **run):
    pipeline.baseline(top, estimator="last7")
    pipeline.depends("produce > clean > publish")
    for day, end in USUAL_ENDS.items():
        pipeline.run("produce", "02:00", end, day=day, slot="02:00")
        consume(pipeline, end, day, **run)
    pipeline.go_live()


#  02:00 due            06:25 latest start   06:40 starts   07:10 ends, triggers the consumer   08:11 finished
@pytest.mark.parametrize(
    ("top", "run_id"),
    [("", "asset_triggered__x"), ("tasks = { clean.triggered = true, publish.triggered = true }", None)],
)
def test_a_late_producer_warns_before_the_consumers_run_exists(pipeline, top, run_id):
    usual_week(pipeline, top, run_id=run_id)
    pipeline.advance("06:30")
    assert pipeline.alerts() == [("06:24", "baseline_warning")]
    assert pipeline.current("blocking_task") == "produce"
    pipeline.run("produce", "06:40", "07:10", slot="02:00")
    consume(pipeline, "07:10", run_id=run_id)
    pipeline.advance("09:00")
    assert pipeline.explain("07:20").critical_path["state"].to_list() == ["success", "running", "pending"]
    assert pipeline.current("status finished_at") == ("safe", "08:11")


def test_a_run_triggered_after_midnight_belongs_to_its_producers_day(pipeline):
    usual_week(pipeline)
    live = engine.Live()
    for at in ("+1d 00:10", "+1d 00:11", "+1d 01:40"):
        if at.endswith("01:40"):
            pipeline.run("produce", "23:00", "+1d 00:30", slot="02:00")
            consume(pipeline, "+1d 00:30")
        pipeline.load()
        engine.advance(pipeline.store, pipeline.settings, pipeline.instant(at), live=live)
    assert pipeline.current("status finished_at") == ("breached", "+1d 01:31")
    assert pipeline.current("finished_at blocking_task", of="+1d 00:00") == (None, "produce")


def test_a_chain_of_triggered_runs_goes_by_its_first_producer(pipeline):
    pipeline.baseline()
    pipeline.depends("produce > clean > publish")
    pipeline.run("produce", "23:00", "+1d 00:10")
    consume(pipeline, "+1d 00:10", tasks=["clean"])
    consume(pipeline, "+1d 00:41", tasks=["publish"])
    pipeline.advance("+1d 02:00")
    assert pipeline.current("finished_at") == "+1d 01:12"


@pytest.mark.parametrize("days", [2, 9])
@pytest.mark.parametrize("slot", ["-1d 22:00", "-1d 00:00"])
def test_a_producer_dated_the_day_before_serves_the_day_on_which_it_usually_triggers(pipeline, slot, days):
    pipeline.baseline()
    pipeline.depends("produce > clean > publish")
    for day in range(-days, 0):
        pipeline.run("produce", "01:00", "02:00", day=day, slot=slot)
        consume(pipeline, "02:00", day)
    pipeline.go_live()
    pipeline.advance("00:30")
    assert pipeline.current("status estimated_finish blocking_task") == ("safe", "03:01", "produce")
    pipeline.run("produce", "01:00", "03:00", slot=slot)
    consume(pipeline, "03:00")
    pipeline.advance("05:00")
    assert pipeline.current("status finished_at") == ("safe", "04:01")
