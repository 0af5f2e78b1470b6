"""Read the configuration as one whole, and notice when its files have changed."""

import os
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from tsbaseline.alerts import check_alerts
from tsbaseline.analyses import check_analyses
from tsbaseline.channels.checking import check_channels
from tsbaseline.config.analyses import Analysis
from tsbaseline.config.files import read_text
from tsbaseline.config.settings import Settings
from tsbaseline.cutoffs.definitions import conflicts
from tsbaseline.errors import ConfigError
from tsbaseline.project.access import open_configured
from tsbaseline.project.expiry import retention_problems
from tsbaseline.schedule.instants import Instant
from tsbaseline.service.keeper import Keeper
from tsbaseline.store import Store

# A file must have been left alone for this long: it may be half written.
SETTLED_S = 0.5
# Half a file can be valid, and removing an analysis drops its results.
SETTLED_TO_REMOVE_S = 5
_NEED_RESTART = ("store", "timezone", "worker.name", "server.host", "server.port")
_DEFINITIONS = ("baselines", "analyses", "cutoffs", "reports", "channels", "tables", "pipelines")

_Section = TypeVar("_Section", bound=BaseModel)
Stamp = tuple[int, ...] | None


def text_files(settings: Settings) -> list[Path]:
    """The files of SQL and of templates that the settings name."""
    sections = [section for report in settings.reports.values() for section in report.sections]
    names = [each.sql_file for each in settings.analyses.values()] + [each.sql_file for each in sections]
    names += [channel.template_file for channel in settings.channels.values()]
    return [settings.folder / name for name in names if name]


def with_texts_read(settings: Settings, *, strict: bool) -> Settings:
    """The texts in the place of their files' names, so that an edit takes effect only through a reload.

    Unless `strict`, a file that cannot be read is left for its analysis, report or channel to fail on.
    """

    def read(section: _Section, key: str = "sql") -> _Section:
        if not (name := getattr(section, f"{key}_file")):
            return section
        try:
            if not (text := read_text(settings.folder / name)).strip():
                raise ConfigError(f"{settings.folder / name}: the file is empty")
        except ConfigError:
            if strict and getattr(section, "enabled", True):
                raise
            return section
        # An analysis keeps the name beside the text, as its history and its errors give both.
        return section.model_copy(update={key: text, f"{key}_file": name if isinstance(section, Analysis) else None})

    if not text_files(settings):
        return settings
    analyses = {name: read(analysis) for name, analysis in settings.analyses.items()}
    reports = {
        name: report.model_copy(update={"sections": tuple(map(read, report.sections))})
        for name, report in settings.reports.items()
    }
    channels = {name: read(channel, "template") for name, channel in settings.channels.items()}
    return settings.model_copy(update={"analyses": analyses, "reports": reports, "channels": channels})


def refuse_change(present: Settings, new: Settings) -> None:
    def value(settings: object, key: str) -> object:
        for part in key.split("."):
            settings = getattr(settings, part, None)
        return settings

    if keys := [key for key in _NEED_RESTART if value(present, key) != value(new, key)]:
        raise ConfigError(f"{new.file}: {', '.join(keys)}: a change takes a restart of the service")


def refuse_emptied(present: Settings, new: Settings) -> None:
    if _defined(present) and not _defined(new):
        raise ConfigError(f"{new.file}: the file defines nothing any more; if that is meant, restart the service")


def _defined(settings: Settings) -> set[tuple[str, str]]:
    return {(kind, name) for kind in _DEFINITIONS for name in getattr(settings, kind)}


def removes_something(present: Settings, new: Settings) -> bool:
    return bool(_defined(present) - _defined(new) or present.model_fields_set - new.model_fields_set)


def new_problems(keeper: Keeper, given: Settings, new: Settings, now: Instant) -> list[str]:
    """Binds every SQL text. `new` is `given` with its texts read.

    What the running configuration fails on too, as after a change of the data, is no reason to refuse another edit.
    """
    with keeper.reading() as store:
        problems = _problems(store, keeper, new, now)
        if problems and set(problems) <= set(_problems(store, keeper, keeper.settings, now)):
            return []
        # These messages name the files.
        return problems and (_problems(store, keeper, given, now) or problems)


def _problems(store: Store, keeper: Keeper, settings: Settings, now: Instant) -> list[str]:
    if keeper.on_server:
        # It has other external tables than the service's readers.
        with closing(open_configured(settings, settings.folder, read_only=True)) as own:
            return _checked(own, settings, now)
    return _checked(store, settings, now)


def _checked(store: Store, settings: Settings, now: Instant) -> list[str]:
    problems = conflicts(settings) + check_analyses(store, settings) + retention_problems(store, settings, now)
    problems += check_alerts(settings)[0] + check_channels(settings)
    if settings.reports:
        from tsbaseline.reports import check_reports

        problems += check_reports(store, settings, now)
    if settings.pipelines:
        from tsbaseline.pipelines.builder import check_pipelines

        problems += check_pipelines(store, settings)
    return problems


class Watch:
    """Looks at files by name, so a rename or a swap of links is a change like any other. Times are monotonic."""

    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp] = {}
        self.changed_at: float | None = None

    def follow(self, *paths: Path) -> None:
        """Call before reading them."""
        self._stamps |= {path: _stamp(path) for path in paths}

    def look(self, now: float) -> None:
        stamps = {path: _stamp(path) for path in self._stamps}
        if stamps != self._stamps:
            self._stamps, self.changed_at = stamps, now


def _stamp(path: Path) -> Stamp:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
