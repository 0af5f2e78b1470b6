import random
from datetime import UTC, date, datetime, timedelta

import pytest

from tsbaseline.errors import InputError
from tsbaseline.ingest.merging import MAX_VERSIONS
from tsbaseline.schedule.instants import to_instant
from tsbaseline.store.tables import BASELINES_MARK

MIDNIGHT = datetime(2026, 3, 1, tzinfo=UTC)


def at(hour):
    return None if hour is None else MIDNIGHT + timedelta(hours=hour)


def run(status, start=None, end=None, recorded=None, task="a", **more):
    times = {"started_at": at(start), "ended_at": at(end), "recorded_at": at(recorded)}
    return {"task": task, "business_time": MIDNIGHT, "status": status, **times, **more}


@pytest.fixture
def versions(store):
    """Each task's versions, oldest first, as (status, start, end, recorded) in hours."""

    def versions(task="a"):
        columns = ["task", "status", "started_at", "ended_at", "recorded_at", "_seq"]
        rows = " UNION ALL ".join(store.scan("task_runs", columns=columns, removed=old) for old in (True, False))
        found = {}
        for name, status, *times, _ in store.db.execute(f"FROM ({rows}) ORDER BY _seq").fetchall():
            hours = [time and (time - MIDNIGHT) / timedelta(hours=1) for time in times]
            found.setdefault(name, []).append((status, *hours))
        return found[task] if task else found

    return versions


def just_after(hour):
    return (timedelta(hours=hour, microseconds=1)) / timedelta(hours=1)


def test_defaults_and_inferred_status(load, stored):
    load("task,date,start,end,Owner\na,2026-03-01,,,me\nb,2026-03-01,2026-03-01 01:00,\nc,2026-03-01,,2026-03-02\n")
    assert stored("task, status, attempt, kind, run_id, shard, owner") == [
        ("a", "queued", 1, "scheduled", "scheduled", None, "me"),
        ("b", "running", 1, "scheduled", "scheduled", None, None),
        ("c", "success", 1, "scheduled", "scheduled", None, None),
    ]


def test_a_business_date_is_local_midnight_and_stays_a_date(load, stored):
    load(
        "task,business_time\na,2026-03-01\nb,2026-03-01 00:00\n", settings={"timezone": "Europe/Berlin"}, timezone="UTC"
    )
    assert stored("business_time, business_date") == [
        ("2026-02-28 23:00:00", date(2026, 3, 1)),
        ("2026-03-01 00:00:00", None),
    ]


def test_a_run_across_the_repeated_hour_ends_after_it_starts(load, stored):
    load("task,date,start,end\na,2026-10-25,2026-10-25 02:50,2026-10-25 02:10\n", timezone="Europe/Berlin")
    assert stored("started_at, ended_at") == [("2026-10-25 00:50:00", "2026-10-25 01:10:00")]


def test_mapping_covers_headers_and_words(load, stored):
    mapping = {"Was": "task", "when": "business_time", "status:DONE_OK": "success", "kind:n": "manual"}
    load("Was,When,name,status,kind\na,2026-03-01,x,done_ok,N\n", mapping=mapping)
    assert stored("task, name, status, run_id") == [("a", "x", "success", "manual")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (run("success", 2, 1), "column 'ended_at': '2026-03-01T?.*' is before the start"),
        (run("odd"), "column 'status': 'odd' is not a known status"),
        (run("success", task=" "), "column 'task': the value is missing"),
        (run("success", attempt=1.5), "column 'attempt': '1.5' is not a whole number"),
        (run("success", kind="odd"), "column 'kind'"),
        (run("running", 9), "column 'started_at': .* is after the end given in another row"),
    ],
)
def test_bad_rows(load, stored, row, message):
    with pytest.raises(InputError, match=f"row 2, {message}"):
        load([run("success", 1, 2), row])
    result = load([run("success", 1, 2), row], skip_bad=True)
    assert (result.changed, result.rejected) == (1, 1)
    assert stored("status, started_at") == [("success", "2026-03-01 01:00:00")]


def test_airflow_exports(load, stored):
    load(
        "dag_id,task_id,run_id,map_index,try_number,max_tries,state,start_date,end_date\n"
        "d,t,scheduled__2026-03-01T00:00:00+00:00,-1,0,2,upstream_failed,,\n"
        "e,t,manual__2026-03-01T09:00:00+00:00,3,2,2,up_for_retry,2026-03-01 09:01,2026-03-01 09:02\n"
        "f,t,backfill__2026-03-01T00:00:00+00:00,-1,1,0,,2026-03-01 09:01,2026-03-01 09:02\n"
    )
    assert stored("task, business_time, kind, shard, attempt, max_attempts, status") == [
        ("d.t", "2026-03-01 00:00:00", "scheduled", None, 1, 3, "cancelled"),
        ("e.t", "2026-03-01 09:00:00", "manual", "3", 2, 3, "failed"),
        ("f.t", "2026-03-01 00:00:00", "backfill", None, 1, 1, "cleared"),
    ]


@pytest.mark.parametrize("name", ["emma/runs.csv", "kata/runs.csv", "airflow/task_instance.csv", "airflow/dag_run.csv"])
def test_public_histories_load_once(load, store, public_data, name):
    lines = len((public_data / name).read_text().splitlines())
    assert load(public_data / name).read == lines - 1
    assert load(public_data / name).changed == 0
    assert store.last_seq("task_runs") == 1


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(
    ("rows", "last"),
    [
        ([run("running", 1), run("success", end=2)], ("success", 1, 2, None)),
        ([run("success", end=2), run("running", 1), run("queued")], ("success", 1, 2, None)),
        ([run("running", 1), run("queued")], ("running", 1, None, None)),
        ([run("failed", 1, 2), run(None, end=3)], ("failed", 1, 3, None)),
        ([run("failed", 1, 2), run("success")], ("success", 1, 2, None)),
        ([run("failed", 1, 3, 5), run("success", 1, 2, 4)], ("failed", 1, 3, 5)),
        ([run("success", 1, 2), run("cleared"), run("running", 1)], ("cleared", 1, 2, just_after(2))),
        ([run("success", 1, 2), run("cleared", end=3)], ("cleared", 1, 3, 3)),
        ([run("success", 1, 2), run("cleared"), run("running", 5)], ("running", 5, None, just_after(2))),
        (
            [run("success", 1, 2), run("cleared", recorded=3), run("failed", end=6), run("running", 5)],
            ("failed", 5, 6, 3),
        ),
    ],
)
def test_rows_of_a_run_merge(load, versions, rows, last, apart):
    for batch in [[row] for row in rows] if apart else [rows]:
        load(batch)
    assert versions()[-1] == last
    assert load(rows).changed == 0


def test_a_clear_is_stamped_once_after_what_was_evaluated(load, store, versions):
    load([run("success", 1, 2)])
    for hour in (7, 9):
        store.set_marks({BASELINES_MARK: {"until": to_instant(at(hour))}})
        load([run("cleared")])
    assert versions() == [("success", 1, 2, None), ("cleared", 1, 2, just_after(7))]


def test_an_old_file_does_not_undo_a_clear_or_its_rerun(load, versions):
    for row in (run("success", 1, 2), run("cleared"), run("running", 5), run("success", end=6)):
        assert load([row]).changed == 1
        assert load([run("success", 1, 2)]).changed == 0
    assert versions()[-1] == ("success", 5, 6, just_after(2))


def test_an_old_clear_does_not_undo_the_rerun(load, versions):
    old = [run("success", 1, 2), run("cleared")]
    load(old)
    load([run("success", 5, 6)])
    assert load(old).changed == 0
    assert load([run("cleared")]).changed == 1
    assert versions()[-1] == ("cleared", 5, 6, just_after(6))


def test_a_rerun_recorded_before_the_stamp_of_its_clear_counts(load, store, versions):
    store.set_marks({BASELINES_MARK: {"until": to_instant(at(12))}})
    for row in (run("success", 1, 2), run("cleared"), run("running", 5, None, 5), run("success", None, 6, 6)):
        load([row])
    assert versions()[-1] == ("success", 5, 6, just_after(12))


def test_each_recorded_time_leaves_a_version(load, store, versions):
    rows = [run("running", 5, None, 5), run("running", 1, None, 1), run("cleared", recorded=3), run("success", 1, 2, 2)]
    load(rows)
    assert versions() == [("running", 1, None, 1), ("success", 1, 2, 2), ("cleared", 1, 2, 3), ("running", 5, None, 5)]
    assert load(rows).changed == 0
    assert store.last_seq("task_runs") == 4


def test_heartbeats_take_a_bounded_number_of_writes(load, store, versions):
    rows = [run("queued", recorded=0.5), *(run("running", 1, None, hour) for hour in range(1, 300))]
    load([*rows, run("success", 1, 300, 300)])
    assert store.last_seq("task_runs") == MAX_VERSIONS
    assert versions()[:2] == [("queued", None, None, 0.5), ("running", 1, None, 1)]
    assert versions()[-1] == ("success", 1, 300, 300)
    assert load(rows).changed == 0


def random_history(dice, task, stamped):
    """Lives of one run, each but the last ended by a clear, with rows repeated and missing."""
    rows = []
    for life in range(dice.randint(1, 3)):
        start = 10 * life + 1
        if life:
            rows.append(run("cleared", recorded=start - 2 if stamped else None, task=task))
        outcomes = [(dice.choice(["success", "failed"]), dice.choice([start, None]), start + 2) for _ in range(2)]
        steps = [
            ("running", start, None),
            *dice.choices([("queued", None, None), ("running", start, None), *outcomes], k=3),
        ]
        for step, values in enumerate(steps[: dice.randint(1, 4)]):
            rows.append(run(*values, start + step if stamped else None, task, note=dice.choice([None, "x", "y"])))
    return rows


def merged_plainly(rows):
    rank = {None: -1, "queued": 0, "running": 1}
    state = dict.fromkeys(["status", "started_at", "ended_at", "note"])
    for row in rows:
        if state["status"] == "cleared" and row["status"] == "running" and row["started_at"] > state["started_at"]:
            state |= {"status": None, "ended_at": None}
        status = max(row["status"], state["status"], key=lambda word: rank.get(word, 2))
        state |= {name: row[name] for name in state if row.get(name) is not None} | {"status": status}
    return tuple(state.values())


@pytest.mark.parametrize("stamped", [False, True])
@pytest.mark.parametrize("delivery", ["whole", "pieces", "growing"])
def test_merging_agrees_with_a_plain_fold(load, store, stamped, delivery):
    dice = random.Random(6)
    histories = {f"t{n}": random_history(dice, f"t{n}", stamped) for n in range(300)}
    for first, last in [(0, 20)] if delivery == "whole" else [(0, 2), (2, 5), (5, 6), (6, 9), (9, 20)]:
        batch = [row for rows in histories.values() for row in rows[first if delivery == "pieces" else 0 : last]]
        if stamped:
            dice.shuffle(batch)
        load(batch)
        seq = store.last_seq("task_runs")
        assert (load(batch).changed, store.last_seq("task_runs")) == (0, seq)
    query = f"SELECT task, status, started_at, ended_at, note FROM {store.scan('task_runs')}"
    found = {task: tuple(values) for task, *values in store.db.execute(query).fetchall()}
    assert found == {task: merged_plainly(rows) for task, rows in histories.items()}
