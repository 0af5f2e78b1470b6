"""Task names. A name belongs to the namespace that used it first, so that two sites' runs are never merged."""

from dataclasses import dataclass

from tsbaseline.config.lineage import Lineage


@dataclass(frozen=True)
class Naming:
    settings: Lineage
    # The namespace that has each DAG id or job name to itself.
    owners: dict[str, str]

    def __call__(self, namespace: str, name: str) -> str:
        prefix = self.settings.prefixes.get(namespace)
        if prefix is None:
            prefix = "" if self.owners.get(name, namespace) == namespace else f"{namespace}/"
        return prefix + name
