"""Open the two ends of a copy or a backup."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, InputError, StoreError
from tsbaseline.progress import Progress, no_progress
from tsbaseline.schedule.instants import SECOND
from tsbaseline.store import Store, open_store
from tsbaseline.store.copying import CopyResult, Opener, copy_store, is_empty
from tsbaseline.store.snapshots import held_still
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


def back_up(
    reading: Callable[[], AbstractContextManager[Store]],
    settings: Settings,
    path: Path,
    progress: Progress = no_progress,
) -> CopyResult:
    """Write the store as it stands at one moment into a new DuckDB file, which appears only once it is whole."""
    path = path.expanduser().absolute()
    origin = _place(settings.store.url, settings.folder)
    if str(path.resolve()) in (origin, f"{origin}.wal"):
        raise InputError(f"{path} is the store itself; name a new file")
    if os.path.lexists(path) or os.path.lexists(f"{path}.wal"):
        raise InputError(f"{path} already exists and was left as it is; name a new file")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder, reading() as source:
            if is_empty(source):
                raise InputError("the store is empty, so there is nothing to back up; check store.url")
            unfinished = Path(folder) / "backup.duckdb"
            target = open_store(f"duckdb:///{unfinished}", folder=path.parent, memory_limit=settings.store.memory_limit)
            with closing(target), held_still(source):
                result = copy_store(lambda _: nullcontext(source), origin, target, progress)
                # Closing would do this too, but would keep quiet about a full disk.
                target.db.execute("CHECKPOINT")
            unfinished.chmod(0o600)
            _publish(unfinished, path)
    except (OSError, duckdb.IOException, duckdb.FatalException) as error:
        raise StoreError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None
    return result


def _publish(unfinished: Path, path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} has appeared meanwhile and was left as it is; name a new file")
    unfinished.rename(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _place(url: str, folder: Path) -> str:
    """Where a store is, whatever the transport and the login."""
    scheme, _, rest = url.partition("://")
    if scheme in ("taosws", "taoswss", "taos"):
        address = Address.parse(url)
        return f"database {address.database} on {address.host}"
    return str((folder / Path(rest[1:]).expanduser()).resolve()) if scheme == "duckdb" else ""
