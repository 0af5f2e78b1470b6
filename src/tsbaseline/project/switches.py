"""Choose cut-offs by pattern, and switch them by editing the configuration file."""

import os
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from tsbaseline.config.loading import settings_from
from tsbaseline.config.settings import Settings
from tsbaseline.config.worker import Selection
from tsbaseline.cutoffs.definitions import conflicts
from tsbaseline.errors import ConfigError, InputError, did_you_mean

_BOM = "\ufeff"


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
    try:
        original = file.read_bytes().decode()
        text = original.removeprefix(_BOM)
        values = tomllib.loads(text)
        before = settings_from(values, file=file, environment=os.environ)
        names, edits = chosen_cutoffs(before, patterns), []
        for name in names:
            if (section := values.get("cutoffs", {}).get(name)) is None:
                raise ConfigError(f"cutoffs.{name} is defined by the environment, not in {file}; nothing was changed")
            edits += [(name, key, value) for key, value in keys.items() if section.get(key, True) != value]
            section.update({key: value for key, value in keys.items() if section.get(key, True) != value})
        after = settings_from(values, file=file, environment=os.environ)
        _refuse_faults(after, names, keys)
        if edits:
            edited = _edited(text, edits)
            if not _says(edited, values):
                raise ConfigError(f"{file}: its layout cannot be edited safely; set {' and '.join(keys)} by hand")
            _replace(file.resolve(), original.encode(), (original.removesuffix(text) + edited).encode())
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}; nothing was changed") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise ConfigError(f"{file}: not valid TOML: {error}") from None
    return after, list(dict.fromkeys(name for name, _, _ in edits))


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


def _edited(text: str, edits: list[tuple[str, str, bool]]) -> str:
    import tomlkit
    from tomlkit.items import Table

    windows = text.count("\r\n") == text.count("\n") > 0
    document: Any = tomlkit.parse(text.replace("\r\n", "\n") if windows else text)
    cutoffs = document["cutoffs"]
    for name, key, value in edits:
        section = cutoffs[name]
        # Comments that follow a table's last key mostly introduce the next table, so a new key goes before them.
        body, trailing = section.value.body if isinstance(section, Table) else [], []
        while body and body[-1][0] is None:
            trailing.append(body.pop())
        section[key] = value
        body.extend(reversed(trailing))
    edited = tomlkit.dumps(document)
    return edited.replace("\n", "\r\n") if windows else edited


def _says(text: str, values: Mapping[str, Any]) -> bool:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text) == values
    return False


def _replace(file: Path, original: bytes, content: bytes) -> None:
    # Renaming would get past a file's own write protection, so it is opened for writing first.
    file.open("r+b").close()
    with NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.", delete=False) as draft:
        try:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            draft.close()
            if hasattr(os, "chown"):
                for owner in ((-1, file.stat().st_gid), (file.stat().st_uid, -1)):
                    with suppress(PermissionError):
                        os.chown(draft.name, *owner)
            shutil.copymode(file, draft.name)
            if file.read_bytes() != original:
                raise ConfigError(f"{file} was edited meanwhile and was left as it is; try again")
            Path(draft.name).replace(file)
        finally:
            Path(draft.name).unlink(missing_ok=True)
