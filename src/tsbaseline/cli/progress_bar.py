"""A progress bar on standard error, shown on a terminal once work has lasted a moment."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tsbaseline.cli.terminal import harmless
from tsbaseline.progress import Progress, no_progress

if TYPE_CHECKING:
    import rich.progress

_QUIET_S = 0.4


class _Bar:
    def __init__(self) -> None:
        self._show_from = time.monotonic() + _QUIET_S
        self._shown: rich.progress.Progress | None = None

    def update(self, label: str, done: float, total: float) -> None:
        if done >= total:
            self.hide()
        elif time.monotonic() >= self._show_from:
            self._shown = self._shown or _started()
            self._shown.update(self._shown.task_ids[0], description=harmless(label), completed=done, total=total)

    def hide(self) -> None:
        if self._shown:
            self._shown.stop()
            self._shown = None


def _started() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("")
    bar.start()
    return bar


@contextmanager
def progress_bar() -> Iterator[Progress]:
    bar = _Bar()
    try:
        yield bar.update if sys.stderr.isatty() else no_progress
    finally:
        bar.hide()
