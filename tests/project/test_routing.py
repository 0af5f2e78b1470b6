"""Finding the service, losing it, and what only it must mind."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests.project.conftest import CONFIG, NOW, project_in, run_on, serving
from tests.receivers import HttpReceiver, free_port
from tsbaseline import ConfigError, InputError, Project, StoreError, __version__
from tsbaseline.cli.commands import app
from tsbaseline.project import remote
from tsbaseline.project.presence import running_service, service_announced
from tsbaseline.project.wire import message
from tsbaseline.schedule.instants import HOUR

COUNT = "SELECT count(*) FROM task_runs"


@pytest.fixture(scope="module")
def served(evaluated, tmp_path_factory):
    folder = shutil.copytree(evaluated, tmp_path_factory.mktemp("served") / "project")
    with serving(folder):
        yield folder


@contextmanager
def serve_command(folder):
    command = [sys.executable, "-m", "tsbaseline", "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_one_project_follows_a_service_that_starts_while_it_waits_and_is_then_killed(tmp_path):
    (tmp_path / "tsbaseline.toml").touch()
    hold = "import duckdb, sys; db = duckdb.connect('tsbaseline.duckdb'); print(flush=True); sys.stdin.read()"
    project_in(tmp_path).ingest([run_on(1)])
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = stack.enter_context(subprocess.Popen([sys.executable, "-c", hold], cwd=tmp_path, **pipes))
        holder.stdout.readline()
        started = []

        def start_a_service(*_):
            if not started:
                holder.communicate()
                started.append(stack.enter_context(serve_command(tmp_path)))
                assert any("Listening" in line for line in started[0].stderr)

        project = project_in(tmp_path, progress=start_a_service)
        assert project.ingest([run_on(2)]).changed == 1

        pieces = project.export("FROM range(100000000)")
        next(pieces)
        started[0].kill()
        with pytest.raises(StoreError, match="stopped before it had answered"):
            list(pieces)
    assert project.sql(COUNT).item() == 2


def test_a_service_that_no_longer_listens_is_passed_over_and_input_is_kept(folder, monkeypatch):
    project = project_in(folder)
    reading, writing = os.pipe()
    os.write(writing, b"ts,value\n2026-03-01,1\n")
    os.close(writing)
    with open(reading) as pipe, service_announced(project.settings, f"http://127.0.0.1:{free_port()}", "token"):
        monkeypatch.setattr(sys, "stdin", pipe)
        assert project.ingest("-", into="metrics").changed == 1


def test_status_imports_no_heavy_library_and_uses_no_proxy(served):
    code = """import atexit, sys
from tsbaseline.cli import main
atexit.register(lambda: print(sorted({'duckdb', 'polars', 'numpy', 'httpx', 'fastapi'} & set(sys.modules))))
main()"""
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        names = ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
        environment = os.environ | dict.fromkeys(names, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        environment |= {"no_proxy": "", "NO_PROXY": ""}
        command = [sys.executable, "-c", code, "status"]
        shown = subprocess.check_output(command, cwd=served, env=environment, text=True, timeout=50)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert "daily" in shown and shown.endswith("[]\n")


def test_only_the_local_token_may_call_and_only_verbs(served):
    place = running_service(project_in(served).settings)

    def status(verb, token=place["token"], version=__version__, body=b""):
        headers = {"Authorization": f"Bearer {token}", remote.VERSION_HEADER: version}
        url = f"{place['url']}{remote.VERBS_PATH}/{verb}"
        return httpx.post(url, headers=headers, content=body, trust_env=False).status_code

    assert status("status", token=(served / "tsbaseline.token").read_text().strip()) == 403
    assert status("close") == status("status", version="0.0.1") == 409
    assert status("status", body=b"nonsense\n") == status("status") == status("status", body=b"7\n") == 400
    assert status("status", body=b"".join(message([1, 2, 3, 4, 5]))) == 400


def test_a_caller_that_leaves_stops_its_query(served):
    def verb_threads():
        return [thread for thread in threading.enumerate() if thread.name == "verb"]

    pieces = project_in(served).export("SELECT count(*) FROM range(1000000000000000) WHERE hash(range) % 7 = 1")
    assert next(pieces).startswith("count")
    working = verb_threads()
    pieces.close()
    for thread in working:
        thread.join(50)
    assert working and not verb_threads()


def test_a_run_into_the_future_is_refused(served):
    project = project_in(served)
    before = project.sql("FROM baseline_status ORDER BY ALL")
    with pytest.raises(InputError, match="rehearse on a copy"):
        project.run("2026-04-01")
    assert project.sql("FROM baseline_status ORDER BY ALL").equals(before)


def test_the_callers_own_settings_and_folder_count(served, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    project = Project({"timezone": "Asia/Tokyo", "store": {"url": f"duckdb:///{served / 'tsbaseline.duckdb'}"}})
    assert project.sql("SELECT hour(TIMESTAMPTZ '2026-03-01 00:00Z')").item() == 9
    result = project.ingest([{"ts": "2026-03-01T09:00"}, {"ts": "never"}], into="tokyo", skip_bad=True)
    assert result.rejects_file == tmp_path / "tokyo.rejects.csv" and result.rejects_file.exists()
    assert project_in(served).sql("SELECT hour(ts) FROM tokyo").item() == 1
    assert "differ in: timezone, baselines" in project.run().notes[0]


def test_check_and_run_follow_the_file_on_disk(folder):
    with serving(folder) as service:
        analysis = "[analyses.a]\nsource = 'task_runs'\ntrigger = {kind = 'data'}\nsql = 'SELECT nope FROM window_rows'"
        (folder / "tsbaseline.toml").write_text(CONFIG + analysis)
        assert "nope" in project_in(folder).check().problems[0]
        with pytest.raises(ConfigError, match="keeps its earlier configuration"):
            project_in(folder).run()
        (folder / "tsbaseline.toml").write_text(CONFIG + "[baselines.new]\ntasks = ['load']\ncommit = '11:00'")
        assert project_in(folder).run().notes == []
        assert "new" in service.settings.baselines


@pytest.mark.parametrize("with_service", [False, True])
def test_run_tells_of_a_failed_delivery(folder, with_service, monkeypatch, capsys):
    now = [NOW]
    monkeypatch.setattr("tsbaseline.project.verbs._now", lambda: now[0])
    with HttpReceiver(status=500) as hook, ExitStack() as stack:
        config = CONFIG.replace('margin = "30m"', 'margin = "30m"\nnotify = ["hook"]')
        (folder / "tsbaseline.toml").write_text(config + f"[channels.hook]\nwebhook = {json.dumps(hook.url)}")
        assert project_in(folder).run().delivery_failures == []
        if with_service:
            stack.enter_context(serving(folder, lambda: now[0]))
        now[0] += 3 * HOUR
        assert app(["run", "-c", str(folder / "tsbaseline.toml")], standalone_mode=False) == 1
        assert hook.requests
    said = capsys.readouterr().err
    assert "error: Channel hook" in said and "500" in said
