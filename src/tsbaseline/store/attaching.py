"""The part of a store that reads other programs' tables."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from tsbaseline.errors import ConfigError, InputError
from tsbaseline.schedule.instants import HOUR
from tsbaseline.store.protocol import ExternalTable, Table
from tsbaseline.store.tables import VIEWS

if TYPE_CHECKING:
    from tsbaseline.store.tdengine.external import Externals
    from tsbaseline.store.tdengine.session import Session


class Attaching:
    server: "Session | None"
    tables: dict[str, Table]
    external: dict[str, ExternalTable]

    @property
    def own_tables(self) -> dict[str, Table]:
        """`tables` has the external ones too."""
        return {name: table for name, table in self.tables.items() if name not in self.external}

    @cached_property
    def _externals(self) -> "Externals":
        from tsbaseline.store.tdengine.external import Externals

        assert self.server
        return Externals(self.server)

    def attach(self, name: str, location: str, look_back: int) -> None:
        """Read another program's table, NAME or DATABASE.NAME on the store's server, as `name`."""
        if self.server is None:
            raise ConfigError(f"tables.{name}.external: only a TDengine store has external tables; see store.url")
        if name.lower() in {*map(str.lower, self.own_tables), *VIEWS}:
            raise ConfigError(f"tables.{name}.external: the store has a table {name} of its own; choose another name")
        self.tables[name] = self.external[name] = self._externals.describe(name, location, look_back)

    def discover(self, text: str, look_backs: Mapping[str, int] | None = None) -> None:
        """Attach the tables of other programs in the store's database whose names occur in `text`."""
        for name, location in self._externals.neighbours(text).items() if self.server else ():
            if name.lower() not in {*map(str.lower, self.tables), *VIEWS}:
                table = self._externals.describe(name, location, (look_backs or {}).get(name.lower(), HOUR))
                if table.problem is None:
                    self.tables[name] = self.external[name] = table

    def look_again(self) -> None:
        """Have scans fetch the rows of external tables anew. Relations of those that were handed out end here."""
        if self.external:
            self._externals.forget_rows()

    def refuse_external(self, name: str) -> None:
        if name.lower() in map(str.lower, self.external):
            raise InputError(
                f"{name} is written by another program, and tsbaseline only reads it; choose another table"
            )
