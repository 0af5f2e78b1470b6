import os
import subprocess
import sys

import pytest

from tsbaseline.client.spool import Spool

EXEC = [sys.executable, "-m", "tsbaseline", "exec"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("TSBASELINE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tsbaseline.toml").touch()
    return tmp_path


def execute(*words, **options):
    return subprocess.run([*EXEC, *words], capture_output=True, timeout=30, **options)


def spooled(folder="tsbaseline.toml.spool"):
    return [ping for batch in Spool(str(folder)).batches() for ping in batch.values()]
