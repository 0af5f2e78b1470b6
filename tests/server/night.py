"""A small pipeline's usual week, and a night on which `extract` overruns and `load` fails once."""

ODD = 'a/b "<img src=x onerror=alert(1)>'
CONFIG = f"""
[server.tokens]
viewer = {{ scope = "read", token = "secret-r" }}
[baselines.'{ODD}']
tasks = ["report"]
commit = "04:00"
margin = "20m"
owner = "finance"
[baselines.wide]
tasks = ["merge"]
commit = "09:00"
[tasks.load]
owner = "warehouse"
"""
PARTS = [f"part{number:03}" for number in range(120)]
USUAL = {"extract": ("01:00", "02:00"), "rates": ("01:00", "01:10"), "load": ("02:00", "02:30")}
USUAL |= {"report": ("02:30", "03:00"), "merge": ("02:30", "02:40")} | dict.fromkeys(PARTS, ("00:10", "00:20"))


def run(task, day, start, end, status="success", attempt=1):
    date = f"2026-03-{day:02}"
    times = {"business_time": date, "started_at": f"{date}T{start}", "ended_at": end and f"{date}T{end}"}
    about = {"owner": "ingestion", "log_url": f"https://logs.example/{task}/{day}/{attempt}"}
    return {"task": task, "status": status, "attempt": attempt} | times | about


def serve_night(serve):
    """It is 04:00 on 9 March: `extract` ended at 03:30, and the second attempt of `load` has run since 03:45."""
    served = serve(CONFIG, at="2026-03-09T00:00")
    edges = [("load", "extract"), ("load", "rates"), ("report", "load"), *(("merge", up) for up in ["load", *PARTS])]
    runs = [run(task, day, *times) for day in range(1, 8) for task, times in USUAL.items()]
    runs += [run(task, 8, *times) for task, times in (USUAL | {"report": ("02:30", "04:10")}).items()]
    runs += [run(task, 9, *USUAL[task]) for task in ["rates", *PARTS]] + [run("extract", 9, "01:00", "03:30")]
    runs += [run("load", 9, "03:30", "03:40", "failed"), run("load", 9, "03:45", None, "running", attempt=2)]
    for table, rows in (("dependencies", [{"task": a, "upstream": b} for a, b in edges]), ("task_runs", runs)):
        served.client.post(f"/api/v1/tables/{table}", json=rows).raise_for_status()
    served.at("2026-03-09T00:01")
    served.at("2026-03-09T04:00")
    return served
