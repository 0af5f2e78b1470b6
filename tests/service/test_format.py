"""Every release opens the stores of earlier ones whole, and goes on from them.

`formats/N.sql` is a DuckDB store as format N wrote it, and `formats/N.toml` its configuration. They never change.
TSBASELINE_FREEZE=1 writes the two files of the present format if they are missing.
"""

import os
import re
import socket
from contextlib import closing
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import duckdb
import pytest

import tsbaseline
from tests.receivers import HttpReceiver
from tests.service import everything
from tests.service.conftest import eventually, rows_of
from tests.service.everything import START, Load, client_of, compared, configured, listening, meter_lines, time_of
from tsbaseline.schedule.instants import MINUTE, SECOND
from tsbaseline.store import Table, open_store
from tsbaseline.store.migrations import FORMAT_VERSION
from tsbaseline.store.sqltext import identifier

FORMATS = Path(__file__).with_name("formats")
BEATS = 2
FROZEN_AT = time_of(BEATS - 1) + SECOND
FOLDER = "$FOLDER"
MARKS = [
    *("format", "table:", "seq:", "service:", "baselines", "baseline:", "edges", "cutoffs", "cutoff:", "report:"),
    *("analysis:", "analysis events:", "outbox::head", "outbox::page", "pipeline position:", "folder:"),
]


def go_on(service, client, load):
    load.post_beat(client, at_once=1)
    load.wait_for_files(service)
    # What comes at an instant that is already evaluated counts from just after it.
    load.time.value += SECOND
    service.settle()


def build(folder, hook):
    """It ends with `load` failed and the room too hot, both told and neither recovered."""
    file, load = configured(folder, hook), Load(folder, SimpleNamespace(value=START))
    with listening(file, load.time) as (service, place), client_of(place.url, place.token) as client:
        service.settle()
        project = service.project
        project.extend("daily", by="5m", who="operator")
        while load.beat < BEATS:
            go_on(service, client, load)
        project.acknowledge(rows_of(service, "SELECT id FROM events WHERE kind = 'failure'")[0][0], who="operator")
        project.silence("another", duration="1d", who="operator")
        # A file that is made again is another file, so the frozen store must know of none.
        for arrived in (folder / "inbox").iterdir():
            arrived.unlink()
        eventually(lambda: count_of(service, "_folder_files", "NOT gone") == 0)
        service.settle()
    return file


def count_of(service, table, where):
    with service.reading() as store:
        return store.value(f"SELECT count(*) FROM {store.scan(table)} WHERE {where}")


def quoted(value):
    return "NULL" if value is None else "'" + value.replace("'", "''") + "'"


def dumped(folder):
    """As DuckDB holds it, without the product's help."""
    with duckdb.connect(folder / "store.duckdb") as db:
        db.execute("SET TimeZone = 'UTC'")
        tables = db.execute("SELECT schema_name, table_name, sql FROM duckdb_tables() ORDER BY ALL").fetchall()
        lines = [f"CREATE SCHEMA {schema};" for schema in sorted({schema for schema, *_ in tables})]
        for schema, table, definition in tables:
            name = f"{schema}.{identifier(table)}"
            rows = db.execute(f"SELECT COLUMNS(*)::VARCHAR FROM {name}").fetchall()
            values = [", ".join(map(quoted, row)) for row in rows]
            lines += [definition, *([f"INSERT INTO {name} VALUES\n(" + "),\n(".join(values) + ");"] if rows else [])]
        views = "SELECT sql FROM duckdb_views() WHERE NOT internal ORDER BY view_name LIKE '%_current', view_name"
        lines += [definition for (definition,) in db.execute(views).fetchall()]
    return "\n".join([*lines, ""]).replace(str(folder), FOLDER)


def thawed(frozen, folder, hook):
    """Returns the configuration file, and the rows as they were frozen."""
    file = configured(folder, hook, config=frozen.with_suffix(".toml").read_text())
    (folder / "meters.jsonl").write_text("".join(map(meter_lines, range(BEATS))))
    with duckdb.connect(folder / "store.duckdb") as db:
        db.execute(f"BEGIN; {frozen.read_text().replace(FOLDER, str(folder))} COMMIT")
        db.execute("SET TimeZone = 'UTC'")
        held = """SELECT table_name, schema_name, list(column_name) FROM duckdb_columns()
            WHERE schema_name IN ('tsb_stored', 'tsb_removed') GROUP BY ALL"""
        return file, {
            (table, schema == "tsb_removed", tuple(columns)): texts(db, f"{schema}.{identifier(table)}", columns)
            for table, schema, columns in db.execute(held).fetchall()
        }


def texts(db, relation, columns):
    row = ", ".join(map(identifier, columns))
    return sorted(db.execute(f"SELECT row({row})::VARCHAR FROM {relation}").fetchall())


def changed_tables(service, frozen_rows):
    with service.reading() as store:
        return {
            table
            for (table, removed, columns), rows in frozen_rows.items()
            if texts(store.db, store.scan(table, columns=columns, removed=removed), columns) != rows
        }


def declared_tables():
    """The names of all tables that a module defines as it is imported."""
    root, names = Path(tsbaseline.__file__).parent, set()
    for path in root.rglob("*.py"):
        if re.search(r"^\w+(: \w+)? = Table\(", path.read_text(encoding="utf-8"), re.MULTILINE):
            module = import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
            names |= {each.name for each in vars(module).values() if isinstance(each, Table)}
    return names


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    with HttpReceiver() as hook, pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "host")
        file = build(folder, hook)
        if os.environ.get("TSBASELINE_FREEZE") and not (frozen := FORMATS / f"{FORMAT_VERSION}.sql").exists():
            frozen.write_text(dumped(folder))
            frozen.with_suffix(".toml").write_text(everything.CONFIG.lstrip())
        with closing(open_store("duckdb:///store.duckdb", folder=folder)) as store:
            filled = {name for name in store.tables if store.row(f"SELECT 1 FROM {store.scan(name)}")}
            earlier = {name for name in store.tables if store.row(f"SELECT 1 FROM {store.scan(name, removed=True)}")}
            found = SimpleNamespace(tables=set(store.tables), filled=filled, earlier=earlier, marks=store.marks(""))
        load = Load(folder, SimpleNamespace(value=FROZEN_AT), BEATS)
        with listening(file, load.time) as (service, place), client_of(place.url, place.token) as client:
            go_on(service, client, load)
            found.after_one_more_beat = compared(service)
    return found


def test_the_builder_fills_every_table_and_leaves_every_kind_of_mark(built):
    assert (declared_tables() | built.tables) - built.filled == set()
    assert {"_idempotency_keys", "_lineage_memory", "_folder_files", "_threes_state"} <= built.filled
    assert {"task_runs", "totals"} <= built.earlier
    assert [kind for kind in MARKS if not any(name.startswith(kind) for name in built.marks)] == []


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_frozen_store_opens_whole_and_goes_on(version, built, tmp_path, hook):
    file, frozen_rows = thawed(FORMATS / f"{version}.sql", tmp_path, hook)
    load = Load(tmp_path, SimpleNamespace(value=FROZEN_AT), BEATS - 1)
    with listening(file, load.time) as (service, place), client_of(place.url, place.token) as client:
        [(hot,)] = rows_of(service, "SELECT id FROM events WHERE source = 'hot' AND state = 'new'")
        told = rows_of(service, "SELECT DISTINCT key FROM deliveries WHERE key IS NOT NULL")
        # The last beat's requests come again, as after answers that were lost.
        load.acknowledged.add(load.beat)
        load.post_beat(client)
        service.settle()
        assert changed_tables(service, frozen_rows) <= {"pipeline_status"}
        assert hook.requests == []

        go_on(service, client, load)
        assert compared(service) == built.after_one_more_beat
        load.time.value += 15 * MINUTE  # A recovery is held back for a while.
        service.settle()
        assert service.health().problems == []
    sent = [request.body.decode() for request in hook.requests]
    # Only an outbox that remembers the alert tells of its end.
    assert len([body for body in sent if hot in body]) == 1
    assert told and not [key for (key,) in told if key in "".join(sent)]
