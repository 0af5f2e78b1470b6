"""Turns between processes, on a server without locks.

A process writes down what it claims and then reads the others' claims. Of two that collide, at least one sees the
other and steps back. Claims are written again every few seconds, and one that is not has lapsed.
"""

import json
import random
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tsbaseline.errors import StoreBusy, StoreError, StoreUnavailable
from tsbaseline.store.tdengine.dialect import text
from tsbaseline.store.tdengine.link import Link

TABLE = "tsb_leases"
DEFINITION = "(ts TIMESTAMP, holder BIGINT COMPOSITE KEY, turn BIGINT, claims VARCHAR(4000), machine VARCHAR(1024))"
LAPSES_S = 15
_RENEW_S = 2
# A holder stops this much early, for statements under way and for clocks that differ.
_SAFETY_S = 5


class Leases:
    def __init__(self, link: Link, table: str) -> None:
        self._link, self._table = link, table
        self._holder, self._turn = secrets.randbits(62), 0
        self._claims: list[str] = []
        self._renewed = 0.0
        self._lapsed = False
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._renewer: threading.Thread | None = None

    @contextmanager
    def holding(self, claim: str, wait_s: float) -> Iterator[None]:
        deadline = time.monotonic() + wait_s
        while (rival := self._try(claim)) is not None:
            if time.monotonic() >= deadline:
                raise StoreBusy(f"another process, on {rival}, is {claim} in database {self._link.address.database}")
            time.sleep(random.uniform(0.01, 0.1))
        try:
            yield
        except StoreUnavailable:
            # Telling the server would take as long again. The claim lapses by itself.
            self._claims.remove(claim)
            self._lapsed = True
            raise
        except BaseException:
            self._release(claim)
            raise
        self._release(claim)

    def confirm(self) -> None:
        """Call before changing anything. After a long silence another process may have taken over."""
        if self._lapsed or time.monotonic() - self._renewed > LAPSES_S - _SAFETY_S:
            raise StoreUnavailable(
                f"{self._link.address} was out of reach for too long to go on writing; the command is safe to repeat"
            )

    def _try(self, claim: str) -> str | None:
        """The machine of a process that holds the claim; None if it is now ours."""
        with self._lock:
            self._lapsed = self._lapsed and bool(self._claims)
            self._announce([*self._claims, claim])
            rows = self._link.rows(
                f"""SELECT holder, turn, claims, machine FROM {self._table}
                WHERE ts > NOW - {LAPSES_S}s AND holder <> {self._holder}"""
            )
            latest = {holder: (claims, machine) for holder, _, claims, machine in sorted(rows)}
            rival: str | None = next(
                (machine for claims, machine in latest.values() if claim in json.loads(claims)), None
            )
            if rival is not None:
                self._announce(self._claims)
                return rival
            self._claims.append(claim)
            if self._renewer is None:
                self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
                self._renewer.start()
            return None

    def _release(self, claim: str) -> None:
        with self._lock:
            self._claims.remove(claim)
            with suppress(StoreError):
                self._announce(self._claims)

    def _announce(self, claims: list[str]) -> None:
        began = time.monotonic()
        self._turn += 1
        values = f"NOW,{self._holder},{self._turn},{text(json.dumps(claims))},{text(socket.gethostname())}"
        self._link.execute(f"INSERT INTO {self._table} VALUES ({values})")
        self._lapsed |= bool(self._claims) and time.monotonic() - self._renewed > LAPSES_S
        self._renewed = began

    def _keep_renewing(self) -> None:
        while not self._closed.wait(_RENEW_S):
            with self._lock, suppress(StoreError):
                if self._claims and not self._closed.is_set():
                    self._announce(self._claims)

    def sweep(self) -> None:
        """Remove old claims, about once a day."""
        with self._lock:
            if self._link.rows(f"SELECT turn FROM {self._table} WHERE ts < NOW - 2d LIMIT 1"):
                self._link.execute(f"DELETE FROM {self._table} WHERE ts < NOW - 1d")

    def close(self) -> None:
        self._closed.set()
        self._link.close()
