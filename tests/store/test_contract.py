"""What every backend must do."""

import random

import pytest

from tsbaseline.errors import QueryError, StoreError
from tsbaseline.schedule.instants import SECOND
from tsbaseline.store import Range, Table, migrations, open_store
from tsbaseline.store.sqltext import literal, timestamp
from tsbaseline.store.tables import TIME

T0 = 1_767_225_600 * SECOND
COLUMNS = {"ts": TIME, "host": "VARCHAR", "cpu": "DOUBLE"}
KEYED = Table("load", COLUMNS, key=("host",))
UNKEYED = Table("load", COLUMNS)


def rows(*values):
    listed = ", ".join(
        f"({timestamp(T0 + second * SECOND)}, {'NULL' if host is None else literal(host)}, {cpu})"
        for second, host, cpu in values
    )
    return f"SELECT * FROM (VALUES {listed}) t(ts, host, cpu)"


def held(store, *ranges, removed=False):
    scan = store.scan("load", *ranges, removed=removed)
    return store.db.execute(f"SELECT (epoch_us(ts) - {T0}) // {SECOND}, host, cpu FROM {scan} ORDER BY ALL").fetchall()


def test_same_time_and_key_replace_and_the_old_row_is_kept_apart(store):
    store.define(KEYED)
    store.write("load", rows((0, "a", 1), (0, "b", 2), (0, None, 5)))
    assert store.write("load", rows((0, "a", 3), (0, None, 6))) == 2
    assert held(store) == [(0, "a", 3), (0, "b", 2), (0, None, 6)]
    assert held(store, Range("_seq", 2)) == [(0, "a", 3), (0, None, 6)]
    assert held(store, Range("_removed_seq", 2), removed=True) == [(0, "a", 1), (0, None, 5)]


def test_writing_the_same_rows_again_changes_nothing(store):
    store.define(KEYED)
    store.write("load", rows((0, "a", 1)))
    assert store.write("load", rows((0, "a", 1))) == 0
    assert store.last_seq("load") == 1


def test_without_a_key_equal_rows_are_all_kept(store):
    store.define(UNKEYED)
    store.write("load", rows((0, "a", 1), (0, "a", 1)))
    store.write("load", rows((0, "a", 1)))
    assert held(store) == [(0, "a", 1)] * 3


@pytest.mark.parametrize("table", [KEYED, UNKEYED], ids=["keyed", "unkeyed"])
def test_random_writes_agree_with_a_list(store, table):
    store.define(table)
    rng, model = random.Random(1), []
    for _ in range(25):
        start = rng.randrange(6)
        span = Range("ts", T0 + start * SECOND, T0 + (start + 3) * SECOND)
        new = list({(start + rng.randrange(3), rng.choice("abc")): rng.randrange(2) for _ in range(3)}.items())
        action = rng.choice(["write", "replace", "remove"])
        if action != "write":
            model = [row for row in model if not (start <= row[0] < start + 3 and row[1] == "a")]
        if action == "remove":
            store.remove("load", span, where="host = 'a'")
        else:
            model = [row for row in model if table.key is None or row[:2] not in dict(new)]
            model += [(*key, cpu) for key, cpu in new]
            query = rows(*((*key, cpu) for key, cpu in new))
            store.write("load", query, span, replacing="host = 'a'" if action == "replace" else None)
        assert held(store) == sorted(model)


def test_any_text_comes_back_whole(store):
    store.define(KEYED)
    names = ["a.b", "it's", 'say "hi"', "back\\slash", "任务", "x" * 500, "", "nul\0byte", "NULL"]
    store.write("load", rows(*((0, name, 1) for name in names)))
    assert sorted(host for _, host, _ in held(store)) == sorted(names)


def test_tables_columns_and_marks_survive_a_restart(store_url, tmp_path):
    store = open_store(store_url, folder=tmp_path)
    store.define(KEYED)
    store.write("load", rows((0, "a", 1)))
    store.define(Table("load", {"zone": "VARCHAR"}, key=("host",)))
    store.set_marks({"kept": {"until": 5}, "gone": 1})
    store.set_marks({"gone": None})
    store.close()
    store = open_store(store_url, folder=tmp_path)
    assert (store.mark("kept"), store.mark("gone"), store.last_seq("load")) == ({"until": 5}, None, 1)
    with store.query("SELECT * EXCLUDE (ts) FROM load") as result:
        assert result.fetchall() == [("a", 1, None)]
    store.close()


@pytest.mark.parametrize(
    "sql",
    [
        "DROP VIEW load",
        "SELECT 1; SELECT 2",
        "SET TimeZone = 'Asia/Tokyo'",
        "WITH gone AS (DELETE FROM tsb_stored.load RETURNING *) SELECT * FROM gone",
        "SELECT * FROM read_text('{file}')",
        "COPY load TO '{file}'",
    ],
)
def test_a_query_cannot_write_or_reach_files(store, tmp_path, sql):
    file = tmp_path / "private.txt"
    file.write_text("private")
    store.define(KEYED)
    store.write("load", rows((0, "a", 1)))
    with pytest.raises(QueryError), store.query(sql.format(file=file)) as result:
        result.fetchall()
    assert (held(store), file.read_text()) == ([(0, "a", 1)], "private")


def test_a_query_may_pivot(store):
    store.define(KEYED)
    store.write("load", rows((0, "a", 1), (0, "b", 2)))
    with store.query("PIVOT (SELECT host, cpu FROM load) ON host USING sum(cpu)") as result:
        assert result.fetchall() == [(1, 2)]


def test_an_older_format_is_migrated_and_a_newer_one_refused(store_url, tmp_path, monkeypatch):
    open_store(store_url, folder=tmp_path).close()
    with monkeypatch.context() as later_release:
        later_release.setattr(migrations, "FORMAT_VERSION", migrations.FORMAT_VERSION + 1)
        step = {migrations.FORMAT_VERSION - 1: lambda backend: backend.write_marks({"migrated": True})}
        later_release.setattr(migrations, "MIGRATIONS", step)
        store = open_store(store_url, folder=tmp_path)
        assert store.mark("migrated")
        store.close()
    with pytest.raises(StoreError, match="upgrade tsbaseline"):
        open_store(store_url, folder=tmp_path)
