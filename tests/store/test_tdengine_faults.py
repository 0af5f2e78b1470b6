"""Connections that break or freeze, wrong logins, and processes that end abruptly."""

import os
import select
import signal
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from types import SimpleNamespace
from urllib.parse import quote
from uuid import uuid4

import pytest

from tests.store.relay import Relay
from tsbaseline.errors import ConfigError, StoreError, StoreUnavailable
from tsbaseline.store import Table, open_store
from tsbaseline.store.tables import TIME
from tsbaseline.store.tdengine import leases
from tsbaseline.store.tdengine.address import Address
from tsbaseline.store.tdengine.dialect import text
from tsbaseline.store.tdengine.link import Link
from tsbaseline.store.tdengine.session import Session

PASSWORD = "Se1@:?#%41&=+[]{},;$cret"
COUNT = 60_000
ROWS = f"SELECT make_timestamptz(1767225600000000 + range) AS ts, range AS n FROM range({COUNT})"
WHOLE = (COUNT, COUNT)
ASK = """
import sys
from tsbaseline.store.tdengine.address import Address
from tsbaseline.store.tdengine.link import Link
Link(Address.parse(input()), 600).rows("SHOW DATABASES")
"""


@pytest.fixture
def relay(tdengine_url):
    if not tdengine_url.startswith("taosws:"):
        pytest.skip("the native client learns the server's own address, and goes round a relay")
    with closing(Relay(tdengine_url)) as relay:
        yield relay


@pytest.fixture
def silent_url():
    """A port that takes connections and never answers, and its socket."""
    pytest.importorskip("taosws")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield f"taosws://root:{quote(PASSWORD, safe='')}@127.0.0.1:{listener.getsockname()[1]}/db", listener


def opened(url, timeout_s=30):
    return closing(open_store(url, folder=Path(), timeout_s=timeout_s))


def counted(store):
    return store.row(f"SELECT count(*), count(DISTINCT n) FROM {store.scan('load')}")


def assert_no_password(error):
    assert "cret" not in "".join(traceback.format_exception(error)) + repr(error)


@pytest.mark.parametrize("key", [None, ("n",)], ids=["unkeyed", "keyed"])
def test_a_cut_in_a_write_or_a_read_is_ridden_out(relay, key):
    with opened(relay.url) as store:
        store.define(Table("load", {"ts": TIME, "n": "BIGINT"}, key=key))
        relay.after(1_000_000, relay.cut)
        store.write("load", ROWS)
        assert relay.has_struck
    with opened(relay.url) as store:
        relay.after(1_000_000, relay.cut)
        assert counted(store) == WHOLE
        assert relay.has_struck


@pytest.mark.parametrize("fault", ["freeze", "go_down"])
def test_an_outage_is_an_error_and_never_a_short_result(relay, tdengine_url, fault, monkeypatch):
    with opened(relay.url, timeout_s=3) as store:
        store.define(Table("load", {"ts": TIME, "n": "BIGINT"}, key=("n",)))
        relay.after(1_000_000, getattr(relay, fault))
        with pytest.raises(StoreUnavailable, match=r"within 3s.*safe to repeat"):
            store.write("load", ROWS)
    relay.recover()
    with monkeypatch.context() as later:
        later.setattr(leases.Leases, "_rival", lambda *_: None)  # The claim has lapsed.
        with opened(tdengine_url) as store:
            store.write("load", ROWS)
        with opened(relay.url, timeout_s=3) as store:
            relay.after(1_000_000, getattr(relay, fault))
            with pytest.raises(StoreUnavailable):
                counted(store)
            relay.recover()
            assert counted(store) == WHOLE


def test_ctrl_c_gives_a_claim_up_without_the_server(relay):
    with opened(relay.url, timeout_s=600) as store, pytest.raises(KeyboardInterrupt), store.atomic():
        relay.freeze()
        assert relay.swallowed.wait(30)
        raise KeyboardInterrupt


def test_a_silent_server_is_given_up(silent_url):
    with pytest.raises(StoreUnavailable, match=r"TDengine at 127.0.0.1:\d+ did not answer within 0.5s") as raised:
        open_store(silent_url[0], folder=Path(), timeout_s=0.5)
    assert_no_password(raised.value)


@pytest.mark.parametrize("verb", ["close", "interrupt"])
def test_another_thread_can_end_the_wait(silent_url, verb):
    url, listener = silent_url
    with closing(Link(Address.parse(url), 600)) as link, ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(link.rows, "SHOW DATABASES")
        with listener.accept()[0]:
            getattr(link, verb)()
            assert isinstance(waiting.exception(30), StoreUnavailable)


def test_ctrl_c_does_not_wait_for_parallel_statements(silent_url):
    def statements():
        yield from ["SELECT 1"] * 6
        silent_url[1].accept()[0].close()
        raise KeyboardInterrupt

    with ThreadPoolExecutor(1) as threads, closing(Session(Link(Address.parse(silent_url[0]), 600), None)) as session:
        assert isinstance(threads.submit(session.execute_all, statements()).exception(15), KeyboardInterrupt)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])
def test_a_hanging_connector_ends_with_its_parent_and_shows_no_password(silent_url, ending):
    url, listener = silent_url
    command = [sys.executable, "-c", f"import signal; signal.signal(2, signal.default_int_handler){ASK}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as parent:
        print(url, file=parent.stdin, flush=True)
        with listener.accept()[0]:
            (child,) = " ".join(map(Path.read_text, Path(f"/proc/{parent.pid}/task").glob("*/children"))).split()
            listing = "".join(Path(f"/proc/{child}/{part}").read_text() for part in ("cmdline", "environ"))
            with open(os.pidfd_open(int(child))) as ended:
                parent.send_signal(getattr(signal, ending))
                assert select.select([ended], [], [], 30)[0]
        assert "connector.py" in listing
        assert PASSWORD not in listing and "cret" not in parent.stderr.read()


def test_a_missing_connector_names_the_extra(silent_url, tmp_path, monkeypatch):
    (tmp_path / "taosws.py").write_text("raise ModuleNotFoundError('taosws')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(StoreError, match=r"extra \[tdengine\]"):
        open_store(silent_url[0], folder=tmp_path)


@pytest.mark.parametrize("password", [PASSWORD, "12/cret", "cret#", "cret?", "[cret", "cret%0A", "cret\udcff"])
def test_a_mistaken_url_is_not_repeated(password):
    with pytest.raises(ConfigError) as raised:
        Address.parse(f"taosws://root:{password}@127.0.0.1/db")
    assert_no_password(raised.value)


def test_a_password_of_odd_characters_logs_in_and_a_wrong_one_is_refused(tdengine_url):
    address, user = Address.parse(tdengine_url), f"u{uuid4().hex[:12]}"
    place = f"{address.host}:{address.port}/{address.database}"
    with closing(Link(address, 30)) as admin:
        admin.execute(f"CREATE USER {user} PASS {text(PASSWORD)}")
        try:
            own = Address.parse(f"{address.scheme}://{user}:{quote(PASSWORD, safe='')}@{place}")
            assert own == Address.parse(f"{address.scheme}://{user}@{place}", PASSWORD)
            assert "cret" not in f"{own} {own!r}"
            with closing(Link(own, 30)) as link:
                assert link.rows("SELECT CURRENT_USER()")[0][0].startswith(user)
            wrong = PASSWORD + "x"
            with pytest.raises(StoreError, match="refused the user") as raised:
                open_store(f"{address.scheme}://{user}@{place}", folder=Path(), password=wrong)
            assert_no_password(raised.value)
        finally:
            admin.execute(f"DROP USER {user}")


# A broken link to one node, no management node, a stopped vnode, and a time-out and a fault in replication.
@pytest.mark.parametrize("code", [0x0021, 0x040A, 0x0529, 0x0903, 0x09FF])
def test_a_statement_is_sent_again_while_a_cluster_recovers(code, monkeypatch):
    replies = SimpleQueue()
    for reply in (("error", (code, "not now")), ("rows", [[7]]), ("done", [])):
        replies.put(reply)
    monkeypatch.setattr(Link, "_connected", lambda *_: SimpleNamespace(send=lambda *_: None, replies=replies))
    monkeypatch.setattr("tsbaseline.store.tdengine.link._PAUSE_S", 0)
    assert Link(Address.parse("taosws://127.0.0.1:6041/plant"), 5).rows("SELECT 7") == [(7,)]
