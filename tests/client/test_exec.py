import os
import pty
import resource
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.client.conftest import EXEC, execute, spooled
from tests.server.conftest import serve_in
from tests.service.conftest import eventually, rows_of
from tsbaseline import Project
from tsbaseline.client.spool import own_folder

RUNS = "SELECT task, status, exit_code FROM task_runs ORDER BY task"


def test_input_output_and_code_pass_through_and_run_picks_the_run_up(home):
    script = "cat; echo err >&2; exit 3"
    done = execute("--task", "a.b/c", "--upstream", "x", "--upstream=y", "--", "sh", "-c", script, input=b"\xff\0")
    assert (done.returncode, done.stdout, done.stderr) == (3, b"\xff\0", b"err\n")
    spool = home / "tsbaseline.toml.spool"
    assert [each.stat().st_mode & 0o777 for each in (spool, *spool.iterdir())] == [0o700, 0o600]
    with Project() as project:
        project.run()
        assert project.sql(RUNS).rows() == [("a.b/c", "failed", 3)]
        assert project.sql("SELECT upstream FROM dependencies ORDER BY 1").rows() == [("x",), ("y",)]
    assert spooled() == []


@pytest.mark.parametrize(
    ("command", "code", "recorded"),
    [
        (["./missing"], 127, 127),
        ([""], 127, 127),
        (["./tsbaseline.toml"], 126, 126),
        (["./no-first-line", "7"], 7, 7),
        (["sh", "-c", "kill -KILL $$"], -9, 137),
        (["sh", "-c", "kill -PIPE $$"], -13, 141),
    ],
)
def test_it_ends_as_the_command_did(home, command, code, recorded):
    (home / "no-first-line").write_text("exit $1")
    (home / "no-first-line").chmod(0o700)
    assert execute("--task", "t", "--", *command).returncode == code
    assert [(ping["status"], ping["exit_code"]) for ping in spooled()] == [("failed", recorded)]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_command(number):
    def unignored():
        signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen([*EXEC, "--task", "t", "sleep", "60"], preexec_fn=unignored) as job:
        assert eventually(spooled)[0]["status"] == "running"
        job.send_signal(number)
        assert job.wait(30) == -number
    assert spooled()[0]["exit_code"] == 128 + number


def test_the_command_has_the_terminal_and_hears_ctrl_c_once():
    program = """if 1:
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [2, 15])
        print("ready", os.isatty(0), os.isatty(1), flush=True)
        signal.sigwait([2])
        os.kill(os.getppid(), 15)
        signal.sigwait([15])
        print("again", 2 in signal.sigpending())"""
    ours, theirs = pty.openpty()
    command = [*EXEC, "--task", "t", "--", sys.executable, "-c", program]
    with subprocess.Popen(command, preexec_fn=lambda: os.login_tty(theirs)) as job, open(ours, "r+b", 0) as terminal:
        os.close(theirs)
        assert terminal.readline() == b"ready True True\r\n"
        terminal.write(b"\x03")
        assert terminal.readline().endswith(b"again False\r\n")
        assert job.wait(30) == 0


@pytest.mark.skipif(not Path("/proc/self/environ").exists(), reason="only Linux keeps the first environment")
def test_the_environment_is_the_callers():
    assert execute("--task", "t", "--", "/usr/bin/env", env={"A": "1"}).stdout == b"A=1\n"


@pytest.mark.parametrize(
    ("words", "environment", "warning"),
    [
        (["--tsak", "t"], {}, b"no task name"),
        (["--task", "t", "--attempt", "x", "--business-time"], {}, b"attempt is 'x'"),
        (["--task", "t", "-c", "/dev/null/x.toml"], {}, b"there is no /dev/null/x.toml"),
        (["--task", "t"], {"TSBASELINE_URL": "nonsense", "TSBASELINE_WAIT": "20"}, b"TSBASELINE_URL is not"),
    ],
)
def test_a_mistake_is_told_and_the_job_runs(words, environment, warning):
    done = execute(*words, "--", "echo", "ran", env=os.environ | environment)
    assert (done.returncode, done.stdout) == (0, b"ran\n")
    assert warning in done.stderr


def test_a_disk_that_takes_nothing_does_not_fail_the_job(home):
    done = execute("--task", "t", "--", "true", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))
    assert (done.returncode, b"cannot spool" in done.stderr) == (0, True)
    assert list((home / "tsbaseline.toml.spool").iterdir()) == []


def test_it_imports_only_the_standard_library():
    command = [sys.executable, "-X", "importtime", "-m", "tsbaseline", "-c", "tsbaseline.toml", "exec", "--task=t"]
    imports = subprocess.run([*command, "--", "true"], capture_output=True, text=True, check=True).stderr
    names = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in imports.partition("| site\n")[2].splitlines()
    }
    assert names - sys.stdlib_module_names - {"org"} == {"tsbaseline"}
    assert len(spooled()) == 1


def test_a_hung_service_is_not_waited_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        monkeypatch.setenv("TSBASELINE_URL", url := f"http://127.0.0.1:{hung.getsockname()[1]}")
        monkeypatch.setenv("TSBASELINE_TOKEN", "secret")
        done = execute("--task", "t", "--", "true")
        assert (done.returncode, done.stderr) == (0, b"")
        assert [ping["status"] for ping in spooled(own_folder(url))] == ["success"]
        # The sender that was left behind is still waiting for its answer, so exec and its pipes did not.
        hung.settimeout(30)
        while True:
            with hung.accept()[0] as connection:
                connection.settimeout(0.1)
                try:
                    while connection.recv(1 << 16):
                        pass
                except TimeoutError:
                    break


def test_a_service_gets_local_runs_and_remote_ones_and_those_it_refused_before(home, monkeypatch):
    with ExitStack() as stack:
        served = serve_in(stack, home, 'server.tokens.cron = { scope = "ingest", token = "secret" }')
        execute("--task", "local", "--", "true")
        monkeypatch.setenv("TSBASELINE_URL", served.url)
        monkeypatch.setenv("TSBASELINE_WAIT", "20")
        refused = execute("--task", "first", "--", "true", env=os.environ | {"TSBASELINE_TOKEN": "wrong"})
        assert (refused.returncode, b"401" in refused.stderr) == (0, True)
        assert execute("--task", "second", "--", "false", env=os.environ | {"TSBASELINE_TOKEN": "secret"}).stderr == b""
        eventually(lambda: not spooled())
        assert spooled(own_folder(served.url)) == []
        expected = [("first", "success", 0), ("local", "success", 0), ("second", "failed", 1)]
        assert rows_of(served.service, RUNS) == expected
