import random
import socket
import tomllib

import pytest

from tsbaseline.pipelines.design import flow_edits

CONFIG = """
[channels.ops]
webhook = "http://127.0.0.1:1/"

[pipelines.kept]
enabled = false
flow = "nn -> out"
nodes.nn = { type = "jmx", url = "http://127.0.0.1:1/jmx", username = "reader", password = "hunter22" }
nodes.out = { type = "console" }
"""
TEXT = """[pipelines.p]
flow = [
    # Into the step.
    "runs|more  ->  step",
    "step -> out",  # and out
]
schema.few = { ts = "timestamp", task = "text" }
# The first source.
nodes.runs = { type = "table", table = "task_runs", schema = "few" }  # of two
nodes.more = { type = "table", table = "task_runs", schema = "few" }
nodes.out = { type = "console" }

[pipelines.p.nodes.step]  # the step
type = "sql"
sql = "SELECT task FROM input"  # only that
"""


@pytest.fixture(scope="module")
def api(serve_for_module):
    return serve_for_module(CONFIG)


def design(api, toml, *edits, name="p", status=200):
    answer = api.client.post("/api/v1/pipelines/design", json={"name": name, "toml": toml, "edits": edits})
    assert answer.status_code == status, answer.text
    return answer.json()


def faults(found):
    return {(each["node"], each["key"]) for each in found["problems"]}


@pytest.mark.parametrize("seed", range(20))
def test_an_edit_of_a_flow_changes_just_its_own_edges(seed):
    chance, nodes = random.Random(seed), ["a", "a-b", "ab", "c", "d", "e"]
    flow = chance.choice([[], "a|c -> d|e -> ab", "\n  a -> c | d\n  c|d -> e | ab -> a-b\n", ["a -> c -> a -> c"]])
    edges = set(flow_edits.edges_of(flow, nodes))
    for step in range(60):
        one, other = chance.sample(nodes, 2)
        if (draw := chance.random()) < 0.6:
            flow, edges = flow_edits.connected(flow, one, other), edges | {(one, other)}
        elif draw < 0.85:
            flow, edges = flow_edits.disconnected(flow, one, other), edges - {(one, other)}
        elif draw < 0.92:
            flow, edges = flow_edits.without(flow, one), {edge for edge in edges if one not in edge}
        else:
            nodes[nodes.index(one)] = new = f"n{step}"
            flow = flow_edits.renamed(flow, one, new)
            edges = {tuple(new if end == one else end for end in edge) for edge in edges}
        assert set(flow_edits.edges_of(flow, nodes)) == edges


def test_edits_keep_comments_and_spelling(api):
    found = design(api, TEXT)
    assert (found["toml"], found["problems"]) == (TEXT, [])
    assert [each["output"] for each in found["nodes"] if each["name"] == "step"] == [{"task": "text"}]
    renames = [{"do": "rename", "node": "runs", "to": "first"}, {"do": "rename_schema", "schema": "few", "to": "two"}]
    expected = TEXT.replace('"runs|', '"first|').replace("nodes.runs", "nodes.first").replace("few", "two")
    assert design(api, TEXT, *renames)["toml"] == expected
    renamed = design(api, TEXT, {"do": "rename", "node": "step", "to": "pick"})["toml"]
    assert "[pipelines.p.nodes.pick]  # the step\n" in renamed
    assert [line.partition("#")[2] for line in renamed.split("\n")] == [
        line.partition("#")[2] for line in TEXT.split("\n")
    ]
    added = design(api, TEXT, {"do": "add", "type": "console"}, {"do": "connect", "node": "step", "to": "console"})
    assert (added["values"]["flow"], added["problems"]) == (["runs|more  ->  step", "step -> out | console"], [])
    assert '"step -> out | console",  # and out\n' in added["toml"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("SELECT task", "SELECT tsk", {("step", "sql")}),
        ("SELECT task FROM input", "FROM read_text('tsbaseline.toml')", {("step", "sql")}),
        ('type = "sql"', 'type = "sqll"', {("step", "type")}),
        ('type = "sql"', "", {("step", "type")}),
        ('{ type = "console" }', "3", {("out", None)}),
        (
            '{ type = "console" }',
            '{ type = "alert", when = "true", notify = "opss" }',
            {("out", "notify"), ("out", "time")},
        ),
        ('{ type = "console" }', '{ type = "aggregate" }', {("out", "trigger")}),
        ("step -> out", "step -> out -> step", {("step", None), ("out", None)}),
        ("step -> out", "step -> ou", {(None, "flow"), ("step", None), ("out", None)}),
        ('task = "text"', 'task = "txt"', {(None, "schema.few.task"), ("runs", "schema"), ("more", "schema")}),
        ("flow = [", "paralelism = 2\nflow = [", {(None, "paralelism")}),
        (
            'nodes.more = { type = "table", table = "task_runs"',
            'nodes.more = { type = "file", path = "x"',
            {("more", "path")},
        ),
    ],
)
def test_a_faulty_design_is_drawn_with_each_fault_on_its_node(api, old, new, expected):
    found = design(api, TEXT.replace(old, new))
    assert ({each["name"] for each in found["nodes"]}, faults(found)) == ({"runs", "more", "step", "out"}, expected)
    assert ["runs", "step"] in found["edges"]


@pytest.mark.parametrize(
    "toml",
    [
        "",
        "flow = 3",
        "nodes = 3",
        "nodes.a = {}\nflow = [1]\nschema = []",
        'nodes."a b".type = "sql"',
        "nodes.a.type = 'sql'\nnodes.A.type = 'sql'",
    ],
)
def test_any_toml_has_a_design(api, toml):
    assert design(api, toml)["problems"]


def test_what_cannot_be_done_is_refused(api):
    assert "not valid TOML" in design(api, "flow = [", status=400)["error"]
    assert "already" in design(api, TEXT, {"do": "rename", "node": "runs", "to": "MORE"}, status=400)["error"]
    assert "a letter" in design(api, TEXT, {"do": "rename", "node": "runs", "to": "a -> b"}, status=400)["error"]
    assert "did you mean 'runs'" in design(api, TEXT, {"do": "remove", "node": "run"}, status=400)["error"]
    assert api.file.read_text() == CONFIG


def test_checking_connects_to_nothing(api):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        place = f"127.0.0.1:{listener.getsockname()[1]}"
        toml = f"""flow = "nn | bus -> out"
        schema.rows = {{ ts = "timestamp" }}
        nodes.nn = {{ type = "jmx", url = "http://{place}" }}
        nodes.bus = {{ type = "kafka_source", servers = "{place}", topic = "a", schema = "rows" }}
        nodes.out = {{ type = "kafka_sink", servers = "{place}", topic = "b" }}"""
        assert design(api, toml)["problems"] == []
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_stored_secret_stays_masked_and_does_not_follow_a_new_name(api):
    saved = api.client.get("/api/v1/pipelines/design?pipeline=kept")
    assert (saved.json()["edges"], saved.json()["problems"]) == ([["nn", "out"]], [])
    toml = api.client.get("/api/v1/config/pipelines/kept").json()["toml"]
    found = design(api, toml, {"do": "rename", "node": "nn", "to": "other"}, name="kept")
    assert ("other", "password") in faults(found)
    assert tomllib.loads(found["toml"])["pipelines"]["kept"]["flow"] == "other -> out"
    assert "hunter22" not in saved.text + str(found)
