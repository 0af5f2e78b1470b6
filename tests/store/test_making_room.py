import pytest

from tsbaseline.store import Table, open_store
from tsbaseline.store import store as opening
from tsbaseline.store.tables import BUILT_IN, DELIVERIES, TIME


@pytest.mark.parametrize("name", ["deliveries", "Deliveries"])
def test_a_users_table_that_has_a_new_built_in_ones_name_is_kept_whole(store_url, tmp_path, monkeypatch, name):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(opening, "BUILT_IN", [table for table in BUILT_IN if table is not DELIVERIES])
        store = open_store(store_url, folder=tmp_path)
        store.define(Table(name, {"day": TIME, "van": "VARCHAR", "parcels": "BIGINT"}, time="day", key=("van",)))
        store.define(Table("my_deliveries", {"ts": TIME}))
        for parcels in (3, 4):
            store.write(name, f"SELECT TIMESTAMPTZ '2026-03-01 00:00Z' AS day, 'a' AS van, {parcels} AS parcels")
        store.close()

    store, moved = open_store(store_url, folder=tmp_path), f"my_{name}_"
    assert store.tables[DELIVERIES.name] == DELIVERIES
    assert store.value(f"SELECT count(*) FROM {store.scan(DELIVERIES.name)}") == 0
    for removed, parcels in ((False, 4), (True, 3)):
        assert store.db.sql(f"SELECT van, parcels FROM {store.scan(moved, removed=removed)}").fetchall() == [
            ("a", parcels)
        ]
    assert store.write(moved, "SELECT TIMESTAMPTZ '2026-03-01 00:00Z' AS day, 'a' AS van, 5 AS parcels") == 1
    assert store.last_seq(moved) == 3
    store.close()
