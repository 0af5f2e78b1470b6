import pytest

from tests.alerts.desk import Desk
from tests.scenarios.conftest import pipeline

__all__ = ["pipeline"]


@pytest.fixture
def desk(pipeline):
    desk = Desk(pipeline)
    desk.configure()
    return desk
