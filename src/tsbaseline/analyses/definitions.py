"""The built-in and the configured analyses, each made whole: overrides applied and SQL files read."""

import tomllib
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from hashlib import sha256
from zoneinfo import ZoneInfo

from tsbaseline.analyses.statements import Statement, parse_condition, parse_query
from tsbaseline.config.analyses import Analysis
from tsbaseline.config.files import read_text
from tsbaseline.config.settings import Settings
from tsbaseline.config.triggers import TriggerSettings
from tsbaseline.errors import ConfigError
from tsbaseline.resources import SQL_FOLDER
from tsbaseline.store.tables import EVENTS

_BUILT_IN_FILE = SQL_FOLDER / "analyses" / "analyses.toml"
_BESIDE_RESULTS = {"name", "description", "categories", "enabled", "timeout", "event"}


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]


def owners_of(name: str) -> tuple[str, str]:
    """The owner of an analysis's results, and that of its trigger's state."""
    return f"analysis {name}", f"the trigger of analysis {name}"


def unfiltered_name(name: str) -> str:
    return f"_{name}_unfiltered"


@dataclass(frozen=True)
class Definition:
    name: str
    options: Analysis
    source: str
    trigger: TriggerSettings
    sql: str
    zone: ZoneInfo
    # For messages: the file that holds the section, and the one that holds the query if that is another.
    file: str
    sql_file: str | None
    settings: Settings = field(repr=False, compare=False)

    @property
    def output(self) -> str:
        return self.options.into or self.name

    @property
    def owner(self) -> str:
        return owners_of(self.name)[0]

    @property
    def state_owner(self) -> str:
        return owners_of(self.name)[1]

    @property
    def escalates(self) -> bool:
        """Whether it raises events about events. It then sees none of those, or it would feed on itself."""
        return self.options.event is not None and self.source.lower() == EVENTS.name

    @cached_property
    def judged(self) -> "Definition":
        """The analysis whose results decide the events. What `filter` drops is kept aside, as it can end an event."""
        if not self.options.filter:
            return self
        options = self.options.model_copy(update={"filter": None, "into": None})
        return replace(self, name=unfiltered_name(self.name), options=options)

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever the results could."""
        from tsbaseline.analyses.elements import fingerprint_of

        options = self.options.model_dump_json(exclude=_BESIDE_RESULTS | {"sql", "sql_file"}, exclude_defaults=True)
        return digest(options, self.trigger.kind, self.zone.key, self.sql, self.escalates, fingerprint_of(self))

    @property
    def query(self) -> Statement:
        return parse_query(self.sql, self.sql_file or f"{self.file}: sql")

    def condition(self, key: str, text: str) -> Statement:
        return parse_condition(text, f"{self.file}: {key}")

    def mistake(self, key: str, problem: str) -> ConfigError:
        return ConfigError(f"{self.file}: {key}: {problem}")


@cache
def built_in() -> dict[str, Analysis]:
    sections = tomllib.loads(_BUILT_IN_FILE.read_text(encoding="utf-8"))["analyses"]
    return {
        name: Analysis(**keys | {"sql_file": str(_BUILT_IN_FILE.parent / keys["sql_file"])})
        for name, keys in sections.items()
    }


def configured(settings: Settings) -> dict[str, Analysis]:
    """Every analysis by name, the built-in ones first."""
    stock = built_in()
    return stock | {
        name: _overridden(stock[name], given) if name in stock else given for name, given in settings.analyses.items()
    }


def _overridden(stock: Analysis, given: Analysis) -> Analysis:
    keys = {key: getattr(given, key) for key in given.model_fields_set}
    if given.sql:
        keys["sql_file"] = None
    if given.trigger and stock.trigger and given.trigger.kind == stock.trigger.kind:
        keys["trigger"] = stock.trigger.model_copy(
            update={key: getattr(given.trigger, key) for key in given.trigger.model_fields_set}
        )
    return stock.model_copy(update=keys)


def define(name: str, options: Analysis, settings: Settings) -> Definition:
    file = str(settings.file or "configuration")
    if options.source is None or options.trigger is None:
        raise ConfigError(f"{file}: {'trigger' if options.source else 'source'}: this key is required")
    if options.sql_file:
        path = settings.folder / options.sql_file
        sql, sql_file = options.sql or read_text(path), str(path)
    elif options.sql:
        sql, sql_file = options.sql, None
    else:
        raise ConfigError(f"{file}: give either sql or sql_file")
    zone = ZoneInfo(options.timezone or settings.timezone)
    return Definition(name, options, options.source, options.trigger, sql, zone, file, sql_file, settings)
