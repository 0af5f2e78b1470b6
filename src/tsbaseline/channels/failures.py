"""Why a message was not taken, in words that hold no address and no secret."""

import re
from http.client import responses

_LONGEST_RETRY_AFTER_S = 3600
_NETWORK = {
    "refused": "the connection was refused",
    "timed out|timeout": "no answer in time",
    "certificate": "its TLS certificate could not be verified",
    r"\bssl|\btls|starttls": "the TLS handshake failed",
    "name or service|name resolution|nodename|getaddrinfo|no address": "its host name could not be resolved",
    "unreachable|no route": "its host is unreachable",
    "reset|disconnected|closed|broken pipe": "it closed the connection without an answer",
}


class DeliveryError(Exception):
    def __init__(self, reason: str, *, permanent: bool = False, retry_after_s: float | None = None) -> None:
        super().__init__(reason)
        self.permanent, self.retry_after_s = permanent, retry_after_s


def refusal(status: int, retry_after: str = "", detail: str = "") -> DeliveryError:
    """Of an HTTP status. The reply's text is left out, since servers echo the path and the headers."""
    reason = f"HTTP {status} {responses.get(status, '')}".rstrip() + (f" ({detail})" if detail else "")
    if 300 <= status < 400:
        reason += "; redirects are not followed, so give the final address"
    wait = min(int(retry_after), _LONGEST_RETRY_AFTER_S) if re.fullmatch("[0-9]{1,9}", retry_after) else None
    return DeliveryError(reason, permanent=status < 500 and status not in (408, 409, 423, 425, 429), retry_after_s=wait)


def network_reason(text: str) -> str | None:
    """Our words for a library's, which name the address."""
    return next((words for signs, words in _NETWORK.items() if re.search(signs, text, re.IGNORECASE)), None)
