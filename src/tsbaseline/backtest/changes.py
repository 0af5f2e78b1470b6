"""Lay `KEY=VALUE` texts over settings."""

import tomllib
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from tsbaseline.config.loading import settings_from
from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError, InputError, did_you_mean

_NOT_REPLAYED = {"store", "worker", "server", "tables", "elements", "cutoffs", "reports", "channels"}
_NOT_REPLAYED_ALERTS = {"routes", "escalate_to", "escalate_after", "retry_for"}


def with_changes(settings: Settings, changes: Sequence[str]) -> Settings:
    """Validated as a file is. An empty value takes the key out."""
    values = _given(settings)
    parsed = [_parsed(change, settings) for change in changes]
    # Loading has copied the top-level estimator and the calendars into the sections that use them.
    for keys, _ in parsed:
        for kind in ("baselines", "tasks"):
            for name, section in getattr(settings, kind).items():
                if keys == ["estimator"] and kind == "baselines":
                    values = _with(values, [kind, name, "estimator"], None)
                elif keys[0] == "calendars" and len(keys) > 1 and keys[1] in settings.calendars:
                    for key in ("calendar", "commit_calendar"):
                        if vars(section).get(key) == settings.calendars[keys[1]]:
                            values = _with(values, [kind, name, key], keys[1])
    for keys, value in parsed:
        values = _with(values, keys, value)
    try:
        changed = settings_from(values)
    except ConfigError as error:
        faults = (line.removeprefix("configuration: ") for line in str(error).splitlines())
        raise InputError("\n".join(f"cannot set {fault}" for fault in faults)) from None
    changed._file = settings.file
    return changed


def _parsed(change: str, settings: Settings) -> tuple[list[str], Any]:
    key, equals, text = (part.strip() for part in change.partition("="))
    level, keys = _toml(f"{key} = 0"), []
    while isinstance(level, dict) and len(level) == 1:
        [(name, level)] = level.items()
        keys.append(name)
    if not equals or level != 0:
        raise InputError(f"cannot set {change!r}; write KEY=VALUE, such as baselines.revenue.margin=45m")
    section, name = [*keys, None][:2]
    if (
        section in _NOT_REPLAYED
        or (section == "alerts" and name in _NOT_REPLAYED_ALERTS)
        or (section == "analyses" and name != "task_averages")
    ):
        raise InputError(f"cannot set {key}: it plays no part in a backtest")
    if section == "baselines" and name not in settings.baselines:
        hint = did_you_mean(name or "", settings.baselines)
        raise InputError(f"cannot set {key}: there is no baseline {name or ''!r}{hint}")
    # A shell takes the quotes off, so what is not TOML is text.
    return keys, (_toml(f"value = {text}") or {"value": text or None})["value"]


def _toml(line: str) -> Any:
    try:
        return tomllib.loads(line)
    except (tomllib.TOMLDecodeError, RecursionError):
        return None


def _given(section: Any) -> dict[str, Any]:
    if isinstance(section, BaseModel):
        fields = type(section).model_fields
        return {fields[key].alias or key: getattr(section, key) for key in section.model_fields_set}
    return dict(section) if isinstance(section, dict) else {}


def _with(section: Any, keys: Sequence[str], value: Any) -> dict[str, Any]:
    values = _given(section)
    values[keys[0]] = _with(values.get(keys[0]), keys[1:], value) if keys[1:] else value
    if values[keys[0]] is None:
        del values[keys[0]]
    return values
