import random
from graphlib import CycleError, TopologicalSorter

import pytest

from tsbaseline.errors import InputError


@pytest.fixture
def edges(load):
    def edges(*lines):
        return load("task,upstream,offset,ts\n" + "".join(line + "\n" for line in lines), into="dependencies")

    return edges


def test_offsets_are_normalised(edges, stored):
    edges("a,a,-1 day", "a,b,0", "a,b,", "a,c,-90m")
    assert stored('upstream, "offset"', "dependencies") == [("a", "-1d"), ("b", None), ("c", "-1h30m")]


@pytest.mark.parametrize("offset", ["1d", "-1", "soon"])
def test_other_offsets_are_bad_rows(edges, offset):
    with pytest.raises(InputError, match=f"row 2, column 'offset': '{offset}'"):
        edges(f"a,b,{offset}")


def test_a_list_replaces_that_of_its_task_and_time(edges, store, stored):
    edges("a,b", "a,c", "d,b", "e,b", "a,x,,2026-03-01")
    result = edges("a,b", "d,b", "e,")
    # TDengine deletes by time alone, and so writes the other undated rows again.
    assert stored("task, upstream, _seq", "dependencies") == [
        ("a", "b", 2),
        ("a", "x", 1),
        ("d", "b", 2 if store.server else 1),
        ("e", None, 2),
    ]
    assert result.notes == ["The new lists dropped 2 stored edges, such as 'a' on 'c'."]
    assert edges("a,b", "d,b", "e,").changed == 0
    assert store.last_seq("dependencies") == 2


def test_a_skipped_row_drops_no_stored_edge(load, edges, stored):
    edges("a,b", "a,c")
    load("task,upstream,offset\na,b,soon\na,d,\n", into="dependencies", skip_bad=True)
    assert stored("upstream", "dependencies") == ["b", "c", "d"]


def test_a_row_may_list_its_upstreams(load, stored):
    rows = [{"task_id": "a", "upstream_task_ids": ["b", "c"]}, {"task_id": "b", "upstream_task_ids": []}]
    load([row | {"dag_id": "d"} for row in rows], into="dependencies")
    assert stored("task, upstream", "dependencies") == [("d.a", "d.b"), ("d.a", "d.c"), ("d.b", None)]


def test_a_cycle_is_refused_with_its_path(edges, stored):
    edges("a,b", "b,c")
    with pytest.raises(InputError, match=r"cycle from 2026-03-01.*: a -> b -> c -> a"):
        edges("c,a,,2026-03-01")
    with pytest.raises(InputError, match="z -> z"):
        edges("z,z")
    assert len(stored("task", "dependencies")) == 2


def test_a_deep_chain_loads_and_its_cycle_is_shown_short(edges):
    assert edges(*(f"t{n},t{n + 1}" for n in range(10_000))).changed == 10_000
    with pytest.raises(InputError, match=r"t0 -> t1 .*\(9,962 more\).* t10000 -> t0"):
        edges("t10000,t0")


def has_cycle(lists):
    for day in range(6):
        graph = {task: upstreams for (since, task), upstreams in sorted(lists.items()) if since <= day}
        try:
            TopologicalSorter(graph).prepare()
        except CycleError:
            return True
    return False


def test_cycles_agree_with_a_check_of_every_day(edges, store):
    dice = random.Random(5)
    outcomes = set()
    for _ in range(50):
        store.remove("dependencies")
        lists = {}
        for _ in range(7):
            task = dice.choice("abcde")
            lists[dice.randrange(6), task] = dice.sample(sorted(set("abcde") - {task}), dice.randrange(3))
        lines = [
            f"{task},{upstream},,{f'2026-03-0{day}' if day else ''}"
            for (day, task), upstreams in lists.items()
            for upstream in upstreams or [""]
        ]
        outcomes.add(has_cycle(lists))
        if has_cycle(lists):
            with pytest.raises(InputError, match="cycle"):
                edges(*lines)
        else:
            assert edges(*lines).changed == len(lines)
    assert outcomes == {True, False}


@pytest.mark.parametrize("line", ["(2 rows)", "a", '"Exported, at last"'])
def test_a_lone_cell_is_no_task_and_empties_no_list(edges, stored, line):
    edges("a,b")
    with pytest.raises(InputError, match=r"row 3.* stands alone"):
        edges("c,b", line)
    assert stored("task, upstream", "dependencies") == [("a", "b")]


def test_a_new_task_without_any_edge_is_pointed_out(edges):
    assert edges("a,b", "b,", "Total,,,").notes == ["No edge leads to or from 1 new task, such as 'Total'."]


def test_one_object_with_a_list_is_a_row(load, edges, stored):
    edges("a,b")
    load(b'{"task": "a", "upstream": []}', name="one.json", into="dependencies")
    assert stored("task, upstream", "dependencies") == [("a", None)]
