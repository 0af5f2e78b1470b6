import csv
import random
from collections import defaultdict
from statistics import mean

import pytest

from tsbaseline.analyses import changes
from tsbaseline.schedule.instants import DAY, HOUR, SECOND
from tsbaseline.store import Range

STATS = "task business_time attempt ts runtime_s avg_runtime_s slowdown_ratio"
AVERAGES = "task ts business_time avg_runtime_s avg_finish_s"
LATER = 30_000 * DAY


def run(day, seconds, kind="scheduled", start=HOUR, **more):
    started_at = day * DAY + start
    times = {"business_time": day * DAY, "started_at": started_at, "ended_at": started_at + seconds * SECOND}
    return {"task": "load", "attempt": 1, "status": "success", "kind": kind, "run_id": kind, **times, **more}


def runtime(row):
    return None if row["started_at"] is None else (row["ended_at"] - row["started_at"]) / SECOND


def mean_of(values):
    known = [value for value in values if value is not None]
    return mean(known) if known else None


def plain_tables(runs):
    by_task = defaultdict(list)
    for row in runs:
        if row["status"] == "success" and row["ended_at"] is not None:
            by_task[row["task"]].append(row)
    stats, averages = [], []
    for task, rows in by_task.items():
        samples = []
        for row in sorted(
            rows, key=lambda r: (r["business_time"], r["kind"] == "scheduled", r["ended_at"], r["attempt"])
        ):
            own, usual = runtime(row), mean_of(samples[-7:])
            ratio = own / usual if usual and own is not None else None
            stats.append((task, row["business_time"], row["attempt"], row["ended_at"], own, usual, ratio))
            if row["kind"] == "scheduled" and own is not None:
                samples.append(own)
        ended = sorted(
            (row for row in rows if row["kind"] == "scheduled"),
            key=lambda r: (r["ended_at"], r["business_time"], r["attempt"]),
        )
        for place, row in enumerate(ended, 1):
            last = ended[max(0, place - 7) : place]
            finish = mean((r["ended_at"] - r["business_time"]) / SECOND for r in last)
            averages.append((task, row["ended_at"], row["business_time"], mean_of(map(runtime, last)), finish))
    return stats, averages


def assert_plain(bench, runs):
    def in_order(rows):
        return sorted(rows, key=lambda row: [-1 if value is None else value for value in row])

    stats, averages = plain_tables(runs)
    assert stats
    for table, columns, expected in (("task_stats", STATS, stats), ("task_averages", AVERAGES, averages)):
        found = in_order(bench.rows(table, columns))
        assert found == [pytest.approx(row, abs=1e-6) for row in in_order(expected)]


def test_the_tables_exist_without_runs_and_when_disabled(bench):
    bench.configure("[analyses.task_stats]\nenabled = false", built_ins=True)
    bench.advance(LATER)
    assert bench.rows("task_stats", STATS) == bench.rows("task_averages", AVERAGES) == []


def test_only_timed_scheduled_successes_take_one_of_the_seven_places(bench):
    bench.write("task_runs", [run(day, 10 * day) for day in range(1, 9)])
    others = [run(day, 999, "backfill") for day in range(9, 99)]
    others += [run(99, 1, status="failed"), run(100, 1, status="skipped"), run(101, 1, started_at=None)]
    bench.write("task_runs", others)
    bench.advance(LATER)
    bench.write("task_runs", [run(102, 100), run(102, 25, "manual", start=5 * HOUR)])
    assert bench.advance(LATER) == 3
    assert bench.rows("task_stats", "ts runtime_s avg_runtime_s slowdown_ratio")[-3:] == [
        (101 * DAY + HOUR + SECOND, None, 50, None),
        (102 * DAY + HOUR + 100 * SECOND, 100, 50, 2),
        (102 * DAY + 5 * HOUR + 25 * SECOND, 25, 50, 0.5),
    ]


def test_shards_are_one_run_that_ends_with_the_last(bench):
    shards = [run(day, 10 + shard, shard=str(shard)) for day in (1, 2) for shard in range(20)]
    straggler = run(2, 100, shard="last")
    bench.write("task_runs", [*shards, straggler | {"status": "running", "ended_at": None}])
    bench.advance(3 * DAY)
    assert bench.rows("task_stats", "runtime_s avg_runtime_s") == [(29, None)]
    bench.write("task_runs", [straggler | {"status": "failed"}])
    assert bench.advance(3 * DAY) == 0
    bench.write("task_runs", [run(2, 100, start=2 * HOUR, shard="last", attempt=2)])
    bench.advance(3 * DAY)
    assert bench.rows("task_stats", "attempt runtime_s avg_runtime_s") == [(1, 29, None), (2, 3700, 29)]
    bench.write("task_runs", [run(1, 0, shard="new", status="running", ended_at=None)])
    bench.advance(3 * DAY)
    assert bench.rows("task_stats", "attempt runtime_s avg_runtime_s") == [(2, 3700, None)]


def test_a_replay_does_not_end_a_sharded_run_at_its_first_shard(bench):
    bench.write("task_runs", [run(1, 10, shard="0"), run(1, 500, shard="1")])
    assert bench.advance(DAY + HOUR + 499 * SECOND) == 0
    assert bench.advance(DAY + HOUR + 500 * SECOND) == 2


def test_a_late_run_rewrites_only_the_rows_that_it_changes(bench):
    bench.write("task_runs", [run(day, 10) for day in range(200) if day != 50])
    bench.advance(LATER)
    seq = bench.store.last_seq("task_stats")
    bench.write("task_runs", [run(50, 80)])
    bench.advance(LATER)
    rewritten = bench.store.scan("task_stats", Range("_seq", seq + 1))
    assert bench.store.row(f"SELECT count(*), max(avg_runtime_s) FROM {rewritten}") == (8, 20)


def test_a_new_run_reads_only_recent_history(bench, monkeypatch):
    bench.write("task_runs", [run(day, 10) for day in range(2000)])
    bench.advance(LATER)
    bench.write("task_runs", [run(2000, 10)])
    scan, sizes = bench.store.scan, []

    def measured(*arguments, **options):
        rows = scan(*arguments, **options)
        sizes.append(bench.store.value(f"SELECT count(*) FROM {rows}"))
        return rows

    monkeypatch.setattr(bench.store, "scan", measured)
    assert bench.advance(LATER) == 2
    assert 8 <= max(sizes) < 60


def test_one_key_can_be_overridden(bench):
    (bench.folder / "mine.sql").write_text(
        """SELECT ended_at, business_time, count(*) OVER (ORDER BY business_time ROWS 9 PRECEDING) AS seen
        FROM window_rows; -- the last ten"""
    )
    bench.write("task_runs", [run(day, 10) for day in range(12)])
    bench.advance(LATER)
    keys = 'sql_file = "mine.sql"\ntrigger = { kind = "data", preceding = 9 }'
    bench.configure(f"[analyses.task_stats]\n{keys}", built_ins=True)
    bench.advance(LATER)
    bench.write("task_runs", [run(12, 10), run(13, 10, status="failed")])
    bench.advance(LATER)
    assert bench.rows("task_stats", "seen") == [(min(seen, 10),) for seen in range(1, 14)]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_runs_and_corrections_gives_the_plain_tables(bench, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(changes, "BATCH_ROWS", 40)
    stored = {}
    for until in range(12 * DAY, 50 * DAY, 7 * DAY):
        batch = {}
        for _ in range(chance.choice([2, 30]) if stored else 90):
            kind = chance.choice(["scheduled"] * 4 + ["manual", "backfill"])
            row = run(chance.randrange(30), chance.randrange(900), kind, start=chance.choice([HOUR, HOUR, 9 * DAY]))
            row |= {"task": chance.choice("ab"), "attempt": chance.choice([1, 1, 1, 2])}
            row |= chance.choice([{}] * 6 + [{"status": "failed"}, {"started_at": None}])
            batch[row["task"], row["business_time"], kind, row["attempt"]] = row
        stored |= batch
        bench.write("task_runs", list(batch.values()))
        bench.advance(until)
        assert_plain(bench, [row for row in stored.values() if row["ended_at"] <= until])
        bench.restart()


@pytest.mark.parametrize("name", ["kata", "emma"])
def test_real_histories_give_the_plain_tables(bench, public_data, name):
    with (public_data / name / "runs.csv").open(encoding="utf-8") as file:
        runs = list(csv.DictReader(file))
    for row in runs:
        row |= {key: bench.at(row[key] or None) for key in ("business_time", "started_at", "ended_at")}
        row |= {"attempt": int(row["attempt"]), "kind": "scheduled", "run_id": "scheduled"}
    random.Random(0).shuffle(runs)
    for part in (runs[:-50], runs[-50:]):
        bench.write("task_runs", part)
        bench.advance(LATER)
    assert_plain(bench, runs)
