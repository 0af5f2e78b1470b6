"""Target folders in the shape that dbt writes."""

import json
from datetime import datetime, timedelta

SEED, SOURCE, EXPOSURE = "seed.shop.raw", "source.shop.bank.payments", "exposure.shop.board"
ORDERS, PAID, REVENUE, TEST = "model.shop.orders", "model.shop.paid", "model.shop.revenue", "test.shop.unique.1f"
# `paid` is ephemeral.
PARENTS = {SEED: [], SOURCE: [], ORDERS: [SEED], TEST: [ORDERS], PAID: [ORDERS, SOURCE], REVENUE: [PAID]}
PARENTS[EXPOSURE] = [REVENUE]
GOOD = {SEED: "success", ORDERS: "success", TEST: "pass", REVENUE: "success"}
FAILED = GOOD | {TEST: "fail", REVENUE: "skipped"}


def _node(name, parents):
    return {
        "name": name.rpartition(".")[2],
        "database": "db",
        "schema": "main",
        "config": {"materialized": "ephemeral" if name == PAID else "table"},
        "columns": {"amount": {"name": "amount"}} if name == REVENUE else {},
        "depends_on": {"nodes": parents} if parents else {"macros": []},
    }


def write_target(folder, statuses=GOOD, start="2026-03-01T02:00", parents=PARENTS, minutes=10, **args):
    """The nodes run one after another, for `minutes` each."""
    now, results = datetime.fromisoformat(start), []
    for name, status in statuses.items():
        timing = []
        if status != "skipped":
            began, now = now, now + timedelta(minutes=minutes)
            timing = [
                {"name": "compile", "started_at": f"{start}:00Z", "completed_at": f"{start}:00Z"},
                {"name": "execute", "started_at": f"{began.isoformat()}Z", "completed_at": f"{now.isoformat()}Z"},
            ]
        results.append({"unique_id": name, "status": status, "timing": timing})
    metadata = {"invocation_id": f"id {start}", "generated_at": f"{now.isoformat()}Z"}
    manifest = {"metadata": metadata | {"project_name": "shop", "adapter_type": "duckdb"}, "parent_map": None}
    for name, above in parents.items():
        kind = name.partition(".")[0]
        section = f"{kind}s" if kind in ("source", "exposure", "unit_test") else "nodes"
        manifest.setdefault(section, {})[name] = _node(name, above)
    folder.mkdir(exist_ok=True)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (folder / "run_results.json").write_text(
        json.dumps({"metadata": metadata, "args": {"which": "build"} | args, "results": results})
    )
    return folder
