"""Choose cut-offs by pattern, and switch them by editing the configuration file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tsbaseline.config.loading import settings_from
from tsbaseline.config.settings import Settings
from tsbaseline.config.worker import Selection
from tsbaseline.cutoffs.definitions import conflicts
from tsbaseline.errors import ConfigError, InputError, did_you_mean
from tsbaseline.project.editing.document import Document
from tsbaseline.project.editing.rewriting import rewritten


def chosen_cutoffs(settings: Settings, patterns: Sequence[str]) -> list[str]:
    """All of them without a pattern. A misspelt `!` pattern is refused too, since it would leave nothing out."""
    for pattern in (each.removeprefix("!") for each in patterns):
        if not Selection([pattern]).among(settings.cutoffs):
            raise InputError(f"no cut-off matches {pattern!r}{did_you_mean(pattern, settings.cutoffs)}")
    names = Selection(patterns or ["*"]).among(settings.cutoffs)
    if patterns and not names:
        raise InputError("these patterns leave no cut-off; '!NAME' leaves names out of what others, such as '*', take")
    return names


def switch(file: Path, patterns: Sequence[str], keys: Mapping[str, bool]) -> tuple[Settings, list[str]]:
    """Set `keys` on the chosen cut-offs. Returns the settings afterwards, and the names of those that changed."""
    document = Document.read(file)
    values = document.values
    names, changed = chosen_cutoffs(settings_from(values, file=file, environment=os.environ), patterns), {}
    for name in names:
        if (section := values.get("cutoffs", {}).get(name)) is None:
            raise ConfigError(f"cutoffs.{name} is defined by the environment, not in {file}; nothing was changed")
        if edits := {key: value for key, value in keys.items() if section.get(key, True) != value}:
            changed[name] = section | edits
    new = values | {"cutoffs": values.get("cutoffs", {}) | changed}
    after = settings_from(new, file=file, environment=os.environ)
    _refuse_faults(after, names, keys)
    if changed:
        document.replace(rewritten(document.text, values, new))
    return after, list(changed)


def _refuse_faults(after: Settings, names: list[str], keys: Mapping[str, bool]) -> None:
    problems = [
        f"cutoffs.{name}.{key} is set by the environment, which overrides the file"
        for name in names
        for key, value in keys.items()
        if getattr(after.cutoffs[name], key) != value
    ]
    # Only switching on can bring a conflict, and switching off is the way out of several, one by one.
    if problems := problems or (conflicts(after) if keys.get("enabled") else []):
        raise ConfigError("\n".join([*problems, "Nothing was changed."]))
