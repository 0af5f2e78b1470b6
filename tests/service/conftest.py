import time
from contextlib import ExitStack

import pytest

from tsbaseline.schedule.instants import parse_instant, zone_named
from tsbaseline.service import Service


class Clock:
    def __init__(self, text):
        self.set(text)

    def set(self, text):
        self.instant = parse_instant(text, zone_named("UTC"))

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


def eventually(condition, seconds=30):
    """For what another thread or process does in its own time."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def rows_of(service, query):
    with service.reading() as store, store.query(query) as result:
        return result.fetchall()
