"""Posts that are stored together end as they would have one by one."""

import io
import json
import random
from contextlib import closing

import polars as pl
import pyarrow as pa
import pytest

from tsbaseline.config.settings import Settings
from tsbaseline.errors import InputError
from tsbaseline.ingest import ingest, merging
from tsbaseline.ingest.groups import Loader
from tsbaseline.ingest.posts import Body, prepared
from tsbaseline.schedule.instants import parse_instant, zone_named
from tsbaseline.store import open_store

SETTINGS = Settings(timezone="Europe/Berlin", tables={"keyed": {"key": ["host"]}})
NOON = parse_instant("2026-03-02T12:00", zone_named("UTC"))


def load_group(store, table, *given, now=NOON, live=None):
    posts = [prepared(rows, SETTINGS, {}, live) for rows in given]
    with store.atomic():
        Loader(store, SETTINGS, table, now).load(posts)
    return posts


def contents(store, table):
    return store.tables[table].columns, store.db.sql(
        f"FROM {store.scan(table, columns=store.tables[table].columns)} ORDER BY ALL"
    ).pl().rows()


def reading(rng):
    times = ["2026-01-01T00:00:00Z"] * 6 + [
        "01/02/2026",
        "13/02/2026",
        "02/13/2026",
        "2026-10-25 02:30",
        "2026-10-25 02:10",
        "soon",
    ]
    row = {
        "ts": rng.choice(times),
        "host": rng.choice("ab"),
        "v": rng.choice([1, 2, 3, 2.5, "1,234", "1,5", "x", None]),
    }
    return row | ({"more": rng.choice([1, "a"])} if rng.random() < 0.1 else {})


def run(rng):
    hour = lambda: rng.choice([None, f"2026-01-01T0{rng.randrange(4)}:00:00Z"])  # noqa: E731
    status = rng.choice([None, "queued", "running", "success", "failed", "failed", "odd"])
    return {"task": rng.choice("abcd"), "ds": "2026-01-01", "status": status, "start": hour(), "end": hour()}


@pytest.mark.parametrize(("table", "row"), [("plain", reading), ("keyed", reading), ("task_runs", run)])
def test_a_group_ends_as_its_posts_would_one_by_one(tmp_path, table, row):
    rng = random.Random(0)
    posts = [[row(rng) for _ in range(rng.choice([1, 1, 2]))] for _ in range(24)]
    stores = [open_store(f"duckdb:///{tmp_path}/{name}.duckdb", folder=tmp_path) for name in "ab"]
    with closing(stores[0]) as together, closing(stores[1]) as apart:
        grouped = [post for at in (0, 8) for post in load_group(together, table, *posts[at : 8 + 2 * at])]
        alone = [load_group(apart, table, rows)[0] for rows in posts]
        assert [str(post.error) for post in grouped] == [str(post.error) for post in alone]
        assert {bool(post.error) for post in alone} == {True, False}
        assert contents(together, table) == contents(apart, table)


def test_a_bad_post_is_told_its_own_row_and_the_others_share_one_write(store, stored):
    good = {"ts": "2026-01-01T00:00:00Z", "v": 1}
    load_group(store, "m", [good])
    posts = load_group(store, "m", [good], [good, good | {"ts": "soon"}], [{"v": 1}], [good, good], [good | {"v": "x"}])
    assert [post.changed for post in posts] == [1, 0, 0, 2, 0]
    assert str(posts[1].error).startswith("the body, row 2, column 'ts': 'soon' is not a date")
    assert "has no column for ts" in str(posts[2].error)
    assert str(posts[4].error).startswith("the body, row 1, column 'v': 'x' does not fit")
    assert stored("_seq", "m") == [1, 2, 2, 2]


def test_one_post_does_not_settle_the_date_order_of_another(store, stored):
    load_group(store, "m", [{"ts": "2026-01-01T00:00:00Z"}])
    settled, unsettled = load_group(store, "m", [{"ts": "13/02/2026"}], [{"ts": "01/02/2026"}])
    assert settled.changed == 1
    assert "could be day first or month first" in str(unsettled.error)


def test_each_post_of_dependencies_is_a_whole_list(store, stored):
    edges = [("a", "b"), ("a", "c"), ("c", "a")]
    posts = load_group(store, "dependencies", *({"task": task, "upstream": upstream} for task, upstream in edges))
    assert [bool(post.error) for post in posts] == [False, False, True]
    assert stored("task, upstream", "dependencies") == [("a", "c")]


def test_lists_of_several_posts_share_a_write_and_each_hears_of_its_own(store, stored):
    load_group(store, "dependencies", [{"task": task, "upstream": ["x", "y"]} for task in "ab"])
    lists = [("a", ["x", "y"]), ("b", ["z"]), ("c", ["x"]), ("c", ["y", "z", "a"]), (None, ["x"])]
    posts = load_group(store, "dependencies", *({"task": task, "upstream": names} for task, names in lists))
    assert [(post.changed, len(post.notes)) for post in posts] == [(0, 0), (2, 1), (0, 0), (3, 0), (0, 0)]
    assert "row 1, column 'task'" in str(posts[4].error)
    assert stored("task || upstream || _seq", "dependencies") == ["ax1", "ay1", "bz2", "ca2", "cy2", "cz2"]


def test_with_a_key_each_post_learns_what_it_changed(store):
    first, second = ({"ts": "2026-01-01T00:00:00Z", "host": host, "v": 1} for host in "ab")
    load_group(store, "keyed", [first, second])
    assert [post.changed for post in load_group(store, "keyed", first, second | {"v": 2})] == [0, 1]


def test_the_short_way_of_merging_agrees_with_the_long_one(tmp_path, monkeypatch):
    def outcome(name):
        rng = random.Random(1)
        with closing(open_store(f"duckdb:///{tmp_path}/{name}.duckdb", folder=tmp_path)) as store:
            changed = []
            for _ in range(4):
                rows = [run(rng) | {"task": f"t{n}", "owner": rng.choice([None, "x", "y"])} for n in range(150)]
                rows = [row | {"end": row["end"] and row["end"].replace("T0", "T1")} for row in rows]
                changed += [ingest(store, SETTINGS, [row for row in rows if row["status"] != "odd"]).changed]
            return changed, contents(store, "task_runs")

    short = outcome("short")
    monkeypatch.setattr(merging, "_one_step", lambda new, stored: None)
    assert short == outcome("long")


@pytest.mark.parametrize(
    ("row", "live", "is_stamped"),
    [
        ({"ended_at": "2026-03-02T11:59Z"}, None, True),
        ({"ended_at": "2026-03-02T12:00:03Z"}, None, True),
        ({"ended_at": "2026-03-02T11:00Z"}, None, False),
        ({"ended_at": "2026-03-02T11:00Z"}, True, True),
        ({"ended_at": "2026-03-02T11:59Z"}, False, False),
        ({"status": "failed", "started_at": "2026-03-02T08:00Z"}, None, True),
        ({"status": "cleared"}, None, True),
        ({"status": "skipped", "ds": "2026-01-01"}, None, False),
    ],
)
def test_news_is_stamped_and_history_is_not(store, stored, row, live, is_stamped):
    assert load_group(store, "task_runs", {"task": "a", "ds": "2026-03-01"} | row, live=live)[0].changed == 1
    assert stored("recorded_at") == ["2026-03-02 12:00:00" if is_stamped else None]


def test_a_stamp_moves_only_with_news_and_never_over_a_given_one(store, stored):
    start = {"task": "a", "ds": "2026-03-01", "started_at": "2026-03-02T11:59Z"}
    end = start | {"ended_at": "2026-03-02T12:00Z", "status": "failed"}
    own = end | {"task": "b", "recorded_at": "2026-03-02T12:00:01Z"}
    posts = [start, start, end, end, start, own]
    changed = [load_group(store, "task_runs", row, now=NOON + at * 10**6)[0].changed for at, row in enumerate(posts)]
    assert changed == [1, 0, 1, 0, 0, 1]
    assert stored("task, recorded_at") == [("a", "2026-03-02 12:00:02"), ("b", "2026-03-02 12:00:01")]
    assert stored("status, recorded_at", removed=True) == [("running", "2026-03-02 12:00:00")]


def test_a_run_without_times_is_history_among_history(store, stored):
    skipped = {"task": "a", "ds": "2026-03-01", "status": "skipped"}
    old = {"task": "b", "ds": "2026-03-01", "ended_at": "2026-03-02T03:00Z"}
    load_group(store, "task_runs", [skipped, old], [skipped | {"task": "c"}])
    assert stored("task, recorded_at") == [("a", None), ("b", None), ("c", "2026-03-02 12:00:00")]


def test_a_row_with_a_list_in_it_is_not_taken_for_a_wrapper(store):
    row = {"ts": "2026-01-01", "tags": []}
    bodies = [row, row | {"tags": [{"name": "x"}]}, {"rows": [row, row]}, {"rows": []}]
    assert [post.read for post in load_group(store, "m", *(Body(json.dumps(each).encode()) for each in bodies))] == [
        1,
        1,
        2,
        0,
    ]


@pytest.mark.parametrize("kind", ["packed", "nulls", "dictionary"])
def test_a_small_arrow_body_cannot_unpack_without_bound(monkeypatch, kind):
    monkeypatch.setattr("tsbaseline.ingest.arrow.MAX_UNPACKED_BYTES", 1 << 20)
    text = "x" * 2000
    column = {
        "packed": pa.array([text] * 1000),
        "nulls": pa.nulls(60_000_000),
        "dictionary": pa.array([text] * 1000).dictionary_encode(),
    }[kind]
    table, sink = pa.table({"ts": column}), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write(table)
    assert sink.tell() < 10_000
    with pytest.raises(InputError, match="unpacks to more than"):
        prepared(Body(sink.getvalue(), "arrow"), SETTINGS, {})


def test_frames_and_records_share_a_write(store, stored):
    row = {"ts": "2026-01-01T00:00:00Z", "v": 1}
    load_group(store, "m", row)
    load_group(store, "m", pl.DataFrame([row | {"v": 2}]), row | {"v": 3})
    assert stored("v, _seq", "m") == [(1, 1), (2, 2), (3, 2)]
