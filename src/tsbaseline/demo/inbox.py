"""The demo's channel: a webhook on this machine that takes each message and drops it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHANNEL = "team"
_LONGEST_MESSAGE = 1 << 20


class _Dropping(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(min(int(self.headers.get("Content-Length", 0)), _LONGEST_MESSAGE))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def inbox() -> Iterator[dict[str, str]]:
    """Gives the variables that configure the channel. It is not in the file, where it would outlive its port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Dropping) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), name="demo inbox", daemon=True).start()
        try:
            yield {f"TSBASELINE_CHANNELS__{CHANNEL.upper()}__WEBHOOK": f"http://127.0.0.1:{server.server_port}/"}
        finally:
            server.shutdown()
