"""The engine as a long-lived process: one writable store, evaluated as rows arrive and as time passes."""

from tsbaseline.service.health import Health
from tsbaseline.service.service import Service

__all__ = ["Health", "Service"]
