"""Send a spool to a service. As a program, it goes on with that after the job's own process has ended."""

import json
import os
import signal
import sys
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from tsbaseline.client.pings import PINGS_PATH
from tsbaseline.client.spool import Spool

_TIMEOUT_S = 10
_LONGEST_LIFE_S = 120


class Refused(Exception):
    """Trying again will not help until the URL or the token is mended."""


def send(url: str, token: str, pings: list[Any]) -> list[str]:
    """Returns the service's notes once it has dealt with every ping. Raises OSError if it is down or busy."""
    try:
        address = urlsplit(url)
        kind: type[HTTPConnection] = {"http": HTTPConnection, "https": HTTPSConnection}[address.scheme]
        if not address.hostname:
            raise ValueError
        connection = kind(address.hostname, address.port or kind.default_port, timeout=_TIMEOUT_S)
    except (ValueError, KeyError, HTTPException):
        raise Refused("TSBASELINE_URL is not like http://HOST:PORT") from None
    if not (token and token.isascii() and token.isprintable()):
        raise Refused("TSBASELINE_TOKEN holds no token")
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with closing(connection):
        try:
            connection.request("POST", address.path.rstrip("/") + PINGS_PATH, json.dumps(pings).encode(), headers)
            answer = connection.getresponse()
            content = answer.read(1 << 20)
        except HTTPException as error:
            raise OSError(type(error).__name__) from None
    if answer.status >= 500 or answer.status in (408, 429):
        raise OSError(f"status {answer.status}")
    # A proxy's login page may say 200 too.
    with suppress(ValueError, LookupError, TypeError):
        if answer.status == 200 and (receipt := json.loads(content))["read"] == len(pings):
            return list(map(str, receipt["notes"]))
    raise Refused(f"TSBASELINE_URL answered with status {answer.status} and no receipt; check it and TSBASELINE_TOKEN")


def send_spool(url: str, token: str, spool: Spool) -> list[str]:
    """Several processes may send the same pings, which changes nothing."""
    notes = []
    for batch in spool.batches():
        notes += send(url, token, list(batch.values()))
        spool.remove(batch)
    return notes


def send_in_background(url: str, token: str, spool: Spool) -> None:
    """It holds none of the job's pipes, so that cron and ssh do not wait for it."""
    import subprocess
    import threading

    null = subprocess.DEVNULL
    sender = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, spool.folder],
        env={**os.environ, "TSBASELINE_URL": url, "TSBASELINE_TOKEN": token},
        stdin=null,
        stdout=null,
        stderr=null,
        start_new_session=True,
    )
    threading.Thread(target=sender.wait, daemon=True).start()


if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.alarm(_LONGEST_LIFE_S)
    send_spool(os.environ["TSBASELINE_URL"], os.environ["TSBASELINE_TOKEN"], Spool(sys.argv[1]))
