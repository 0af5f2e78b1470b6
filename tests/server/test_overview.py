"""The overview, a cut-off and a task, on a small pipeline whose every figure can be worked out."""

from urllib.parse import quote

import pytest

from tests.server.morning import CONFIG, ODD, START, tell_the_story


@pytest.fixture(scope="module")
def served(serve_for_module):
    return tell_the_story(serve_for_module(CONFIG, at=START))


def get(served, path, **query):
    answer = served.client.get(f"/api/v1/{path}", params=query)
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_both_types_stand_in_one_list_worst_first_with_their_outcomes(served):
    found = get(served, "overview")
    assert [(row["name"], row["status"]) for row in found["items"]] == [
        ("bank", "missed"),
        ("revenue", "warning"),
        (ODD, "safe"),
        ("draft", "off"),
    ]
    assert found["counts"] == {"breached": 1, "warning": 1, "unknown": 0, "safe": 1, "off": 1}
    bank, revenue, odd, _ = found["items"]
    assert (bank["slack_s"], bank["arrived"], bank["next_due"]) == (-3600, 0, "2026-03-06T01:30:00Z")
    assert (revenue["blocking_task"], revenue["failed_tasks"], odd["failed_tasks"]) == ("load", [], [ODD])
    assert [each["status"] for each in revenue["outcomes"]] == ["safe"] * 28 + ["breached", "safe"]
    assert revenue["outcomes"][-1]["business_time"] == "2026-03-04T00:00:00Z"
    assert [each["status"] for each in bank["outcomes"]] == ["met"] * 29 + ["missed"]


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({"search": "VEN re"}, ["revenue"]),
        ({"search": "%"}, [ODD]),
        ({"owner": "finance"}, ["bank", "revenue"]),
        ({"priority": 5}, ["revenue"]),
        ({"type": "cutoff"}, ["bank"]),
        ({"type": "intraday"}, ["draft"]),
        ({"status": "breached"}, ["bank"]),
        ({"enabled": False}, ["draft"]),
        ({"owner": "finance", "type": "baseline", "status": "safe"}, []),
    ],
)
def test_filters(served, query, names):
    found = get(served, "overview", **query)
    assert ([row["name"] for row in found["items"]], found["matching"], found["configured"]) == (names, len(names), 4)


def test_a_limit_keeps_the_counts_and_an_earlier_time_knows_less(served):
    found = get(served, "overview", limit=1)
    assert (len(found["items"]), found["matching"], sum(found["counts"].values())) == (1, 4, 4)
    (revenue,) = get(served, "overview", search="revenue", at="2026-03-03T12:00")["items"]
    assert revenue["status"] == revenue["outcomes"][-1]["status"] == "breached"
    assert get(served, "overview", search="img", at="2026-03-05T00:05")["items"][0]["failed_tasks"] == []


def test_a_cutoff_has_its_rule_and_history(served):
    found = get(served, "cutoffs/bank", limit=2)
    assert (found["present"]["status"], found["rule"]["time"], found["rule"]["warning"]) == ("missed", "01:30", "10m")
    assert [each["finished_at"] for each in found["outcomes"]] == ["2026-03-04T01:00:00Z", None]
    assert served.client.get("/api/v1/cutoffs/bunk").status_code == 404


def test_a_task_is_held_against_the_average_before_it(served):
    found = get(served, "tasks/load", days=3)
    assert [(run["runtime_s"], run["slow"]) for run in found["runs"]] == [(9000, True), (3600, False), (14400, True)]
    assert found["runs"][-1]["average_s"] == 3600
    assert found["average_s"] == pytest.approx((6 * 3600 + 14400) / 7)
    assert (found["upstreams"]["total"], found["downstreams"]["items"][0]["task"]) == (0, "publish")
    (revenue,) = found["baselines"]
    assert (revenue["risk"], revenue["start_by"][11:16], revenue["finish_by"][11:16]) == ("blocking", "01:00", "02:00")
    assert get(served, f"tasks/{quote(ODD, safe='')}")["baselines"][0]["risk"] == "failed"
    assert get(served, "tasks/bank_file")["cutoffs"] == ["bank"]
    assert served.client.get("/api/v1/tasks/nobody").status_code == 404


def test_shards_are_one_attempt_with_the_worst_state(served):
    (run,) = get(served, "tasks/sharded")["runs"]
    assert (run["status"], run["runtime_s"]) == ("failed", 1200)
