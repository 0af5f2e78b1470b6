from contextlib import ExitStack

import pytest

from tsbaseline.schedule.instants import parse_instant, zone_named
from tsbaseline.service import Service


class Clock:
    def __init__(self, time):
        self.set(time)

    def set(self, time):
        self.instant = parse_instant(time, zone_named("UTC"))

    def __call__(self):
        return self.instant


@pytest.fixture
def clock():
    return Clock("2026-03-10T06:00")


@pytest.fixture
def configure(tmp_path, store_url):
    """Writes the configuration file, with this test's store."""

    def write(text=""):
        path = tmp_path / "tsbaseline.toml"
        path.write_text(f'{text}\n[store]\nurl = "{store_url}"\n')
        return path

    return write


@pytest.fixture
def serve(configure, clock):
    """Starts a service on a configuration's text."""
    with ExitStack() as stack:
        yield lambda text="": stack.enter_context(Service(configure(text), clock=clock))


@pytest.fixture
def service(serve):
    return serve()
