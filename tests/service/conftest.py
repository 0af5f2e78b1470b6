import multiprocessing
import time
from contextlib import ExitStack

import pytest

from tests.receivers import HttpReceiver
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


@pytest.fixture
def hook():
    with HttpReceiver() as receiver:
        yield receiver


def watching(hook):
    """A configuration whose baseline is due at 09:00."""
    return f"""
        baselines.revenue = {{ tasks = ["load"], commit = "09:00", notify = ["oncall"] }}
        channels.oncall.webhook = "{hook.url}"
    """


def run_of(day, status="success", ended="05:00"):
    times = {"started_at": f"2026-03-{day:02}T04:00", "ended_at": f"2026-03-{day:02}T{ended}"}
    return {"task": "load", "business_time": f"2026-03-{day:02}", "status": status, **times}


def told(service, hook):
    """The kind and day of each stored event that a message has named."""
    events = rows_of(service, "SELECT id, kind, day(business_time) FROM events")
    sent = b"".join(request.body for request in hook.requests).decode()
    return {(kind, day) for name, kind, day in events if name in sent}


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


@pytest.fixture(scope="session")
def processes():
    """Makes processes that have the heavy imports behind them."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tsbaseline.server.listening", "tsbaseline.tracking.step", "pytest", "httpx"])
    return context
