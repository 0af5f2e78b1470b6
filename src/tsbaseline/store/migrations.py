"""The format version of a store, and the steps from each version to the next."""

from collections.abc import Callable

from tsbaseline.errors import StoreError
from tsbaseline.store.protocol import Backend

FORMAT_VERSION = 1
FORMAT_MARK = "format"

# MIGRATIONS[n] turns version n into n + 1. A step must be safe to repeat: a crash leaves the version at n.
# Added tables and columns need no step, since opening a store defines what it lacks.
MIGRATIONS: dict[int, Callable[[Backend], None]] = {}


def bring_up_to_date(backend: Backend) -> None:
    version = backend.read_marks().get(FORMAT_MARK)
    if version is None:
        with backend.atomic():
            backend.write_marks({FORMAT_MARK: FORMAT_VERSION})
        return
    if version > FORMAT_VERSION:
        raise StoreError(
            f"the store has format version {version} and this release reads up to {FORMAT_VERSION}; upgrade tsbaseline"
        )
    for step in range(version, FORMAT_VERSION):
        with backend.atomic():
            MIGRATIONS[step](backend)
            backend.write_marks({FORMAT_MARK: step + 1})
