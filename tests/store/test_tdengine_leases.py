"""Turns between processes on one TDengine database."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tsbaseline.errors import StoreBusy, StoreUnavailable
from tsbaseline.store import Table, open_store
from tsbaseline.store.tables import TIME
from tsbaseline.store.tdengine import leases
from tsbaseline.store.tdengine.link import Link

ENGINE = "running the engine"
LOAD = Table("load", {"ts": TIME, "n": "BIGINT"})
ROW = "SELECT make_timestamptz(1767225600000000) AS ts, {} AS n"
OPEN = "from pathlib import Path; from tsbaseline.store import open_store; store = open_store(input(), folder=Path())\n"
HOLD = f"with store.exclusively({ENGINE!r}, 0):\n print(flush=True); input()"
COUNT_UP = f"""
print(flush=True); input()
for _ in range(10):
    with store.atomic():
        n = store.mark("n") or 0
        store.write("load", {ROW!r}.format(n))
        store.set_marks({{"n": n + 1}})
store.close()
"""


def opened(url):
    return closing(open_store(url, folder=Path()))


def started(url, code):
    process = subprocess.Popen([sys.executable, "-c", OPEN + code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdin.write(f"{url}\n".encode())
    process.stdin.flush()
    assert process.stdout.readline()
    return process


def numbers(url):
    with opened(url) as store:
        return sorted(store.frame(f"FROM {store.scan('load')}")["n"])


def test_a_second_engine_is_refused_until_the_first_has_ended(tdengine_url):
    with opened(tdengine_url) as first, opened(tdengine_url) as second:
        with first.exclusively(ENGINE, 0):
            with pytest.raises(StoreBusy, match=f"another process, on .*, is {ENGINE}"), second.exclusively(ENGINE, 0):
                pass
            first.set_marks({"by": "first"})
        with second.exclusively(ENGINE, 0):
            assert second.mark("by") == "first"


def test_a_killed_holders_claim_lapses(tdengine_url, monkeypatch):
    with opened(tdengine_url) as store:
        with started(tdengine_url, HOLD) as holder:
            holder.kill()
        with pytest.raises(StoreBusy), store.exclusively(ENGINE, 0):
            pass
        monkeypatch.setattr(leases, "LAPSES_S", 1)
        monkeypatch.setattr(leases, "_SAFETY_S", -30)
        with store.exclusively(ENGINE, 30):
            store.set_marks({"by": "second"})
        assert store.mark("by") == "second"


def test_two_processes_writing_at_once_lose_nothing(tdengine_url):
    with opened(tdengine_url) as store:
        store.define(LOAD)
    with started(tdengine_url, COUNT_UP) as first, started(tdengine_url, COUNT_UP) as second:
        for process in (first, second):
            process.stdin.write(b"\n")
            process.stdin.flush()
    assert (first.returncode, second.returncode, numbers(tdengine_url)) == (0, 0, list(range(20)))


@pytest.mark.parametrize("pause", [(11, 11), (0, 11)], ids=["stopped", "asleep"])
def test_a_holder_paused_within_a_write_sends_no_more(tdengine_url, monkeypatch, pause):
    clocks, exchange = leases._clocks, Link.exchange

    def pausing(link, verb, sql, convert):
        if sql.startswith("INSERT") and "USING" in sql:
            monkeypatch.setattr(leases, "_clocks", lambda: tuple(map(sum, zip(clocks(), pause, strict=True))))
        return exchange(link, verb, sql, convert)

    with opened(tdengine_url) as store:
        store.define(LOAD)
        with monkeypatch.context() as patch, store.exclusively(ENGINE, 0):
            patch.setattr(Link, "exchange", pausing)
            with pytest.raises(StoreUnavailable, match="paused"):
                store.write("load", ROW.format(1))
            store.backend._leases._announce()  # As the renewing thread would.
            with pytest.raises(StoreUnavailable, match="paused"):
                store.write("load", ROW.format(2))
        store.write("load", ROW.format(3))
    assert numbers(tdengine_url) == [3]
