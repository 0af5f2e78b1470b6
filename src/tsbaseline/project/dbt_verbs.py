"""The verb that imports dbt's artifacts."""

from pathlib import Path
from typing import TYPE_CHECKING

from tsbaseline.errors import InputError
from tsbaseline.project.results import File, Time
from tsbaseline.project.routing import Verbs, served

if TYPE_CHECKING:
    from tsbaseline.integrations.dbt.records import DbtImport, Invocation


class DbtVerbs(Verbs):
    def import_dbt(
        self,
        *targets: File,
        business_time: Time | None = None,
        schedule: str | None = None,
        kind: str | None = None,
        namespace: str | None = None,
    ) -> "DbtImport":
        """Load the runs, graph and relations of dbt's target folders: all of them or none.

        The business time is given, or the last time of the cron text `schedule` before dbt started, or that day.
        """
        from tsbaseline.integrations.dbt.reading import read_target

        if not targets:
            raise InputError("name one or more target folders")
        # Read here: a service has another working directory, and a large manifest would hold it up.
        invocations = [read_target(Path(target)) for target in targets]
        return self._import_dbt(invocations, business_time, schedule, kind, namespace)

    @served
    def _import_dbt(
        self,
        invocations: list["Invocation"],
        business_time: Time | None,
        schedule: str | None,
        kind: str | None,
        namespace: str | None,
    ) -> "DbtImport":
        from tsbaseline.integrations.dbt.importing import import_invocations
        from tsbaseline.integrations.dbt.placing import Choices

        choices = Choices.of(self.settings.zone, business_time, schedule, kind)
        with self.writing() as store:
            return import_invocations(store, self.settings, invocations, choices, namespace)
