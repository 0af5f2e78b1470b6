from datetime import UTC, datetime

import pytest

from tsbaseline import InputError, Project


def test_only_its_own_finish_bars_an_instance_from_being_extended():
    baselines = {name: {"tasks": [name], "commit": "09:00"} for name in ("early", "slow")}
    now = int(datetime(2026, 3, 2, 2, tzinfo=UTC).timestamp() * 1e6)
    run = {"business_time": "2026-03-02", "started_at": "2026-03-02T00:10Z"}
    with Project({"store": {"url": "duckdb:///:memory:"}, "baselines": baselines}, clock=lambda: now) as project:
        project.ingest([run | {"task": "early", "ended_at": "2026-03-02T00:20Z"}, run | {"task": "slow"}])
        project.run()
        assert project.extend("slow", by="5m").commit_at == datetime(2026, 3, 2, 9, 5, tzinfo=UTC)
        with pytest.raises(InputError, match="is over"):
            project.extend("early", by="5m", business_time="2026-03-02")
