import json
import os
import shutil
import subprocess
import sys

import pytest

from tsbaseline import Project

DEMO_AT = "2026-03-10T10:02Z"


class CommandLine:
    """The real program in its own process, in one folder."""

    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, "-m", "tsbaseline"]
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("TSBASELINE_")}

    def __call__(self, *arguments, code=0, input=None):
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, input=input, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def start(self, *arguments, **streams):
        return subprocess.Popen([*self.command, *arguments], cwd=self.folder, env=self.environment, **streams)

    def json(self, *arguments, code=0):
        return json.loads(self(*arguments, "--format", "json", code=code).stdout)

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")

    def on_terminal(self, *arguments, columns=80):
        pty = pytest.importorskip("pty")
        ours, theirs = pty.openpty()
        self.environment |= {"COLUMNS": str(columns), "TERM": "xterm", "NO_COLOR": "", "PYTHONUTF8": "1"}
        with self.start(*arguments, stdout=theirs, stderr=subprocess.DEVNULL), open(ours, "rb", buffering=0) as screen:
            os.close(theirs)
            shown = b""
            try:
                while chunk := screen.read(65536):
                    shown += chunk
            except OSError:
                pass  # Linux ends a terminal's output with an error.
        return shown.decode().replace("\r\n", "\n")


@pytest.fixture
def cli(tmp_path):
    return CommandLine(tmp_path)


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    return Project.demo(tmp_path_factory.mktemp("demo"), at=DEMO_AT).settings.folder


@pytest.fixture
def demo_cli(cli, demo_folder):
    shutil.copytree(demo_folder, cli.folder, dirs_exist_ok=True)
    return cli
