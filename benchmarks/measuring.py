"""Time a whole process and read its peak memory."""

import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float


def measure(command: list[str], folder: Path, give_up_s: float = 3600) -> Measured:
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    timer = threading.Timer(give_up_s, process.kill)
    timer.daemon = True
    timer.start()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    timer.cancel()
    if seconds >= give_up_s:
        raise TimeoutError
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return Measured(seconds, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10)))


def tsbaseline(folder: Path, *arguments: str) -> Measured:
    return measure([sys.executable, "-m", "tsbaseline", *arguments], folder)
