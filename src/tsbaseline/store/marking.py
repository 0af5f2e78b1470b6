"""The part of a store that keeps marks: small named values, such as progress and sequence numbers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from tsbaseline.store.protocol import DROPPED_SEQ, LAST_SEQ, Backend


class Marking(ABC):
    backend: Backend

    @abstractmethod
    def atomic(self) -> AbstractContextManager[None]: ...

    def _load_marks(self) -> None:
        self._marks = self.backend.read_marks()
        # The stored values of the marks that have been deferred.
        self._behind: dict[str, Any] = {}

    def mark(self, name: str) -> Any:
        return self._marks.get(name)

    def marks(self, prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): value for name, value in self._marks.items() if name.startswith(prefix)}

    def set_marks(self, marks: Mapping[str, Any]) -> None:
        """Values are JSON; None removes a mark."""
        changed = {name: value for name, value in marks.items() if self.mark(name) != value or name in self._behind}
        if changed:
            with self.atomic():
                self.backend.write_marks(self._deferred | changed)
                self._behind.clear()
        self._remember(changed)

    def defer_marks(self, marks: Mapping[str, Any]) -> None:
        """Set marks at no cost. They are stored with the next write or on closing; a crash before that loses them."""
        for name, value in marks.items():
            if self._behind.setdefault(name, self.mark(name)) == value:
                del self._behind[name]
        self._remember(marks)

    @property
    def _deferred(self) -> dict[str, Any]:
        return {name: self.mark(name) for name in self._behind}

    def _remember(self, marks: Mapping[str, Any]) -> None:
        for name, value in marks.items():
            if value is None:
                self._marks.pop(name, None)
            else:
                self._marks[name] = value

    def store_deferred_marks(self) -> None:
        if self._behind:
            # Entering drops them if another process has written since.
            with self.atomic():
                self.set_marks(self._deferred)

    def last_seq(self, name: str) -> int:
        """The number of the last write that changed the table; 0 if none has. It never goes back."""
        return int(self._marks.get(LAST_SEQ + name, 0))

    def dropped_seq(self, name: str) -> int:
        """The number of the write that last dropped the table, removed rows and all; 0 if none has."""
        return int(self._marks.get(DROPPED_SEQ + name, 0))
