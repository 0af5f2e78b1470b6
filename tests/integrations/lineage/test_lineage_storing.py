import random

import pytest

from tests.integrations.lineage.conftest import Heard, Site, flat
from tests.integrations.lineage.senders import Dag, event, ran, time
from tests.integrations.lineage.test_lineage_reader import BRANCHING, children
from tsbaseline.integrations.lineage import memory

COLUMNS = "task business_time run_id shard attempt status kind started_at ended_at max_attempts business_date"


def a_day(chance):
    dag = Dag(
        "shop", **BRANCHING, silent=chance.sample(["check", "join"], chance.randrange(3)), old=chance.random() < 0.5
    )
    events = [
        dag.start("00:10"),
        dag.ran("pick", "00:20", "00:30", "FAIL", retries=1),
        dag.ran("pick", "00:40", "00:50", attempt=2, retries=1),
        dag.task("START", "pick", "00:45", attempt=2, retries=1),
        [dag.ran("quick", "01:00", f"01:1{shard}", shard=shard) for shard in range(2)],
        [] if "join" in dag.silent else dag.ran("join", "02:00", "02:10"),
        dag.ran("out", "03:00", "03:10", writes=["orders"]),
        dag.end("03:11", full="skipped", check="skipped", side="skipped"),
        event("START", "report", "04:00", nominalTime={"nominalStartTime": time("00:00", 9)}, reads=["orders"]),
        event("COMPLETE", "report", "05:00"),
        Dag("mail", ["wait"]).ran("wait", "00:00", "04:00", external_dag_id="shop"),
        children(),
    ]
    dag.clears = 1
    again = [
        dag.start("06:00"),
        dag.ran("out", "06:01", "06:30", attempt=2),
        dag.end("06:31", full="skipped", side="skipped"),
    ]
    # Some are lost.
    return [each for each in flat([events, again[: chance.randrange(4)]]) if chance.random() < 0.9]


def shuffled(events, chance):
    events = events + chance.choices(events, k=8)
    chance.shuffle(events)
    return events


@pytest.mark.parametrize("seed", range(25))
def test_the_reader_gives_the_same_in_any_order(seed):
    chance = random.Random(seed)
    events = a_day(chance)
    one, other = Heard(events), Heard(shuffled(events, chance))
    assert (one.rows, one.edges, one.datasets) == (other.rows, other.edges, other.datasets)


@pytest.mark.parametrize("seed", range(3, 6))
def test_any_order_duplication_split_and_restart_store_the_same(site, tmp_path, seed):
    chance = random.Random(seed)
    events, plain = a_day(chance), Site("duckdb:///:memory:", tmp_path)
    plain.send(events)
    mixed = shuffled(events, chance)
    cuts = sorted(chance.sample(range(len(mixed)), 5))
    for number, (first, end) in enumerate(zip([0, *cuts], [*cuts, None], strict=True)):
        site.send(mixed[first:end], at=chance.choice([None, "09:00"]))
        if number == seed % 3 + 1:
            site.restart()
    assert site.rows("task_runs", COLUMNS) == plain.rows("task_runs", COLUMNS) != []
    assert site.edges() == plain.edges() != set()
    assert site.rows("datasets", "task dataset access") == plain.rows("datasets", "task dataset access")
    written = site.store.marks("")
    assert site.send(events) == (0, 0, [])
    assert site.store.marks("") == written
    plain.store.close()


def test_datasets_link_tools_and_nothing_else_of_an_event_is_kept(site):
    site.send(children())
    assert site.edges() == {"d.spark > model.shop.orders"}
    assert "s3cret" not in str([site.store.frame(f"FROM {site.store.scan(name)}").rows() for name in site.store.tables])


def test_memory_is_bounded_and_keeps_what_is_under_way(site, monkeypatch):
    monkeypatch.setattr(memory, "MOST_RUNS", 10)
    site.send(event("START", "long", "01:00", day=1, nominalTime={"nominalStartTime": time("00:30", 1)}))
    for day in range(2, 6):
        site.send([ran("short", "01:00", "02:00", day=day, run=number) for number in range(30)])
    site.restart()
    assert memory.Memory.take(site.store).entries < 50
    site.send(event("COMPLETE", "long", "09:00", day=1))
    assert site.rows("task_runs", "business_time status", "task = 'long'") == [("-9d 00:30", "success")]
    assert len(site.rows("task_runs", "task")) == 121


def test_runs_from_another_source_are_not_guessed_over_and_a_clash_is_left_out_alone(site):
    dag, run_id = Dag("d", ["a", "b", "c"]), f"scheduled__{time('00:00')}"
    site.run("d.a", "01:00", "01:10", "failed", slot="00:00", run_id=run_id, attempt=1)
    site.run("d.b", "03:00", slot="00:00", run_id=run_id, attempt=1)
    site.load()
    stored = site.send(dag.task("FAIL", "b", "02:00"), dag.end("04:00", b="failed"))
    assert site.rows("task_runs", "task status kind", "task <> 'd'") == [
        ("d.a", "failed", "scheduled"),
        ("d.b", "running", "scheduled"),
        ("d.c", "success", "manual"),
    ]
    assert ["'d.b'" in note and "before the start" in note for note in stored.notes] == [True]


def test_a_later_start_leaves_the_first_that_another_source_stored(site):
    dag = Dag("d", ["wait"])
    site.run("d.wait", "01:00", slot="00:00", run_id=f"scheduled__{time('00:00')}", attempt=1)
    site.load()
    site.send(dag.task("START", "wait", "02:00"))
    site.send(dag.task("COMPLETE", "wait", "03:00"))
    assert site.rows("task_runs", "status started_at ended_at") == [("success", "01:00", "03:00")]
