"""The Grafana dashboard asks only for what /metrics gives."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.project.conftest import run_on

DASHBOARD = json.loads((Path(__file__).resolve().parents[2] / "deploy" / "grafana" / "tsbaseline.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
VARIABLES = {each["name"]: each["query"] for each in DASHBOARD["templating"]["list"]}
CONFIG = '[baselines.daily]\ntasks = ["load"]\ncommit = "09:00"'


def test_every_metric_and_label_exists(serve):
    served = serve(CONFIG, at="2026-03-09T00:30")
    served.client.post("/api/v1/tables/task_runs", json=[run_on(day) for day in range(1, 9)]).raise_for_status()
    served.at("2026-03-09T00:40")
    families = list(text_string_to_metric_families(served.client.get("/metrics").text))
    samples = [sample for family in families for sample in family.samples]
    # Prometheus adds `instance`. No delivery has failed, so that counter has no sample yet.
    labels = {sample.name: {"instance", *sample.labels} for sample in samples}
    labels |= {
        f"{each.name}_total": {"instance", "channel"} for each in families if each.name.endswith("delivery_failures")
    }
    queries = [f"{target['expr']} {target.get('legendFormat', '')}" for target in TARGETS]
    for query in (*queries, VARIABLES["instance"], VARIABLES["baseline"]):
        used = {"".join(found) for found in re.findall(r'(\w+)=~?"|by \((\w+)\)|{{(\w+)}}|, (\w+)\)$', query)}
        metrics = re.findall(r"tsbaseline_\w+", query)
        assert metrics and all(used <= labels[metric] for metric in metrics), query
        assert set(re.findall(r"\$(\w+)", query)) <= {*VARIABLES, "__rate_interval"}
    statuses = set(re.findall(r'status="(\w+)"', " ".join(queries)))
    assert statuses == {sample.labels["status"] for sample in samples if "status" in sample.labels}


@pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus's promtool is not installed")
def test_every_query_parses(tmp_path):
    queries = [re.sub(r"\$\w+", ".*", target["expr"].replace("$__rate_interval", "5m")) for target in TARGETS]
    rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.json"], check=True)
