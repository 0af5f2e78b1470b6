"""One module for each kind of trigger, named after it, with a `build(source, settings)` that returns a `Trigger`."""

from importlib import import_module

from tsbaseline.analyses.source import Source
from tsbaseline.analyses.triggers.interface import Trigger


def trigger_for(source: Source) -> Trigger:
    settings = source.definition.trigger
    trigger: Trigger = import_module(f"{__name__}.{settings.kind}").build(source, settings)
    return trigger
