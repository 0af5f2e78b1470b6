"""One call of a verb in the running service. `http.client` starts quickly, and knows no proxy or redirect."""

import json
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlsplit

from tsbaseline import __version__
from tsbaseline.config.settings import Settings
from tsbaseline.errors import StoreError, StoreUnavailable
from tsbaseline.progress import Progress
from tsbaseline.project.wire import Reader, message

VERBS_PATH = "/api/v1/verbs"
VERSION_HEADER = "Tsbaseline-Version"
# What each message of an answer starts with. One that is under way says ALIVE now and then.
ALIVE, PROGRESS, VALUE, ERROR, END = "alive", "progress", "value", "error", "end"
_GO_ON = b"HTTP/1.1 100"
_SILENCE_S = 60


class ServiceGone(Exception):
    """The service did not take the call, so it can be made elsewhere."""


def call(
    service: Mapping[str, Any], settings: Settings, verb: str, args: Any, options: Any, progress: Progress
) -> Iterator[Any]:
    """The values that the verb gives."""
    # The settings are a message of their own, which the service need not read again while they stay the same.
    request = b"".join(message(settings)), settings.file, settings.folder, args, options
    address, pieces = urlsplit(service["url"]), message(request)
    with ExitStack() as cleanup:
        connection = cleanup.enter_context(closing(HTTPConnection(address.netloc, timeout=_SILENCE_S)))
        is_taken = _offer(connection, verb, service["token"])
        try:
            if is_taken:
                _send(connection, pieces)
            answer = cleanup.enter_context(connection.getresponse())
            if answer.status != 200:
                raise _refusal(answer, service["url"])
        except (OSError, HTTPException):
            raise _broken_off(service["url"]) from None
        reader = Reader(answer, cleanup)
        while True:
            try:
                kind, value = reader.read()
            except (OSError, HTTPException, EOFError):
                raise _broken_off(service["url"]) from None
            if kind == END:
                return
            if kind == ERROR:
                raise value
            if kind == VALUE:
                yield value
            elif kind == PROGRESS:
                progress(*value)


def _offer(connection: HTTPConnection, verb: str, token: str) -> bool:
    """Send only the headers, so that a service which is shutting down has certainly done nothing."""
    try:
        connection.putrequest("POST", f"{VERBS_PATH}/{verb}")
        connection.putheader("Authorization", f"Bearer {token}")
        connection.putheader(VERSION_HEADER, __version__)
        connection.putheader("Transfer-Encoding", "chunked")
        connection.putheader("Expect", "100-continue")
        connection.endheaders()
        start = connection.sock.recv(len(_GO_ON), socket.MSG_PEEK)
    except TimeoutError:
        raise StoreUnavailable(f"the service at {connection.host}:{connection.port} does not answer") from None
    except OSError:
        raise ServiceGone from None
    if not start:
        raise ServiceGone
    return start == _GO_ON


def _send(connection: HTTPConnection, pieces: Iterator[bytes]) -> None:
    # A service that refuses halfway says why in its answer.
    with suppress(ConnectionError):
        for piece in pieces:
            connection.send(b"%x\r\n%b\r\n" % (len(piece), piece))
        connection.send(b"0\r\n\r\n")


def _refusal(answer: HTTPResponse, url: str) -> StoreError:
    reason = f"{answer.status} {answer.reason}"
    with suppress(ValueError, LookupError, TypeError):
        reason = json.loads(answer.read(1 << 16))["error"]
    return (StoreUnavailable if answer.status == 503 else StoreError)(f"the service at {url} refused: {reason}")


def _broken_off(url: str) -> StoreUnavailable:
    return StoreUnavailable(f"the service at {url} stopped before it had answered; the work may have been done or not")
