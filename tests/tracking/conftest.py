from tests.scenarios.conftest import chain, pipeline

__all__ = ["chain", "pipeline"]
