def test_advice_and_the_forecast_over_http(serve):
    served = serve('[baselines.daily]\ntasks = ["load"]\ncommit = "09:00"', at="2026-03-09T06:00")
    days = [f"2026-03-0{day}" for day in range(1, 9)]
    runs = [
        {
            "task": "load",
            "business_time": day,
            "status": "success",
            "started_at": f"{day}T07:00",
            "ended_at": f"{day}T08:00",
        }
        for day in days
    ]
    served.client.post("/api/v1/tables/task_runs", json=runs).raise_for_status()
    served.at("2026-03-09T06:05")

    def get(path):
        return served.client.get(f"/api/v1/{path}").raise_for_status().json()

    [effect] = get("what-if?change=load=+2h")["baselines"]
    assert (effect["moved_s"], effect["status_after"]) == (7200, "breached")
    assert get("suggestions?task=load")[0]["keys"]["commit"] == "08:05"
    assert get("baselines/daily")["miss_probability"] == effect["miss_probability_before"] < 0.1
    assert get("instances")["items"][0]["finish_p90"]
    assert len(get("critical-path?baseline=daily&business_time=2026-03-08")["lateness"]) == 2
    assert 'tsbaseline_baseline_miss_probability{baseline="daily"}' in served.client.get("/metrics").text
