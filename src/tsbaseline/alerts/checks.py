"""What `check` says about alerts."""

from tsbaseline.config.settings import Settings
from tsbaseline.config.worker import Selection
from tsbaseline.errors import did_you_mean


def check_alerts(settings: Settings) -> tuple[list[str], list[str]]:
    """Problems and notes. A name that is no channel has already been refused on loading."""
    if not settings.channels:
        names = ", ".join(sorted({name for names in settings.notify_lists().values() for name in names}))
        return [], [f"notify names {names}, but there is no [channels] section, so nothing is sent"] if names else []
    return _unmatched_patterns(settings), _unused(settings)


def _unmatched_patterns(settings: Settings) -> list[str]:
    sources = [*settings.baselines, *settings.cutoffs, *settings.analyses, "tsbaseline"]
    return [
        f"alerts.routes.{number}.{key}: no {key} matches {pattern!r}{did_you_mean(pattern, names)}"
        for number, route in enumerate(settings.alerts.routes)
        for key, names in (("baseline", list(settings.baselines)), ("source", sources))
        for pattern in (each.removeprefix("!") for each in getattr(route, key))
        if not Selection([pattern]).among(names) and not pattern.startswith("tsbaseline:")
    ]


def _unused(settings: Settings) -> list[str]:
    named = settings.notify_lists() | settings.alerts.channels_named()
    used = {name for key, names in named.items() if not key.startswith("alerts.quiet_hours") for name in names}
    notes = [
        f"channels.{name}: no notify or route names it, so it gets nothing"
        for name in settings.channels
        if name not in used
    ]
    if not settings.alerts.routes:
        notes += [
            f"{kind}.{name}: it has no notify and there is no route, so its alerts go nowhere"
            for kind in ("baselines", "cutoffs")
            for name, section in getattr(settings, kind).items()
            if section.enabled and not section.notify
        ]
    return notes
