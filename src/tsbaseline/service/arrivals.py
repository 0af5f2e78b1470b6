"""The jobs that take in spooled pings and the files of watched folders."""

import logging
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tsbaseline.client.spool import Spool, own_folder
from tsbaseline.config.settings import Settings
from tsbaseline.integrations.folders.arrivals import store_arrivals
from tsbaseline.integrations.folders.listing import Lister, Listing
from tsbaseline.project.pickup import look_at_folders, pick_up, spools_of, store_spooled, watched_folders
from tsbaseline.schedule.instants import SECOND
from tsbaseline.service.jobs import Job

if TYPE_CHECKING:
    from tsbaseline.service import Service

log = logging.getLogger(__name__)

_SPOOL_EVERY_S = 0.25
# Keeps a huge folder to a tenth of one core.
_REST_PER_LOOK = 9


def catch_up(service: "Service") -> None:
    """Before the first step, which would miss what came during the downtime. The jobs report any failure."""
    settings = service.settings
    for note in pick_up(service.writing, settings, look_at_folders(settings, service.now), service.now)[0]:
        log.warning("%s", note)


def spool_job(settings: Settings, urls: Sequence[str]) -> Job:
    """`urls` are the service's own: this user's jobs spooled for them while it was down."""
    spools = [*spools_of(settings), *(Spool(own_folder(url)) for url in urls)]

    def take(service: "Service", _: threading.Event) -> None:
        for note in store_spooled(spools, service.writing, service.settings, service.now):
            log.warning("%s", note)

    return Job([spool.folder for spool in spools], take, _SPOOL_EVERY_S)


def folder_jobs(settings: Settings) -> dict[str, Job]:
    folders = {name: settings.folders[name] for name in watched_folders(settings)}
    return {
        f"folders.{name}": Job(folder, _Watcher(settings, name).look, folder.every.about / SECOND)
        for name, folder in folders.items()
    }


class _Watcher:
    def __init__(self, settings: Settings, name: str) -> None:
        self._name, self._folder = name, settings.folders[name]
        self._lister = Lister(self._folder, settings.folder)
        self._stored: Listing | None = None

    def look(self, service: "Service", stopping: threading.Event) -> None:
        began = time.thread_time()
        listing = self._lister.look(service.now())
        spent_s = time.thread_time() - began
        if not (self._stored and listing.is_like(self._stored)):
            with service.writing() as store:
                # A reload may have come during the look.
                if service.settings.folders.get(self._name) != self._folder:
                    return
                for note in store_arrivals(store, service.settings, self._name, listing, service.now()):
                    log.warning("%s", note)
            self._stored = listing
        stopping.wait(spent_s * _REST_PER_LOOK)
