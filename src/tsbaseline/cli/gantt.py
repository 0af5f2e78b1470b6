"""The critical path as a text Gantt chart."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from heapq import nlargest
from itertools import groupby
from typing import TYPE_CHECKING

from tsbaseline.cli.terminal import GAP, STATUS_STYLES, Cell, Screen, Styled
from tsbaseline.schedule.durations import spoken

if TYPE_CHECKING:
    from tsbaseline.baselines.explanation import Explanation

_LEGEND = ("ran", "predicted", "waiting", "now", "warn", "commit")
_DRAWN, _PLAIN = "█░·│┊┃", "#=.|:!"
_STYLES = ("", "cyan", "dim", "cyan", "yellow", "red")
_STATE_STYLES = {"running": "cyan", "failed": "red", "pending": "dim", "skipped": "dim"}
_FINISHED = ("success", "skipped")
_MOST_TASKS, _LONGEST_KEPT = 40, 10
_NARROWEST, _WIDEST = 20, 60


@dataclass(frozen=True)
class _Bar:
    """Times are seconds since 1970. It waits from `ready`, and is real up to `real_until`."""

    task: str
    state: str
    ready: float
    start: float
    real_until: float
    end: float
    slack_s: float


def show_gantt(screen: Screen, explanation: "Explanation", *, every_task: bool) -> None:
    bars = _bars(explanation)
    if not bars:
        return
    if not every_task and len(bars) > _MOST_TASKS:
        bars = _folded(bars, explanation.blocking_task)
    marks = {"warn": explanation.warn_at.timestamp(), "commit": explanation.commit_at.timestamp()}
    if explanation.finished_at is None:
        marks["now"] = explanation.at.timestamp()
    times = [*marks.values(), *(time for bar in bars for time in (bar.start, bar.end))]
    first, last = min(times), max(times)

    def clock(time: float) -> str:
        moment = datetime.fromtimestamp(time, explanation.at.tzinfo)
        return f"{moment:%H:%M}" if last - first < timedelta(days=1).total_seconds() else f"{moment:%m-%d %H:%M}"

    rows: list[list[Cell]] = [[Styled(name, "bold") for name in ("task", "state", "start", "end", "slack")]]
    for bar in bars:
        late = "red" if bar.slack_s < 0 else "yellow" if bar.slack_s < marks["commit"] - marks["warn"] else ""
        task = Styled(bar.task, STATUS_STYLES[explanation.status] if bar.task == explanation.blocking_task else "")
        state = Styled(bar.state, _STATE_STYLES.get(bar.state, ""))
        rows.append([task, state, clock(bar.start), clock(bar.end), Styled(spoken(bar.slack_s), late)])
    (header, *lines), used = screen.aligned(rows, right={4})
    width = max(_NARROWEST, min(_WIDEST, screen.columns - used - len(GAP))) if screen.columns else _WIDEST
    symbols = {
        kind: screen.paint(symbol, style)
        for kind, symbol, style in zip(_LEGEND, _DRAWN if screen.draws else _PLAIN, _STYLES, strict=True)
    }

    def cell(time: float) -> int:
        return max(0, round((time - first) / (last - first or 1) * (width - 1)))

    empty = [" "] * width
    for kind, time in marks.items():
        empty[cell(time)] = symbols[kind]
    axis = clock(first) + " " + clock(last).rjust(width - len(clock(first)) - 1)
    screen.write(header + GAP + screen.paint(axis, "dim"))
    for line, bar in zip(lines, bars, strict=True):
        cells, start = list(empty), cell(bar.start)
        end = max(cell(bar.end), start + 1)
        real = end if bar.state in _FINISHED else cell(bar.real_until)
        for index in range(cell(bar.ready), start):
            cells[index] = symbols["waiting"] if cells[index] == " " else cells[index]
        cells[start:end] = (symbols["ran" if index < real else "predicted"] for index in range(start, end))
        screen.write((line + GAP + "".join(cells)).rstrip())
    shown = [kind for kind in _LEGEND if kind != "now" or kind in marks]
    screen.write()
    screen.write(
        GAP.join(f"{symbols[kind]} {kind}" + (f" {clock(marks[kind])}" if kind in marks else "") for kind in shown)
    )


def _bars(explanation: "Explanation") -> list[_Bar]:
    if explanation.critical_path is None:
        return []
    bars: list[_Bar] = []
    for task, state, start, end, slack_s in explanation.critical_path[
        "task", "state", "start", "end", "slack_s"
    ].rows():
        start, end = start.timestamp(), end.timestamp()
        real_until = end if state in _FINISHED else explanation.at.timestamp() if state == "running" else start
        bars.append(_Bar(task, state, bars[-1].end if bars else start, start, real_until, end, slack_s))
    return bars


def _folded(bars: list[_Bar], blocking_task: str | None) -> list[_Bar]:
    """Keep both ends, the blocking task's neighbours and the longest tasks; each stretch between becomes one bar."""
    numbers = range(len(bars))
    kept = {*numbers[:2], *numbers[-3:], *nlargest(_LONGEST_KEPT, numbers, lambda n: bars[n].end - bars[n].ready)}
    blocking = next((n for n in numbers if bars[n].task == blocking_task and bars[n].state not in _FINISHED), None)
    if blocking is not None:
        kept.update(range(blocking - 2, blocking + 3))
    folded = []
    for is_kept, group in groupby(numbers, kept.__contains__):
        stretch = [bars[number] for number in group]
        if is_kept or len(stretch) == 1:
            folded += stretch
            continue
        first, last = stretch[0], stretch[-1]
        state = first.state if all(bar.state == first.state for bar in stretch) else "various"
        real_until = last.end if last.state in _FINISHED else first.real_until
        slack_s = min(bar.slack_s for bar in stretch)
        folded.append(_Bar(f"({len(stretch):,} tasks)", state, first.ready, first.start, real_until, last.end, slack_s))
    return folded
