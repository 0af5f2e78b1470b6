import random

import polars as pl
import pytest

from tsbaseline.config.settings import Settings
from tsbaseline.ingest.dependencies import replace_lists
from tsbaseline.integrations.datasets import MOST_ON_BOTH_SIDES, Use, update_datasets
from tsbaseline.integrations.edges import update_edges
from tsbaseline.schedule.instants import DAY, HOUR
from tsbaseline.store import open_store
from tsbaseline.tracking.graphs import Graphs

SETTINGS = Settings()
T = 20_000 * DAY


def edges(store, at=T + 100 * DAY):
    """As "upstream>task". Building the graph fails on a cycle."""
    graph = Graphs(store, ()).at(at)
    return {
        f"{graph.names[int(u)]}>{graph.names[int(t)]}"
        for t, u in zip(graph.edge_task, graph.edge_upstream, strict=True)
    }


def load(store, task, upstreams, offset=None):
    schema = {"task": pl.String, "upstream": pl.List(pl.String), "offset": pl.String, "ts": pl.Datetime("us", "UTC")}
    rows = pl.DataFrame([(task, upstreams, offset, None)], schema, orient="row")
    replace_lists(store, rows.with_columns(sender=0), "sender", [print])


def say(store, source, at, **lists):
    return update_edges(store, SETTINGS, source, lists, at)


def use(store, at, task, reads="", writes="", **options):
    uses = [Use(task, "db", name, None, "reads") for name in reads]
    return update_datasets(
        store, SETTINGS, uses + [(task, "db", name, None, "writes", None) for name in writes], at, **options
    )


def test_sources_add_up_and_only_changes_are_dated(store):
    assert say(store, "one", T, c="a") == 1
    assert say(store, "two", T + DAY, c="ab") == 1
    assert say(store, "two", T + 2 * DAY, c="") == 1
    assert say(store, "two", T + HOUR, c="z") == 0
    assert edges(store, 0) == {"a>c", "b>c"}
    assert edges(store) == {"a>c"}


def test_loaded_edges_stay_whenever_they_were_loaded(store):
    load(store, "c", ["u"])
    say(store, "one", T, c="au")
    store.memo.clear()
    say(store, "one", T + DAY, c="b")
    assert edges(store) == {"u>c", "b>c"}
    load(store, "c", ["v"])
    say(store, "one", T + 2 * DAY, c="b")
    assert edges(store) == {"v>c", "b>c"}


def test_a_cycle_is_left_out_with_a_note_until_it_is_none(store):
    notes = []
    use(store, T, "a", reads="y")
    use(store, T, "b", writes="y")
    update_edges(store, SETTINGS, "one", {"b": ["a"]}, T, notes.append)
    assert edges(store) == {"a>b"}
    assert len(notes) == 1 and "'a' on 'b'" in notes[0]
    store.memo.clear()
    say(store, "one", T + DAY, b="")
    assert (edges(store, T), edges(store)) == ({"a>b"}, {"b>a"})


def test_a_loaded_offset_says_which_run_a_learnt_edge_means(store):
    load(store, "a", ["b"], "-1d")
    say(store, "one", T, a="b", b="a")
    assert store.db.sql(f'SELECT task, "offset" FROM {store.scan("dependencies")} ORDER BY 1').fetchall() == [
        ("a", "-1d"),
        ("b", None),
    ]


def test_nothing_new_costs_no_statement(store, monkeypatch):
    for day in range(2):
        say(store, "one", T + day * DAY, b="a", a="b")
        use(store, T + day * DAY, "c", reads="x", writes="y")
        monkeypatch.setattr(store, "db", None)
        monkeypatch.setattr(store, "atomic", None)
    monkeypatch.undo()
    assert edges(store) == {"a>b"}


def test_a_rollback_is_forgotten(store):
    if store.server:
        pytest.skip("no transactions")
    with pytest.raises(KeyError), store.atomic():
        say(store, "one", T, b="a")
        raise KeyError
    assert say(store, "one", T, b="a") == 1


def test_readers_wait_for_all_writers_and_merges_not_for_each_other(store):
    use(store, T, "r", reads="x")
    use(store, T, "m", reads="x", writes="x")
    use(store, T, "n", writes="x")
    use(store, T, "n", reads="x")
    use(store, T + HOUR, "w", writes="x")
    assert edges(store, 0) == {"w>m", "w>n", "w>r", "m>r", "n>r"}


def test_a_dataset_that_is_no_longer_used_is_dropped_after_some_days(store):
    use(store, T, "w", writes="x")
    use(store, T, "r", reads="xy")
    for day in range(1, 5):
        assert edges(store) == {"w>r"}
        store.memo.clear()
        use(store, T + day * DAY, "r", reads="y")
    assert (edges(store, T), edges(store)) == ({"w>r"}, set())
    use(store, T + 5 * DAY, "r", reads="x")
    assert use(store, T + 5 * DAY, "w", whole=["w"]) == 1


def test_a_hub_gives_no_edges(store):
    many, notes = range(MOST_ON_BOTH_SIDES + 1), []
    uses = [Use(f"{access}{n}", "db", "log", None, access) for access in ("writes", "reads") for n in many]
    assert update_datasets(store, SETTINGS, uses[:-1], T) == len(many) * MOST_ON_BOTH_SIDES
    update_datasets(store, SETTINGS, uses[-1:], T, note=notes.append)
    assert edges(store) == set()
    assert "'log'" in notes[0]


@pytest.mark.parametrize("seed", range(2))
def test_any_order_gives_the_same_graph_and_never_a_cycle(seed, tmp_path):
    rng, tasks, found = random.Random(seed), "abcdef", []
    news = [(say, (rng.choice("12"), T + n * HOUR), {rng.choice(tasks): rng.sample(tasks, 2)}) for n in range(9)]
    news += [(use, (T, task), {"reads": rng.choice("xyz"), "writes": rng.choice("xyz")}) for task in tasks[:4]]
    for _ in range(2):
        store = open_store("duckdb:///:memory:", folder=tmp_path)
        for tell, arguments, keywords in rng.sample(news, len(news)):
            tell(store, *arguments, **keywords)
            if rng.random() < 0.3:
                store.memo.clear()
        found.append([edges(store, T + n * HOUR) for n in range(-1, 9)][-1])
        store.close()
    assert found[0] == found[1] != set()


def test_of_a_long_feedback_loop_only_the_edge_back_is_left_out(store):
    lists = {f"t{n}": [f"t{n - 1}", f"t{n - 2}"] for n in range(2, 3000)} | {"t1": ["t0"], "t0": ["t2999"]}
    update_edges(store, SETTINGS, "one", lists, T)
    assert len(edges(store)) == sum(map(len, lists.values())) - 1
