import io
from datetime import UTC, datetime, timedelta

import polars as pl

from tsbaseline.baselines.explanation import Explanation
from tsbaseline.cli.gantt import show_gantt
from tsbaseline.cli.terminal import Screen


def minute(number):
    return datetime(2026, 3, 1, tzinfo=UTC) + timedelta(minutes=number)


def chart(path, *, now, warn, commit, blocking, every_task=False):
    rows = [(task, state, minute(start), minute(end), 540.0) for task, state, start, end in path]
    frame = pl.DataFrame(rows, schema=["task", "state", "start", "end", "slack_s"], orient="row")
    times = minute(0), minute(now), "safe", minute(warn), minute(commit)
    screen = Screen(io.StringIO())
    show_gantt(screen, Explanation("b", *times, "", blocking_task=blocking, critical_path=frame), every_task=every_task)
    return screen.stream.getvalue().splitlines()


def test_bars_waits_and_marks_stand_at_their_times():
    # The chart is 60 characters wide, so here each is a minute.
    path = [("a", "success", 0, 10), ("b", "running", 15, 30), ("c", "pending", 35, 50)]
    assert chart(path, now=20, warn=54, commit=59, blocking="b") == [
        "task  state    start  end    slack  00:00                                                  00:59",
        "a     success  00:00  00:10     9m  ##########          |                                 :    !",
        "b     running  00:15  00:30     9m            .....#####==========                        :    !",
        "c     pending  00:35  00:50     9m                      |         .....===============    :    !",
        "",
        "# ran  = predicted  . waiting  | now 00:20  : warn 00:54  ! commit 00:59",
    ]


def test_a_long_path_is_folded_round_what_matters():
    path = [
        (f"t{n}", "success" if n < 6000 else "pending", n + 500 * (n > 1234), n + 1 + 500 * (n >= 1234))
        for n in range(10000)
    ]
    marks = {"now": 6500, "warn": 11000, "commit": 12000, "blocking": "t6000"}
    tasks = [line.split()[0] for line in chart(path, **marks)[1:-2]]
    assert len(tasks) < 40
    assert {"t0", "t1234", "t6000", "t9999"} <= set(tasks)
    assert sum(int(task[1:].replace(",", "")) if task[0] == "(" else 1 for task in tasks) == 10000
    assert len(chart(path, **marks, every_task=True)) == 10003
