import pytest

from tests.scenarios.pipeline import Pipeline


@pytest.fixture
def pipeline(store_url, tmp_path):
    pipeline = Pipeline(store_url, tmp_path)
    yield pipeline
    pipeline.store.close()


@pytest.fixture
def chain(pipeline):
    """extract 01:00-02:00, then publish until 03:00, for a week. Promised by 09:00 with a margin of 30m."""
    pipeline.baseline()
    pipeline.depends("extract > publish")
    pipeline.usually("extract", "01:00", "02:00")
    pipeline.usually("publish", "02:00", "03:00")
    return pipeline
