"""Which tasks, and which of their runs, an instance needs."""

import pytest

NEEDED = "task task_business_time"


def test_scope_is_the_guaranteed_tasks_and_their_upstreams(chain):
    chain.depends("extract > side", "publish > later")
    for task in ("side", "later"):
        chain.run(task, "02:00", "02:10", "failed")
    chain.run("extract", "01:00", "02:00")
    chain.advance("02:30")
    assert (chain.points("task"), chain.events(), chain.current()) == (["extract", "publish"], [], "safe")


def test_an_upstream_must_end_by_the_earliest_latest_start_below_it(chain):
    chain.depends("extract > publish", "extract > slow > publish")
    chain.usually("slow", "02:00", "04:00")
    chain.advance("00:00")
    assert chain.points("task latest_start_commit") == [("extract", "05:00"), ("publish", "08:00"), ("slow", "06:00")]


def test_tasks_outside_the_projects_count_in_the_estimate_only(pipeline):
    pipeline.baseline('tasks.fresh.project = "platform"', projects=["sales"])
    pipeline.depends("extract > publish", "fresh > publish")
    pipeline.usually("extract", "01:00", "02:00", project="platform")
    pipeline.usually("publish", "02:00", "03:00", project="sales")
    pipeline.run("extract", "01:00", "01:30", "failed", project="platform")
    pipeline.advance("01:30")
    assert pipeline.current("status estimated_finish") == ("safe", "03:30")
    assert (pipeline.points("task"), pipeline.events()) == (["publish"], [])


@pytest.mark.parametrize("ts", [None, "00:30"])
def test_an_instance_keeps_the_graph_that_it_was_planned_with(chain, ts):
    chain.advance("00:15")
    chain.depends("newcomer > publish", ts=ts)
    chain.run("extract", "01:00", "02:00")
    chain.restart()
    chain.advance("22:00")
    assert (chain.points("task"), chain.current("blocking_task")) == (["extract", "publish"], "publish")
    assert chain.points("task", of="+1d 00:00") == ["newcomer", "publish"]
    assert chain.explain("05:00").tasks["task"].to_list() == ["extract", "publish"]


def test_an_instance_planned_before_any_edge_was_known_takes_the_first_ones(pipeline):
    pipeline.baseline()
    pipeline.usually("extract", "01:00", "02:00")
    pipeline.usually("publish", "02:00", "03:00")
    pipeline.advance("00:30")
    for upstream, until in (("extract", "00:40"), ("newcomer", "00:50")):
        pipeline.depends(f"{upstream} > publish")
        pipeline.advance(until)
        assert (pipeline.points("task"), pipeline.current("blocking_task")) == (["extract", "publish"], "extract")


def test_of_an_hourly_upstream_the_run_due_last_is_needed(pipeline):
    pipeline.baseline(schedule="30 6 * * *")
    pipeline.depends("hourly > publish")
    for hour in range(24):
        days = [-2, -1] if hour == 6 else [-2, -1, 0]
        pipeline.usually("hourly", f"{hour:02}:00", f"{hour:02}:10", slot=f"{hour:02}:00", days=days)
    pipeline.usually("publish", "06:30", "07:00", slot="06:30", days=[-2, -1])
    pipeline.advance("08:00")
    assert pipeline.points(NEEDED, of="06:30") == [("hourly", "06:00"), ("publish", "06:30")]
    assert pipeline.current("status blocking_task", of="06:30") == ("warning", "hourly")


@pytest.mark.parametrize(
    ("days", "due"), [([-29, -22, -15, -8, -1], -1), ([-99, -68, -37, -9], -9)], ids=["weekly", "monthly"]
)
@pytest.mark.parametrize("ran", [True, False])
def test_a_rare_upstream_is_needed_and_never_stood_in_for(chain, days, due, ran):
    chain.depends("rare > publish")
    chain.usually("rare", "01:00", "01:30", days=days if ran else days[:-1])
    chain.advance("00:30")
    assert chain.points(NEEDED) == [("publish", "00:00"), ("rare", f"{due}d 00:00")]
    assert chain.current("blocking_task") == ("publish" if ran else "rare")


def test_a_configured_cadence_needs_no_history(chain):
    chain.baseline('tasks.rare.schedule = "0 0 * * 5"')
    chain.depends("rare > publish")
    chain.run("rare", "01:00", "01:30", day=-4)
    chain.advance("00:30")
    assert chain.points(NEEDED) == [("publish", "00:00"), ("rare", "-4d 00:00")]


def test_an_offset_reaches_the_upstreams_earlier_period(chain):
    chain.depends("extract > publish", offset="-1d")
    chain.advance("00:30")
    assert chain.points(NEEDED) == [("extract", "-1d 00:00"), ("publish", "00:00")]
    assert chain.current("blocking_task") == "publish"


def test_a_task_that_depends_on_itself_waits_for_its_run_of_the_day_before(pipeline):
    pipeline.baseline()
    pipeline.depends("publish > publish", offset="-1d")
    pipeline.usually("publish", "01:00", "02:00", days=range(-7, -1))
    pipeline.run("publish", "+1d 03:00", day=-1)
    pipeline.advance("03:00")
    assert pipeline.current("estimated_finish") == "05:00"
    assert pipeline.points(NEEDED) == [("publish", "00:00")]


def test_a_task_reached_twice_counts_at_its_latest(chain):
    edges = [("publish", "extract", "-1d"), ("publish", "load", None), ("load", "extract", None)]
    chain.load([dict(zip(("task", "upstream", "offset"), edge, strict=True)) for edge in edges], into="dependencies")
    chain.usually("load", "02:00", "02:00")
    chain.advance("00:30")
    assert chain.points(NEEDED) == [("extract", "00:00"), ("load", "00:00"), ("publish", "00:00")]


def test_a_chain_10000_tasks_deep(pipeline):
    depth = 10_000
    pipeline.baseline('tick = "1h"', tasks=[f"t{depth - 1}"])
    pipeline.depends(" > ".join(f"t{n}" for n in range(depth)))
    clock = [f"{1 + n // 3600:02}:{n // 60 % 60:02}:{n % 60:02}" for n in range(depth + 1)]
    for n in range(depth):
        pipeline.run(f"t{n}", clock[n], clock[n + 1], day=-1)
    pipeline.advance("00:30")
    assert pipeline.current("estimated_finish blocking_task") == ("03:46:40", "t0")
    assert pipeline.points()[0] == ("t0", "05:43:20", "06:13:20")


def test_a_monthly_upstream_that_only_ever_ran_by_hand_is_found(chain):
    chain.baseline('tasks.rare.schedule = "0 0 15 * *"')
    chain.depends("rare > publish")
    chain.run("rare", "01:00", "01:30", day=-23, kind="manual")
    chain.advance("00:30")
    assert chain.current("status blocking_task") == ("safe", "publish")
