import os
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import pytest

from tsbaseline.store import open_store
from tsbaseline.store.tdengine.address import Address
from tsbaseline.store.tdengine.link import Link

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


# One or more server URLs without a database, such as taosws://root:taosdata@127.0.0.1:6041.
SERVERS = os.environ.get("TSBASELINE_TEST_TDENGINE", "").replace(",", " ").split()


@contextmanager
def new_database(server):
    url = urlsplit(server)._replace(path=f"/test_{uuid4().hex}").geturl()
    yield url
    link = Link(Address.parse(url), 30)
    link.execute(f"DROP DATABASE IF EXISTS {link.address.database}")
    link.close()


def scheme(url):
    return url.partition(":")[0] if url else "no server"


@pytest.fixture(params=["duckdb", *SERVERS], ids=scheme)
def store_url(request, tmp_path):
    """Where this test's store lives. Opening it again stands for a restart."""
    if request.param == "duckdb":
        yield f"duckdb:///{tmp_path / 'test.duckdb'}"
    else:
        with new_database(request.param) as url:
            yield url


@pytest.fixture(params=SERVERS or [None], ids=scheme)
def tdengine_url(request):
    if request.param is None:
        pytest.skip("TSBASELINE_TEST_TDENGINE names no server")
    with new_database(request.param) as url:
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
