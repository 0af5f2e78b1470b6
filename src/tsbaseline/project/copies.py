"""Open the two ends of a copy."""

from contextlib import closing
from pathlib import Path

from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, InputError
from tsbaseline.progress import Progress
from tsbaseline.schedule.instants import SECOND
from tsbaseline.store import open_store
from tsbaseline.store.copying import CopyResult, Opener, copy_store, is_empty
from tsbaseline.store.tdengine.address import Address


def copy_to(open_source: Opener, settings: Settings, url: str, password: str | None, progress: Progress) -> CopyResult:
    with open_source(True) as source:
        if is_empty(source):
            raise InputError("the store is empty, so there is nothing to copy; check store.url")
    origin = _place(settings.store.url, settings.folder)
    try:
        if url.endswith("///:memory:") or _place(url, settings.folder) == origin:
            raise InputError("the target must be another file or database than the store")
        target = open_store(
            url,
            folder=settings.folder,
            timezone=settings.timezone,
            memory_limit=settings.store.memory_limit,
            password=password,
            timeout_s=settings.store.timeout.about / SECOND,
        )
    except ConfigError as error:
        message = str(error).replace("store.url", "the target").replace("STORE__PASSWORD", "TO_PASSWORD")
        raise InputError(message) from None
    with closing(target), target.exclusively("copying a store", settings.store.timeout.about / SECOND):
        return copy_store(open_source, origin, target, progress)


def _place(url: str, folder: Path) -> str:
    """Where a store is, whatever the transport and the login."""
    scheme, _, rest = url.partition("://")
    if scheme in ("taosws", "taoswss", "taos"):
        address = Address.parse(url)
        return f"database {address.database} on {address.host}"
    return str((folder / Path(rest[1:]).expanduser()).resolve()) if scheme == "duckdb" else ""
