"""The verb that reads an Airflow site. The caller's process fetches, and holds the store only to write."""

import os
from contextlib import closing
from typing import TYPE_CHECKING

from tsbaseline.project.results import Time
from tsbaseline.project.routing import Verbs, served
from tsbaseline.schedule.instants import Instant

if TYPE_CHECKING:
    from tsbaseline.integrations.airflow.client import Client
    from tsbaseline.integrations.airflow.records import AirflowImport, Fetched, Position


class AirflowVerbs(Verbs):
    def import_airflow(self, site: str | None = None, *, since: Time | None = None) -> "AirflowImport":
        """Load the graph, and the runs that changed since the last import or `since`: all of them or none.

        `site` is a URL or the NAME of `[airflow.NAME]`. Credentials come from the environment.
        """
        from tsbaseline.integrations.airflow.client import Client
        from tsbaseline.integrations.airflow.sites import chosen_site

        with closing(Client(chosen_site(self.settings, site, os.environ))) as client:
            return self.read_airflow(client, None if since is None else self._instant(since))

    def read_airflow(self, client: "Client", since: Instant | None = None, graph_age: int = 0) -> "AirflowImport":
        """One import through a client that the caller keeps."""
        from tsbaseline.integrations.airflow.fetching import fetch

        known = self._airflow_position(client.url)
        return self._store_airflow(fetch(client, known, self._now(), self._progress, since, graph_age))

    @served
    def _airflow_position(self, url: str) -> "Position":
        from tsbaseline.integrations.airflow.storing import position

        with self.writing() as store:
            return position(store, url)

    @served
    def _store_airflow(self, fetched: "Fetched") -> "AirflowImport":
        from tsbaseline.integrations.airflow.storing import store_fetched

        with self.writing() as store:
            return store_fetched(store, self.settings, fetched, self._now())
