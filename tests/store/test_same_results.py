import polars as pl

from tsbaseline import Project

TABLES = """task_runs dependencies task_stats task_averages baseline_instances monitoring_points baseline_status
    baseline_current events config_history"""


def test_a_real_history_gives_identical_tables_on_both_stores(tdengine_url, public_data, tmp_path):
    edges = pl.read_csv(public_data / "emma" / "dependencies.csv")
    baseline = {"tasks": sorted(set(edges["task"]) - set(edges["upstream"])), "commit": "01:00", "margin": "10m"}
    found = []
    for url in (f"duckdb:///{tmp_path / 'emma.duckdb'}", tdengine_url):
        project = Project({"store": {"url": url}, "baselines": {"emma": baseline}})
        project.ingest(public_data / "emma" / "dependencies.csv", into="dependencies")
        project.ingest(public_data / "emma" / "runs.csv")
        project.run("2024-08-01T00:40")
        project.run("2024-10-03")
        found.append({table: project.sql(f"FROM {table} ORDER BY ALL").rows() for table in TABLES.split()})
        found[-1]["explain"] = project.explain("emma", "2024-09-10T00:30Z").critical_path.rows()
    assert len(found[0]["baseline_current"]) == 142
    assert found[0] == found[1]
