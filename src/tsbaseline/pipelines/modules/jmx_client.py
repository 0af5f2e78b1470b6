"""One request to a `/jmx` address, bounded in size and time. No error quotes the reply or a header."""

import ssl
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from tsbaseline.channels.failures import network_reason, refusal
from tsbaseline.channels.logs import diverted_logs
from tsbaseline.pipelines.modules.jmx_beans import BadReply, Reading, readings_of

MOST_REPLY_BYTES = 32 << 20
TOO_SLOW = "no answer in time"


@dataclass(frozen=True)
class Daemon:
    url: str = field(repr=False)
    queries: tuple[str, ...]
    timeout_s: float
    authorization: str | None = field(repr=False)
    ca_file: Path | None

    def poll(self) -> Future[list[Reading]]:
        """In a thread of its own: a socket's timeout bounds neither a name lookup nor a reply that trickles."""
        answer: Future[list[Reading]] = Future()

        def ask() -> None:
            try:
                answer.set_result(self._readings())
            except httpx.HTTPError as error:
                kind = type(error).__name__
                answer.set_exception(BadReply(network_reason(f"{kind} {error}") or f"the exchange failed ({kind})"))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=ask, name="jmx", daemon=True).start()
        return answer

    def _readings(self) -> list[Reading]:
        deadline, url = time.monotonic() + self.timeout_s, httpx.URL(self.url)
        found: dict[tuple[str | None, str], Reading] = {}
        with diverted_logs(), self._client(url) as client:
            for asked in [url.copy_set_param("qry", query) for query in self.queries] or [url]:
                # Queries may overlap.
                found |= {(one.bean, one.metric): one for one in readings_of(_body(client, asked, deadline))}
        if not found:
            raise BadReply("no bean with a number matches the query")
        return list(found.values())

    def _client(self, url: httpx.URL) -> httpx.Client:
        # Uncompressed, so that the limit on what arrives is also one on memory.
        headers = {"User-Agent": "tsbaseline", "Accept-Encoding": "identity"}
        if self.authorization:
            headers["Authorization"] = self.authorization
        verify = url.scheme == "https" and ssl.create_default_context(cafile=self.ca_file)
        # Daemons are inside the network, so the environment's proxy is not for them.
        return httpx.Client(headers=headers, timeout=self.timeout_s, verify=verify, trust_env=False)


def _body(client: httpx.Client, url: httpx.URL, deadline: float) -> bytes:
    body = bytearray()
    with client.stream("GET", url) as reply:
        if not reply.is_success:
            raise BadReply(str(refusal(reply.status_code)))
        for piece in reply.iter_raw():
            body += piece
            if len(body) > MOST_REPLY_BYTES:
                raise BadReply(f"the reply is larger than {MOST_REPLY_BYTES >> 20} MiB; narrow it with qry")
            if time.monotonic() > deadline:
                raise BadReply(TOO_SLOW)
    return bytes(body)
