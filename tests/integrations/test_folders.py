import os
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tests.service.conftest import eventually, rows_of
from tsbaseline import ConfigError, InputError, Project
from tsbaseline.config.loading import settings_from
from tsbaseline.integrations.folders import arrivals
from tsbaseline.integrations.folders.listing import Lister
from tsbaseline.schedule.instants import DAY, SECOND
from tsbaseline.service import Service


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


class Watching:
    def __init__(self, store, inbox, **keys):
        self.store, self.now = store, time.time_ns() // 1000 + 60 * SECOND
        self.settings = settings_from({"folders": {"f": {"path": str(inbox), "settle": "0s", **keys}}})
        self.lister = Lister(self.settings.folders["f"], inbox)

    def look(self, columns="run_id, attempt", **listed):
        self.now += 3 * SECOND
        listing = replace(self.lister.look(self.now), **listed)
        self.notes = arrivals.store_arrivals(self.store, self.settings, "f", listing, self.now)
        return self.store.frame(f"SELECT {columns} FROM {self.store.scan('task_runs')} ORDER BY ALL").rows()


def test_a_file_counts_once_it_has_its_name_and_is_still(store, inbox):
    watching = Watching(store, inbox, pattern="*.csv*", settle="5s")
    (inbox / "folder.csv").mkdir()
    (inbox / "link.csv").symlink_to("nowhere")
    for name in ("a.csv.part", ".a.csv", "other.txt"):
        (inbox / name).touch()
    assert watching.look() == []
    (inbox / "a.csv.part").rename(inbox / "a.csv")
    for size in range(3):
        (inbox / "a.csv").write_text("x" * size)
        assert watching.look() == []
    assert (watching.look(), watching.look()) == ([], [("a.csv", 1)])


def test_the_same_name_arrives_again_but_a_chmod_or_a_mount_is_no_arrival(store, inbox):
    watching, file = Watching(store, inbox, date="%Y%m%d"), inbox / "20260301.csv"
    file.touch()
    assert len(watching.look(mount_point="/mnt/drop")) == 1
    first = file.stat().st_ctime_ns
    eventually(lambda: file.chmod(0o600) or file.stat().st_ctime_ns > first)
    assert len(watching.look(mount_point="/mnt/drop")) == 1
    away = inbox.rename(inbox.with_name("away"))
    inbox.mkdir()
    with pytest.raises(InputError, match="/mnt/drop is no longer mounted"):
        watching.look(mount_point="/")
    assert len(watching.look(mount_point="/mnt/drop")) == 1
    away.rename(inbox)
    assert len(watching.look()) == 1
    file.write_text("new")
    assert watching.look() == [("20260301.csv", 1), ("20260301.csv", 2)]


def test_the_name_gives_the_business_time_and_an_old_mtime_does_not_date_the_arrival(store, inbox):
    watching = Watching(store, inbox, date="%Y%m%d")
    for name in ("acct12345678_20260301.csv", os.fsdecode(b"\xff20261301")):
        (inbox / name).touch()
        os.utime(inbox / name, (0, 0))
    found = watching.look(f"business_date::TEXT, epoch_us(ended_at) > {watching.now - DAY}")
    assert found == [("2026-03-01", True), (None, True)]
    assert "no date like %Y%m%d is in 1 of" in watching.notes[0]


@pytest.mark.parametrize("copied_in", [False, True])
def test_old_files_are_no_arrivals(store, inbox, monkeypatch, copied_in):
    monkeypatch.setattr(arrivals, "_ARCHIVE_FILES", 2)
    for name in "abc":
        (inbox / name).touch()
        os.utime(inbox / name, (0, 0))
    watching = Watching(store, inbox, look_back="7d" if copied_in else "1s")
    assert watching.look() == watching.look() == []


@pytest.mark.parametrize("keys", [{"date": "%d"}, {"date": "%Y%m%q"}, {"date": "%Y%m%m"}, {"pattern": "a/*"}])
def test_what_could_never_match_is_refused(keys):
    with pytest.raises(ConfigError, match=f"folders.f.{next(iter(keys))}"):
        settings_from({"folders": {"f": {"path": "in", **keys}}})


def configured(inbox, store_url, due):
    file = inbox.with_name("tsbaseline.toml")
    file.write_text(f"""store.url = "{store_url}"
        folders.bank = {{ path = "in", settle = "0s", every = "10ms" }}
        cutoffs.bank = {{ task = "bank", time = "{due:%H:%M}" }}""")
    return file


def test_run_meets_a_cut_off_with_a_file_that_came_before_it_and_reports_a_lost_folder(inbox, store_url):
    due, clock = datetime.now(UTC) + timedelta(hours=1), [time.time_ns() // 1000]
    with Project(configured(inbox, store_url, due), clock=lambda: clock[0]) as project:
        project.run()
        (inbox / "a").touch()
        clock[0] += DAY // 12
        project.run()
        assert project.sql("SELECT status FROM cutoff_current WHERE arrived = 1").rows() == [("met",)]
        assert project.sql("FROM events").is_empty()
        inbox.rename(inbox.with_name("away"))
        assert list(project.run().failures) == ["folders.bank"]


def test_the_service_catches_up_watches_and_reports_a_lost_folder(inbox, store_url):
    (inbox / "while down").touch()
    with Service(configured(inbox, store_url, datetime.now(UTC))) as service:
        assert rows_of(service, "SELECT run_id FROM task_runs") == [("while down",)]
        (inbox / "live").touch()
        eventually(lambda: rows_of(service, "SELECT count(*) FROM task_runs") == [(2,)])
        inbox.rename(inbox.with_name("away"))
        assert "folders.bank is failing" in eventually(lambda: service.health().problems)[0]
