import os
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from tests.store import recording
from tsbaseline.store import open_store
from tsbaseline.store.tdengine.address import Address
from tsbaseline.store.tdengine.link import Link

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


# One or more server URLs without a database, such as taosws://root:taosdata@127.0.0.1:6041.
SERVERS = os.environ.get("TSBASELINE_TEST_TDENGINE", "").replace(",", " ").split()


@contextmanager
def new_database(server):
    url = urlsplit(server)._replace(path=f"/test_{uuid4().hex}").geturl()
    try:
        yield url
    finally:
        with closing(Link(Address.parse(url), 30)) as link:
            link.execute(f"DROP DATABASE IF EXISTS {link.address.database}")


@contextmanager
def database_for(request):
    if request.param != "recorded":
        with new_database(request.param) as url:
            yield url
    elif os.environ.get("TSBASELINE_RECORD"):
        server = next((url for url in SERVERS if scheme(url) != "taos"), None)
        assert server, "to record, TSBASELINE_TEST_TDENGINE must name a server with taosws://"
        with new_database(server) as url, recording.recorded(request.node, url):
            yield url
    else:
        with recording.replayed(request.node) as url:
            yield url


def scheme(url):
    return url.partition(":")[0] if url else "no server"


def pytest_configure(config):
    config.addinivalue_line("markers", "recorded: also run on exchanges recorded from TDengine")


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    test = metafunc.definition
    if test.get_closest_marker("recorded") or test.path.name == "test_contract.py":
        for fixture, places in (("store_url", ["duckdb", *SERVERS]), ("tdengine_url", SERVERS)):
            if fixture in metafunc.fixturenames:
                test.add_marker(pytest.mark.parametrize(fixture, [*places, "recorded"], indirect=True, ids=scheme))


@pytest.fixture(params=["duckdb", *SERVERS], ids=scheme)
def store_url(request, tmp_path):
    """Where this test's store lives. Opening it again stands for a restart."""
    if request.param == "duckdb":
        yield f"duckdb:///{tmp_path / 'test.duckdb'}"
    else:
        with database_for(request) as url:
            yield url


@pytest.fixture(params=SERVERS or [None], ids=scheme)
def tdengine_url(request):
    if request.param is None:
        pytest.skip("TSBASELINE_TEST_TDENGINE names no server")
    with database_for(request) as url:
        yield url


@pytest.fixture
def store(store_url, tmp_path):
    store = open_store(store_url, folder=tmp_path)
    yield store
    store.close()


@pytest.fixture
def public_data():
    if not PUBLIC_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return PUBLIC_DATA
