"""What `tsbaseline exec` adds to a job, and what a large watched folder adds to `run`.

python -m benchmarks.exec [--runs N] [--files N]
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.measuring import tsbaseline
from tsbaseline.server.listening import listen
from tsbaseline.service import Service

EXEC = [str(Path(sys.executable).with_name("tsbaseline")), "exec", "--task", "job", "--"]
JOB = ["sleep", "0.01"]


def milliseconds(command: list[str], folder: Path, environment: dict[str, str]) -> float:
    began = time.perf_counter()
    # Through pipes, as under cron, which waits until they are closed.
    subprocess.run(command, cwd=folder, env=os.environ | environment, check=True, capture_output=True)
    return 1000 * (time.perf_counter() - began)


def overhead(label: str, folder: Path, runs: int, url: str = "", token: str = "none") -> None:
    """The job is so short that none of the work on its start is hidden behind it."""
    environment = {"TSBASELINE_URL": url, "TSBASELINE_TOKEN": token, "TSBASELINE_SPOOL": str(folder / "spool")}
    added = []
    for _ in range(runs):
        added.append(milliseconds([*EXEC, *JOB], folder, environment) - milliseconds(JOB, folder, environment))
        time.sleep(0.2)
    print(f"{label:<28} median {median(added):4.0f} ms, worst {max(added):4.0f} ms")


def jobs(folder: Path, runs: int) -> None:
    (file := folder / "tsbaseline.toml").touch()
    overhead("local store, no service", folder, runs)
    with Service(file) as service, listen(service, "127.0.0.1", 0) as place:
        overhead("local service", folder, runs)
        overhead("service by URL", folder, runs, place.url, place.token)
        with service.reading() as store:
            done = store.value(f"SELECT count(*) FROM {store.scan('task_runs')} WHERE status = 'success'")
        print(f"{done} of those {3 * runs} runs are stored")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        overhead("service down", folder, runs, url)
        silent.listen()
        overhead("service hung", folder, runs, url)


def watched(folder: Path, files: int) -> None:
    (inbox := folder / "in").mkdir()
    (folder / "tsbaseline.toml").write_text('folders.inbox = { path = "in", settle = "0s" }')
    for number in range(files):
        (file := inbox / f"{number}.csv").touch()
        os.utime(file, (0, 0))
    print(f"first run beside {files:,} old files: {tsbaseline(folder, 'run').seconds:.1f} s")
    (inbox / "new.csv").touch()
    print(f"next run, with one new file: {tsbaseline(folder, 'run').seconds:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--files", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        jobs(Path(first), arguments.runs)
        watched(Path(second), arguments.files)
