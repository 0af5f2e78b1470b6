"""Find modules by type: the built-in ones, and those that installed packages offer."""

from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from tsbaseline.errors import ConfigError, did_you_mean
from tsbaseline.pipelines.api import Module, Sink, Source, Step
from tsbaseline.pipelines.compiled import Role

GROUP = "tsbaseline.modules"
_BUILT_IN = {
    "kafka_source": ["kafka_source:KafkaSource"],
    "jmx": ["jmx:Jmx"],
    "file": ["file:File"],
    "table": ["table:TableSource", "table:TableSink"],
    "sql": ["sql:Sql"],
    "aggregate": ["windows:Aggregate"],
    "alert": ["windows:Alert"],
    "kafka_sink": ["kafka_sink:KafkaSink"],
    "console": ["console:Console"],
}


@dataclass(frozen=True)
class Description:
    """`settings` is a JSON schema. A module that cannot be loaded has a `problem` and no role."""

    type: str
    role: Role | None
    package: str
    summary: str
    settings: dict[str, Any]
    problem: str | None = None


def _built_in(kind: str) -> list[EntryPoint]:
    return [EntryPoint(kind, f"tsbaseline.pipelines.modules.{path}", GROUP) for path in _BUILT_IN.get(kind, ())]


def module_types() -> list[str]:
    return list(dict.fromkeys([*_BUILT_IN, *sorted(entry_points(group=GROUP).names)]))


def _points(kind: str) -> list[EntryPoint]:
    # No package can take the place of a built-in module.
    return _built_in(kind) or list(entry_points(group=GROUP, name=kind))


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else "tsbaseline"


def _loaded(point: EntryPoint) -> type[Module]:
    try:
        found = point.load()
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
    else:
        if isinstance(found, type) and issubclass(found, Source | Step | Sink):
            return found
        problem = f"{point.value} is not a Source, Step or Sink"
    raise ConfigError(f"module {point.name!r} of package {_package(point)} cannot be loaded: {problem}")


def role_of(module: type[Module]) -> Role:
    return (
        "source"
        if issubclass(module, Source)
        else getattr(module, "role", "step" if issubclass(module, Step) else "sink")
    )


def module_for(kind: str, *, has_inputs: bool) -> type[Module]:
    """A type may be both a source and a sink; its place in the flow then decides."""
    points = _points(kind)
    if not points:
        types = module_types()
        raise ConfigError(
            f"there is no module {kind!r}{did_you_mean(kind, types) or '; there are: ' + ', '.join(types)}"
        )
    if len(packages := sorted(set(map(_package, points)))) > 1:
        raise ConfigError(f"module {kind!r} is offered by {' and '.join(packages)}; uninstall one")
    modules = [_loaded(point) for point in points]
    return next((module for module in modules if issubclass(module, Source) != has_inputs), modules[0])


def describe_modules() -> list[Description]:
    return [_described(point) for kind in module_types() for point in _points(kind)]


def _described(point: EntryPoint) -> Description:
    try:
        module = _loaded(point)
        schema = module.Settings.model_json_schema()
    except Exception as error:
        return Description(point.name, None, _package(point), "", {}, str(error))
    summary = (module.__doc__ or "").strip().partition("\n")[0]
    return Description(point.name, role_of(module), _package(point), summary, schema)
