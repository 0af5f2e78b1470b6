"""Run `tsbaseline serve` in a folder."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tsbaseline.config.loading import load_settings
from tsbaseline.project.presence import running_service


@contextmanager
def served(folder: Path) -> Iterator[dict]:
    """Gives its url, token and pid."""
    settings = load_settings(folder / "tsbaseline.toml")
    with subprocess.Popen([sys.executable, "-m", "tsbaseline", "serve", "--port", "0"], cwd=folder) as process:
        try:
            while not (service := running_service(settings)):
                if process.poll() is not None:
                    raise SystemExit("the service did not start")
                time.sleep(0.1)
            yield service
        finally:
            process.terminate()
