from pathlib import Path

import pytest

from tsbaseline.store import open_store

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture
def store_url(tmp_path):
    """Where this test's store lives. Opening it again stands for a restart."""
    return f"duckdb:///{tmp_path / 'test.duckdb'}"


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
