"""`early`: tell the results of windows that are still open from the final ones."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Any

from tsbaseline.analyses.changes import Changes
from tsbaseline.analyses.triggers.interface import Batch, Wrapper

PROVISIONAL = "provisional"


class WithProvisional(Wrapper):
    """Another trigger, whose batches also say how far windows have fired."""

    def batches(self, changes: Changes, state: dict[str, Any]) -> Generator[Batch]:
        definition = self.source.definition
        # A single row's window is never open.
        now = (
            None
            if self.layout.results_are_rows
            else (-definition.options.wait).after(changes.clock.until, definition.zone)
        )
        with closing(self._inner.batches(changes, state)) as batches:
            for batch in batches:
                yield replace(batch, now=now, replaces=replace(batch.replaces, has_provisional=True))
