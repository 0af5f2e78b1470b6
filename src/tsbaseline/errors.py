"""Faults that a user can mend. The command line prints them without a traceback."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class TsbaselineError(Exception):
    """Base of every error whose message is meant for the user."""


class ConfigError(TsbaselineError):
    """The configuration is wrong."""


class InputError(TsbaselineError):
    """Rows or arguments were refused; nothing of them was stored."""


class StoreError(TsbaselineError):
    """The store cannot be opened or written."""


class StoreBusy(StoreError):
    """Another process holds the store; trying again can help."""


class StoreUnavailable(StoreError):
    """The server did not answer in time; doing the same again can help, and does no harm."""


class StoreOutdated(StoreError):
    """An earlier release wrote the store, and it must be opened for writing once."""


class QueryError(TsbaselineError):
    """A user's SQL failed."""


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def similar_task(task: str, known: Collection[str]) -> str | None:
    # Imported names carry their pipeline in front, which people leave out.
    qualified = min((name for name in known if name.lower().endswith("." + task.lower())), default=None)
    return qualified or nearest(task, known, cutoff=0.75)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message, or nothing when no choice is close."""
    match = nearest(word, choices)
    return f"; did you mean {match!r}?" if match else ""
