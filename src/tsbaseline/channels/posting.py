"""POST JSON to one address, over a connection that is kept open."""

import re
from contextlib import suppress

import httpx

from tsbaseline.channels.failures import DeliveryError, network_reason, refusal
from tsbaseline.channels.logs import diverted_logs
from tsbaseline.channels.secrets import filled
from tsbaseline.config.channels import Channel
from tsbaseline.schedule.instants import SECOND

_MOST_REPLY_BYTES = 64 << 10
# Below the idle limit of common load balancers, which drop a connection without a word.
_KEPT_OPEN_S = 50


class Poster:
    def __init__(self, address: str, channel: Channel) -> None:
        try:
            self.url = httpx.URL(address)
            usable = self.url.scheme in ("http", "https") and self.url.host and (self.url.port or 0) < 1 << 16
        except (httpx.InvalidURL, ValueError):
            usable = False
        if not usable:
            raise DeliveryError(f"{channel.kind} is not an http:// or https:// URL", permanent=True)
        headers = httpx.Headers({"User-Agent": "tsbaseline", "Content-Type": "application/json"})
        for name, value in channel.headers.items():
            if not re.fullmatch(r"[ -~]*", text := filled(value).strip()):
                raise DeliveryError(f"the header {name} must be one line of ASCII text", permanent=True)
            headers[name] = text
        limits = httpx.Limits(max_connections=1, keepalive_expiry=_KEPT_OPEN_S)
        # Loading the root certificates takes longer than a whole delivery, and plain HTTP has no use for them.
        verify = self.url.scheme == "https"
        is_local = self.url.host in ("localhost", "127.0.0.1", "::1")
        self._client = httpx.Client(
            headers=headers,
            timeout=channel.timeout.about / SECOND,
            limits=limits,
            verify=verify,
            # With a transport of its own, a client uses no proxy.
            transport=httpx.HTTPTransport(verify=verify, limits=limits) if is_local else None,
        )

    def post(self, body: bytes, headers: dict[str, str] | None = None) -> None:
        try:
            with diverted_logs(), self._client.stream("POST", self.url, content=body, headers=headers) as reply:
                _drain(reply)
        except httpx.HTTPError as error:
            text = f"{type(error).__name__} {error}"
            raise DeliveryError(network_reason(text) or f"the exchange failed ({type(error).__name__})") from None
        if not reply.is_success:
            raise refusal(reply.status_code, reply.headers.get("Retry-After", ""))

    def close(self) -> None:
        with diverted_logs():
            self._client.close()


def _drain(reply: httpx.Response) -> None:
    """Only so that the connection can be used again: the status has said it all."""
    with suppress(httpx.HTTPError):
        for _ in reply.iter_raw():
            if reply.num_bytes_downloaded > _MOST_REPLY_BYTES:
                return
