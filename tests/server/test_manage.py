"""Changing the configuration file over HTTP."""

from urllib.parse import quote

import pytest

CONFIG = """\
[server.tokens]
ada = { scope = "admin", token = "secret-a" }
# old = { token = "hunter1" }
[baselines.sales]   # agreed with finance
tasks = ["load"]
commit = 09:00:00   # sharp

[baselines.stock]
tasks = ["count"]
within = "2h"

[analyses.kept]
source = "task_runs"
trigger = { kind = "periodic", every = "1d" }
sql_file = "kept.sql"
enabled = false

[pipelines.p]
enabled = false
flow = "j | k | f -> c"
nodes.j = { type = "jmx", url = "http://127.0.0.1:1", token = "hunter2" }
# nodes.j.other = "hunter3"
nodes.k = { type = "kafka_source", servers = "127.0.0.1:1", options = { sasl.password = "${PASSWORD}" } }
nodes.e = { type = "jmx", url = "http://127.0.0.1:1" }
nodes.f = { type = "file", path = "logs/*.log" }
nodes.c = { type = "console" }
"""
ANALYSIS = {"source": "task_runs", "trigger": {"kind": "periodic", "every": "1d"}}


@pytest.fixture(scope="module")
def module_service(serve_for_module):
    return serve_for_module(CONFIG)


class Api:
    def __init__(self, served):
        self.served, self.file = served, served.file

    def __call__(self, method, path="", **body):
        url, headers = f"/api/v1/config{path}", {"Authorization": "Bearer secret-a"}
        return self.served.client.request(method, url, json=body or None, headers=headers)

    def change(self, method, path, **body):
        version = self("GET").json()["version"]
        return (
            self(method, f"{path}?version={version}")
            if method == "DELETE"
            else self(method, path, version=version, **body)
        )

    def history(self, name):
        return self("GET", f"/history?name={quote(name)}").json()["items"]


@pytest.fixture
def api(module_service):
    module_service.reconfigure(CONFIG)
    return Api(module_service)


def test_a_definition_is_created_changed_and_deleted_under_its_authors_name(api):
    name = 'a/b."c" <img>'
    path = f"/baselines/{quote(name, safe='')}"
    assert api.change("PUT", path, toml="tasks = 'x' # why\nwithin = '1h'").status_code == 200
    assert api.served.service.settings.baselines[name].tasks == ("x",)
    saved = api.change("PUT", path, values={"tasks": "y", "within": "1h", "owner": None}).json()
    assert saved["toml"].endswith("tasks = \"y\" # why\nwithin = '1h'\n")
    assert api.change("DELETE", path).status_code == 200
    assert (api.file.read_text(), name in api.served.service.settings.baselines) == (CONFIG, False)
    rows = api.history(name)
    assert [(row["change"], row["who"]) for row in rows] == [("removed", "ada"), ("changed", "ada"), ("created", "ada")]
    assert rows[1]["changes"] == [{"key": "tasks", "before": "x", "after": "y"}]


def test_an_edit_over_a_newer_file_is_refused_and_the_hand_edit_is_not_the_callers(api):
    stored = api("GET", "/baselines/sales").json()
    by_hand = CONFIG.replace('"load"', '"reload"')
    api.file.write_text(by_hand)
    assert api("PUT", "/baselines/sales", values=stored["values"], version=stored["version"]).status_code == 409
    api.change("PUT", "/baselines/sales", values=stored["values"] | {"tasks": ["reload"], "priority": 2})
    assert api.file.read_text() == by_hand.replace("# sharp\n", "# sharp\npriority = 2\n")
    assert [(row["via"], row["changes"][0]["key"]) for row in api.history("sales")[:2]] == [
        ("api", "priority"),
        ("file", "tasks"),
    ]


def test_a_batch_is_all_or_nothing_and_the_environment_has_the_last_word(api, monkeypatch):
    both = ["sales", "stock"]
    assert api.change("PATCH", "/baselines", names=[*both, "nope"], enabled=False).status_code == 400
    monkeypatch.setenv("TSBASELINE_BASELINES__STOCK__OWNER", "ops")
    assert api("GET").json()["overridden"]["baselines"] == {"stock": {"owner": "TSBASELINE_BASELINES__STOCK__OWNER"}}
    for refused in (
        api.change("PATCH", "/baselines", names=both, owner="me"),
        api.change("DELETE", "/baselines/stock"),
    ):
        assert "TSBASELINE_BASELINES__STOCK__OWNER" in refused.json()["error"]
    assert api.file.read_text() == CONFIG
    api.change("PATCH", "/baselines", names=both, enabled=False)
    assert [each.enabled for each in api.served.service.settings.baselines.values()] == [False, False]


def test_a_check_converts_places_problems_and_lists_deadlines(api):
    text = "[baselines.old] # mine\ntasks = ['load']\n"
    good = api("POST", "/baselines/check", name="new", toml=text, values={"tasks": ["load"], "commit": "08:00"}).json()
    assert good["toml"] == "[baselines.new] # mine\ntasks = ['load']\ncommit = \"08:00\"\n"
    assert (good["deadlines"][0]["due_at"], good["notes"]) == (
        "2026-03-02T08:00:00Z",
        ["tasks: no run of 'load' is stored yet"],
    )
    bad = api("POST", "/cutoffs/check", name="a.b", values={"task": "x", "time": "soon"}).json()
    assert [each["path"] for each in bad["problems"]] == [["time"]]
    assert api.file.read_text() == CONFIG


@pytest.mark.parametrize(
    ("path", "body", "said"),
    [
        ("analyses/new", {"values": ANALYSIS | {"sql": "SELECT nope FROM window_rows"}}, "nope"),
        ("analyses/new", {"values": ANALYSIS | {"sql_file": "tsbaseline.toml"}}, "only in the configuration file"),
        ("analyses/kept", {"values": ANALYSIS | {"sql_file": "other.sql"}}, "only in the configuration file"),
        ("baselines/new", {"toml": "[baselines.new]\ntasks = 'x'\nwithin = '1h'\n[server]\nport = 1"}, "lies outside"),
        ("baselines/new", {"toml": "tasks = "}, "not valid TOML"),
        ("baselines/new", {"toml": "a = " + "[" * 40 + "]" * 40}, "nested deeper"),
        ("baselines/new", {"toml": ".".join("a" * 2000) + " = 1"}, "nested deeper"),
        ("baselines/a%00", {"values": {"tasks": "x", "within": "1h"}}, "give it a name"),
        ("baselines/new", {}, "give toml or values"),
    ],
)
def test_a_wrong_edit_changes_nothing(api, path, body, said):
    answer = api.change("PUT", f"/{path}", **body)
    assert (answer.status_code, api.file.read_text()) == (400, CONFIG)
    assert said in answer.json()["error"]


@pytest.mark.parametrize(
    ("node", "keys", "key"),
    [
        ("f", {"path": "*.toml"}, "path"),
        ("f", {"rotated": ["*.token"]}, "rotated"),
        ("j", {"url": "http://127.0.0.1:2"}, "url"),
        ("e", {"url": "http://127.0.0.1:2"}, "url"),
        ("j", {"token": "${OTHER}"}, "token"),
        ("j", {"ca_file": "a.pem"}, "ca_file"),
        ("k", {"servers": "127.0.0.1:2"}, "servers"),
        ("n", {"type": "kafka_sink", "servers": "${OTHER}"}, "servers"),
        ("n", {"type": "kafka_sink", "options": {"plugin": {"library.paths": "x"}}}, "options.plugin.library.paths"),
        ("n", {"type": "jmx", "token": "********"}, "token"),
        ("n", {"type": "file", "path": ["logs/*.log"]}, None),
        ("j", {"url": "http://127.0.0.1:2", "token": "typed-anew"}, None),
        ("j", {"every": "1m"}, None),
    ],
)
def test_a_pipeline_cannot_reach_the_hosts_files_or_redirect_its_secrets(api, monkeypatch, node, keys, key):
    monkeypatch.setenv("TSBASELINE_PIPELINES__P__NODES__E__TOKEN", "hunter4")
    values = api("GET", "/pipelines/p").json()["values"]
    values["nodes"][node] = values["nodes"].get(node, {}) | keys
    problems = api("POST", "/pipelines/check", name="p", values=values).json()["problems"]
    assert [each["key"] for each in problems] == ([f"nodes.{node}.{key}"] if key else [])


def test_secrets_stay_in_the_file_and_out_of_answers_and_history(api):
    toml = api("GET", "/pipelines/p").json()["toml"]
    answers = [api.change("PUT", "/pipelines/p", toml=toml.replace("j | k", "k | j"))]
    assert api.file.read_text() == CONFIG.replace("j | k", "k | j")
    answers += [api.change("PUT", "/pipelines/p", toml=toml.replace("********", "hunter5"))]
    assert api.history("p")[0]["changes"][-1] == {"key": "nodes.j.token", "before": "********", "after": "********"}
    answers += [api("GET", path) for path in ("", "/history", "/baselines/sales")]
    stored = api.served.service.project.sql("FROM config_edits").write_json()
    assert "hunter" not in stored + "".join(answer.text for answer in answers)


def test_a_read_only_or_broken_file_says_why(api):
    api.file.chmod(0o444)
    assert api("GET").json()["why_not"] == "tsbaseline.toml is read-only for the service"
    assert api.change("DELETE", "/baselines/sales").status_code == 400
    api.file.chmod(0o644)
    api.file.write_text("[broken")
    found = api("GET").json()
    assert (found["writable"], list(found["sections"]["baselines"])) == (False, ["sales", "stock"])


def test_the_last_definition_can_be_deleted(serve):
    api = Api(
        serve('[server.tokens]\nada = { scope = "admin", token = "secret-a" }\n[cutoffs.a]\ntask = "x"\ntime = "09:00"')
    )
    assert api.change("DELETE", "/cutoffs/a").status_code == 200
    assert (api.served.service.settings.cutoffs, api.served.service.reload()) == ({}, None)
    assert [row["via"] for row in api.history("a")] == ["api", "start"]
