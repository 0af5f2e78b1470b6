from tsbaseline.tracking.graphs import Graphs


def link(store, *edges):
    store.remove("dependencies")
    rows = ", ".join(f"('{task}', '{upstream}')" for task, upstream in edges)
    store.write("dependencies", f"FROM (VALUES {rows}) edges(task, upstream)")


def edges_of(graph):
    return {
        a + b for a, b in zip(graph.names.gather(graph.edge_task), graph.names.gather(graph.edge_upstream), strict=True)
    }


def test_a_graph_is_shared_only_where_it_would_be_built_the_same(store):
    link(store, "ab", "cd")
    first = Graphs(store, ["a"]).at(0)
    assert Graphs(store, ["c"]).at(0) is first
    with_loner = Graphs(store, ["a", "loner"]).at(0)
    assert (len(with_loner), len(Graphs(store, ["a", "other"]).at(0)), len(Graphs(store, ["a"]).at(0))) == (5, 5, 4)
    link(store, "ad", "cb")
    assert (edges_of(first), edges_of(Graphs(store, ["a"]).at(0))) == ({"ab", "cd"}, {"ad", "cb"})
