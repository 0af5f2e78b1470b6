"""Poll each `[airflow.NAME]`, which also mends the live events that were lost."""

import logging
import os
import threading
from typing import TYPE_CHECKING

from tsbaseline.config.airflow import Airflow
from tsbaseline.config.settings import Settings
from tsbaseline.integrations.airflow.client import Client
from tsbaseline.integrations.airflow.sites import chosen_site, configured_sites
from tsbaseline.schedule.instants import MINUTE, SECOND
from tsbaseline.service.jobs import Job

if TYPE_CHECKING:
    from tsbaseline.service import Service

log = logging.getLogger(__name__)

# It costs a request for each DAG. Those that have runs are read at each poll.
_GRAPH_AGE = 15 * MINUTE


class _Poller:
    def __init__(self, name: str) -> None:
        self._name = name
        self._client: Client | None = None
        self._noted: set[str] = set()

    def __call__(self, service: "Service", stopping: threading.Event) -> None:
        self._client = self._client or Client(chosen_site(service.settings, self._name, os.environ), stopping)
        try:
            result = service.project.read_airflow(self._client, graph_age=_GRAPH_AGE)
        finally:
            self._client.close()
        for note in result.notes:
            if note not in self._noted:
                self._noted.add(note)
                log.warning("airflow.%s: %s", self._name, note)


def airflow_jobs(settings: Settings) -> dict[str, Job]:
    sites: dict[str, Airflow] = configured_sites(settings)
    # Their number decides whether the plain variables apply.
    return {
        f"airflow.{name}": Job((site, len(sites) > 1), _Poller(name), site.every.about / SECOND)
        for name, site in sites.items()
    }
