from tsbaseline.integrations.datasets import Use, update_datasets


def test_a_guaranteed_dataset_and_its_priorities_over_http(serve):
    served = serve('[baselines.daily]\ndatasets = ["orders"]\ncommit = "09:00"\npriority = 3', at="2026-03-09T06:00")

    def get(path):
        return served.client.get(f"/api/v1/{path}").raise_for_status().json()

    served.at("2026-03-09T06:01")
    assert get("task-priority") == []
    assert get("critical-path?baseline=daily")["status"] == "unknown"
    uses = [("extract", "raw", "writes"), ("it's", "raw", "reads"), ("it's", "shop.orders", "writes")]
    with served.service.writing() as store:
        update_datasets(store, served.service.settings, [Use(t, "db", name, None, how) for t, name, how in uses], None)
    served.at("2026-03-09T06:02")

    assert [get("baselines/daily")[key] for key in ("tasks", "datasets")] == [["it's"], ["orders"]]
    assert [row["task"] for row in get("task-priority")] == ["extract", "it's"]
    [row] = get("task-priority?task=it's&task=nothing")
    assert (row["priority"], row["baseline"], row["weight"] // 1_000_000) == (3, "daily", 3)
    asked = served.client.post("/api/v1/sql", json={"query": "SELECT max(weight) AS weight FROM task_priority"})
    assert asked.json() == [{"weight": row["weight"]}]
