import pytest

from tests.service.conftest import eventually, rows_of, run_of, watching
from tsbaseline.service import configuration

TOTALS = """
[analyses.totals]
source = "readings"
trigger = { kind = "sliding", every = "1h" }
sql_file = "sql/totals.sql"
"""
SUM = "SELECT sum(value) AS total FROM window_rows"


@pytest.fixture
def summing(serve, tmp_path):
    (tmp_path / "first").mkdir()
    (tmp_path / "first" / "totals.sql").write_text(SUM)
    (tmp_path / "sql").symlink_to("first")
    service = serve(TOTALS)
    service.project.ingest([{"ts": "2026-03-10T04:10", "value": 2}], into="readings")
    service.settle()
    return service


def test_a_swap_of_links_is_noticed(summing, tmp_path, monkeypatch):
    monkeypatch.setattr(configuration, "SETTLED_S", 0)
    (tmp_path / "second").mkdir()
    (tmp_path / "second" / "totals.sql").write_text(SUM.replace("sum(value)", "sum(value) * 10"))
    (tmp_path / "next").symlink_to("second")
    (tmp_path / "next").replace(tmp_path / "sql")
    eventually(lambda: rows_of(summing, "SELECT total FROM totals") == [(20,)])


def test_a_bad_edit_changes_nothing_and_is_said_until_it_is_mended(summing, configure, tmp_path):
    file, sql = summing.settings.file, tmp_path / "sql" / "totals.sql"
    edits = {
        "not valid TOML": lambda: file.write_text("[analyses"),
        "defines nothing any more|restart": lambda: file.write_text(""),
        "timezone: a change takes a restart": lambda: configure(f'timezone = "Asia/Tokyo"\n{TOTALS}'),
        "the file is empty": lambda: (configure(f'tick = "5m"\n{TOTALS}'), sql.write_text("")),
        "totals.sql": lambda: sql.write_text("SELECT nonsense FROM window_rows"),
    }
    before = summing.settings
    for expected, edit in edits.items():
        edit()
        error = summing.reload()
        assert any(part in error for part in expected.split("|"))
        assert summing.settings is before and summing.health().config_error == error
    summing.project.ingest([{"ts": "2026-03-10T04:20", "value": 3}], into="readings")
    summing.settle()
    assert rows_of(summing, "SELECT total FROM totals") == [(5,)]
    open_notices = "SELECT count(*) FROM events WHERE kind = 'config_error' AND recovered_at IS NULL"
    assert rows_of(summing, open_notices) == [(1,)]
    sql.write_text(SUM)
    assert summing.reload() is None and summing.health().ok
    assert rows_of(summing, open_notices) == [(0,)] and str(summing.settings.tick) == "5m"


def test_a_good_edit_resends_nothing(serve, configure, hook, clock):
    service = serve(watching(hook))
    service.project.ingest([run_of(9)])
    service.settle()
    clock.set("2026-03-10T09:01")
    service.settle()
    sent = len(hook.requests)
    configure(watching(hook).replace('commit = "09:00"', 'commit = "09:00", owner = "finance"'))
    assert service.reload() is None
    service.settle()
    assert len(hook.requests) == sent > 0
