"""Libraries log whole URLs. While a thread sends, their records go to that thread alone."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_HTTP_LOGGERS = (
    "httpx",
    *(f"httpcore.{part}" for part in ("connection", "http11", "proxy")),
    *(f"urllib3.{part}" for part in ("connection", "connectionpool", "poolmanager", "util.retry")),
)
_MOST_RECORDS = 1000
_local = threading.local()


def _diverted(record: logging.LogRecord) -> bool:
    records = getattr(_local, "records", None)
    if records is None:
        return not record.name.startswith("apprise") or record.levelno >= (_apprise_level or logging.root.level)
    if record.name == "apprise" and len(records) < _MOST_RECORDS:
        records.append(record)
    return False


# Apprise gives the reason of a failure only in its debug records. Other users of it see what they saw before.
_apprise_level = logging.getLogger("apprise").level
logging.getLogger("apprise").setLevel(logging.DEBUG)
for _name in ("apprise", "apprise.xmpp", *_HTTP_LOGGERS):
    logging.getLogger(_name).addFilter(_diverted)


@contextmanager
def diverted_logs() -> Iterator[list[logging.LogRecord]]:
    """Gives Apprise's records, and drops those of the HTTP libraries."""
    _local.records = []
    try:
        yield _local.records
    finally:
        _local.records = None
