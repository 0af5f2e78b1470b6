"""Which process reads a source that cannot be shared. A claim is a mark that its holder keeps renewing."""

import os
import secrets
import socket
from typing import Any

from tsbaseline.schedule.instants import SECOND, Instant
from tsbaseline.store import Store

RENEW_S = 10
_LAPSES = 3 * RENEW_S * SECOND
_MARK = "pipeline reader:"
# Tells this process from an earlier one with the same id, as in a container that was restarted.
_START = secrets.token_hex(8)

Holder = dict[str, Any]


def new_holder() -> Holder:
    return {"host": socket.gethostname(), "pid": os.getpid(), "start": _START, "reader": secrets.token_hex(8)}


def process_name(holder: Holder) -> str:
    return f"{holder['host']}:{holder['pid']}"


def claim(store: Store, source: str, holder: Holder, now: Instant) -> str | None:
    """Take or renew the claim, or name the process that has it."""
    with store.atomic():
        held = store.mark(_MARK + source)
        if held and held["holder"] != holder and abs(now - held["at"]) < _LAPSES and _may_live(held["holder"], holder):
            return process_name(held["holder"])
        store.set_marks({_MARK + source: {"holder": holder, "at": now}})
    return None


def release(store: Store, source: str, holder: Holder) -> None:
    with store.atomic():
        if (store.mark(_MARK + source) or {}).get("holder") == holder:
            store.set_marks({_MARK + source: None})


def _may_live(other: Holder, asking: Holder) -> bool:
    if process_name(other) == process_name(asking):
        return bool(other["start"] == asking["start"])
    return not has_ended(process_name(other))


def has_ended(process: str) -> bool:
    """That is known only of this machine's."""
    host, _, pid = process.rpartition(":")
    try:
        if host == socket.gethostname() and os.name == "posix":
            os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
