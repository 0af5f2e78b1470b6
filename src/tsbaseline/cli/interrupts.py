"""Ctrl-C while DuckDB works. Python acts on a signal only between statements, and DuckDB can miss or swallow it."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 130
_GRACE_S = 0.5
_SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def ended_by_ctrl_c() -> Iterator[None]:
    """End the process if the block outlasts a Ctrl-C. That is as safe as a crash, which the next step mends."""
    done = threading.Event()
    heard, told = socket.socketpair()
    told.setblocking(False)

    def watch() -> None:
        with heard:
            while number := heard.recv(1):
                if number[0] == signal.SIGINT and not done.wait(_GRACE_S):
                    if sys.stderr.isatty():
                        os.write(sys.stderr.fileno(), _SHOW_CURSOR)
                    os._exit(INTERRUPTED)

    before = signal.set_wakeup_fd(told.fileno())
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        signal.set_wakeup_fd(before)
        told.close()
