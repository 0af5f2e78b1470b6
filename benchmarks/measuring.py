"""Time a whole process and read its peak memory."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float


def measure(command: list[str], folder: Path) -> Measured:
    began = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return Measured(seconds, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10)))


def tsbaseline(folder: Path, *arguments: str) -> Measured:
    return measure([sys.executable, "-m", "tsbaseline", *arguments], folder)
