from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import pytest

from tsbaseline.schedule.instants import parse_instant


class Clock:
    def __init__(self, time):
        self.set(time)

    def set(self, time):
        self.now = parse_instant(time, ZoneInfo("UTC"))

    def __call__(self):
        return self.now


@dataclass
class Served:
    """A listening service. `client` has an admin's token."""

    service: object
    clock: Clock
    client: httpx.Client
    url: str
    token: str
    file: Path

    def at(self, time):
        self.clock.set(time)
        self.service.settle()

    def reconfigure(self, config):
        self.file.write_text(config)
        self.service.reload()


def serve_in(stack, folder, config="", at="2026-03-02T06:00"):
    from tsbaseline.server.listening import listen
    from tsbaseline.service import Service

    file, clock = folder / "tsbaseline.toml", Clock(at)
    file.write_text(config)
    service = stack.enter_context(Service(file, clock=clock))
    place = stack.enter_context(listen(service, "127.0.0.1", 0))
    headers = {"Authorization": f"Bearer {place.token}"}
    client = httpx.Client(base_url=place.url, headers=headers, timeout=60, trust_env=False)
    return Served(service, clock, stack.enter_context(client), place.url, place.token, file)


@pytest.fixture
def serve(tmp_path):
    """`serve(config, at=time)` starts a service on that TOML text."""
    with ExitStack() as stack:
        yield lambda *args, **options: serve_in(stack, tmp_path, *args, **options)


@pytest.fixture
def served(serve):
    return serve()


@pytest.fixture(scope="module")
def serve_for_module(tmp_path_factory):
    with ExitStack() as stack:
        yield lambda *args, **options: serve_in(stack, tmp_path_factory.mktemp("served"), *args, **options)
