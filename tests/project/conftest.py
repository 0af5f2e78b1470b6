import shutil
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from tsbaseline import Project
from tsbaseline.schedule.instants import to_instant

NOW = to_instant(datetime(2026, 3, 4, 6, tzinfo=UTC))
CONFIG = """
timezone = "Europe/Berlin"

[baselines.daily]
tasks = ["load"]
commit = "09:00"
margin = "30m"

[cutoffs.bank]
task = "load"
time = "10:00"

[reports.day]
every = "1d"
output = "reports"
"""


def run_on(day, status="success"):
    date = f"2026-03-{day:02}"
    times = {"started_at": f"{date} 01:00", "ended_at": f"{date} 02:00"}
    return {"task": "load", "business_time": date, "status": status, **times}


def project_in(folder, **options):
    return Project(folder / "tsbaseline.toml", clock=lambda: NOW, **options)


@contextmanager
def serving(folder, clock=lambda: NOW):
    from tsbaseline.server.listening import listen
    from tsbaseline.service import Service

    with (
        Service(folder / "tsbaseline.toml", clock=clock) as service,
        listen(service, "127.0.0.1", 0) as place,
        service.announced(place.url, place.token),
    ):
        service.settle()
        yield service


@pytest.fixture(scope="session")
def evaluated(tmp_path_factory):
    """Two good days, one missed, and a failure today."""
    folder = tmp_path_factory.mktemp("evaluated")
    (folder / "tsbaseline.toml").write_text(CONFIG)
    project = project_in(folder)
    project.ingest([run_on(1), run_on(2), run_on(4, "failed")])
    project.run()
    return folder


@pytest.fixture
def folder(evaluated, tmp_path):
    return shutil.copytree(evaluated, tmp_path / "project")
