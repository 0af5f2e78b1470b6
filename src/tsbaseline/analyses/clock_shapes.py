"""From the settings of `sliding` and `periodic`, and the query's own range, to their windows."""

from dataclasses import replace
from zoneinfo import ZoneInfo

from tsbaseline.analyses.clock_windows import ClockWindows, EvenWindows, ListedWindows, Window
from tsbaseline.analyses.definitions import Definition
from tsbaseline.config.elements import QueryRange
from tsbaseline.config.triggers import MOST_OVERLAP, PeriodicTrigger, SlidingTrigger
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.grid import CronGrid, Grid, grid_of, slack_of
from tsbaseline.schedule.instants import DAY, Instant

_SAMPLED_PERIODS = 8


def clock_windows(definition: Definition, settings: PeriodicTrigger | SlidingTrigger) -> ClockWindows:
    zone, own = definition.zone, definition.options.window
    if isinstance(settings, SlidingTrigger):
        windows, spans = _sliding(settings, zone), [settings.every, settings.interval or settings.every]
    else:
        windows, spans = _periodic(settings, zone), [settings.every] if settings.every else []
    if own:
        _check_range(definition, own, windows.step)
        windows, spans = _ranged(windows, own, zone), [*spans, own.start, own.end]
    elif definition.options.children and definition.options.children.snapshot:
        windows = _until_fired(windows)
    # An offset in days moves a grid of hours by 24 hours each.
    if settings.every and settings.every.follows_calendar:
        spans.append(settings.offset)
    if settings.every and not any(span.months or (span.days and zone.key != "UTC") for span in spans):
        tick = windows.grid.floor(0)
        start, end, fires_at = windows.window_of(tick - windows.step, tick)
        return EvenWindows(windows.step, end - start, start, fires_at - end)
    return windows


def _periodic(settings: PeriodicTrigger, zone: ZoneInfo) -> ListedWindows:
    offset, every = settings.offset, settings.every
    grid: Grid = grid_of(every, offset, zone) if every else CronGrid(str(settings.cron), offset, zone)
    return ListedWindows(
        grid,
        lambda start, end: Window(start, end, grid.fires_at(end)),
        step=every.about if every else _usual_period(grid),
        length=0,
        reach=0,
        delay=offset.about,
        slack=slack_of(offset, every or Duration()),
    )


def _usual_period(grid: Grid) -> int:
    first = last = grid.next_after(0)
    for _ in range(_SAMPLED_PERIODS):
        last = grid.next_after(last)
    return (last - first) // _SAMPLED_PERIODS


def _sliding(settings: SlidingTrigger, zone: ZoneInfo) -> ListedWindows:
    every, offset, interval = settings.every, settings.offset, settings.interval or settings.every
    grid = grid_of(every, offset, zone)

    def window_of(_: Instant, tick: Instant) -> Window:
        start = grid.fires_at(tick)
        if every.follows_calendar:
            # The offset comes last, so that windows meet even where it lands on a skipped hour or a short month.
            end = grid.fires_at(Duration(interval.months, interval.days).after(tick, zone)) + interval.micros
        else:
            end = interval.after(start, zone)
        return Window(start, end, end)

    reach = offset.about + interval.about
    return ListedWindows(grid, window_of, every.about, interval.about, reach, 0, slack_of(offset, interval, every))


def _ranged(fired: ListedWindows, own: QueryRange, zone: ZoneInfo) -> ListedWindows:
    def window_of(start: Instant, end: Instant) -> Window:
        fires_at = fired.window_of(start, end).fires_at
        return Window(own.start.after(fires_at, zone), own.end.after(fires_at, zone), fires_at)

    return replace(
        fired,
        window_of=window_of,
        length=own.end.about - own.start.about,
        reach=fired.reach + fired.delay + own.end.about,
        delay=-own.end.about,
        slack=fired.slack + slack_of(own.start, own.end),
    )


def _until_fired(fired: ListedWindows) -> ListedWindows:
    """A snapshot is taken at the trigger time, so its window runs on through the delay."""

    def window_of(start: Instant, end: Instant) -> Window:
        window = fired.window_of(start, end)
        return window._replace(end=window.fires_at)

    return replace(fired, window_of=window_of, reach=fired.reach + fired.delay, delay=0)


def _check_range(definition: Definition, own: QueryRange, step: int) -> None:
    if own.end.about - own.start.about > MOST_OVERLAP * step:
        raise definition.mistake("window", f"each row would be in more than the limit of {MOST_OVERLAP:,} windows")
    # A month before the 30th and the 31st of March is the same day; two trigger times would share one window.
    least_step = 28 * DAY if own.end.months else DAY // 2 if own.end.days and definition.zone.key != "UTC" else 0
    if step < least_step:
        unit = "days" if own.end.months else "hours"
        raise definition.mistake("window.end", f"the trigger fires too often for {own.end}; write it in {unit}")
