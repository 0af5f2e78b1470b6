"""A generated project on one store, and the four ways into it."""

import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from benchmarks.measuring import tsbaseline
from benchmarks.page import seconds_until
from benchmarks.whole.shapes import NOW
from tsbaseline import Project
from tsbaseline.server.listening import listen
from tsbaseline.service import Service


class Site:
    """`now` is the project's time, which features move on. A service starts at the first request."""

    def __init__(self, folder: Path, store_url: str, browser: Callable[[], Any], stack: ExitStack) -> None:
        self.folder, self.now = folder, NOW
        self.browser, self._stack, self._config = browser, stack, folder / "tsbaseline.toml"
        self._base = f'{self._config.read_text()}\n[store]\nurl = "{store_url}"\n'
        self.configure("")

    def configure(self, more: str) -> None:
        self._config.write_text(self._base + more)
        self.project = Project(self._config)

    def next_tick(self) -> None:
        self.now += timedelta(microseconds=self.project.settings.tick.about)

    def cli(self, line: str) -> None:
        tsbaseline(self.folder, *shlex.split(line.format(now=self.now.isoformat())))

    def run(self) -> None:
        if failures := self.project.run(self.now).failures:
            raise RuntimeError(failures)

    @cached_property
    def served(self) -> tuple[Service, Any, httpx.Client]:
        service = self._stack.enter_context(Service(self._config, clock=lambda: int(self.now.timestamp() * 1e6)))
        place = self._stack.enter_context(listen(service, "127.0.0.1", 0))
        headers = {"Authorization": f"Bearer {place.token}"}
        client = httpx.Client(base_url=f"{place.url}/api/v1", headers=headers, timeout=120, trust_env=False)
        service.settle()
        return service, place, self._stack.enter_context(client)

    def get(self, path: str) -> None:
        self.served[2].get(path).raise_for_status()

    def post(self, path: str, **body: Any) -> None:
        self.served[2].post(path, **body).raise_for_status()

    def settle(self) -> None:
        self.served[0].settle()

    def view(self, path: str, selector: str) -> None:
        place = self.served[1]
        seconds_until(self.browser(), f"{place.url}/#/{path}?token={place.token}", selector)


@contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=shutil.which("chromium")) as found:
        yield found
