"""A TCP relay in front of a real server, which can cut or freeze the connections through it."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from tsbaseline.store.tdengine.address import Address


class Relay:
    def __init__(self, url):
        address, parts = Address.parse(url), urlsplit(url)
        self._server = address.host, address.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        login = "".join(parts.netloc.rpartition("@")[:2])
        self.url = parts._replace(netloc=f"{login}127.0.0.1:{self._listener.getsockname()[1]}").geturl()
        self._sockets, self._fault, self._bytes_left = [], None, 0
        self._frozen = self._down = False
        self.swallowed = threading.Event()
        self.has_struck = False
        threading.Thread(target=self._accept, daemon=True).start()

    def after(self, byte_count, fault):
        """Call `fault` once so many more bytes have passed, in either direction."""
        self._bytes_left, self._fault, self.has_struck = byte_count, fault, False

    def cut(self):
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def go_down(self):
        self._down = True
        self.cut()

    def freeze(self):
        self._frozen = True

    def recover(self):
        self.cut()
        self._frozen = self._down = False

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self._down:
                    client.close()
                    continue
                server = socket.create_connection(self._server)
                self._sockets += [client, server]
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                self._bytes_left -= len(data)
                if (fault := self._fault) and self._bytes_left < 0:
                    self._fault, self.has_struck = None, True
                    fault()
                if self._frozen:
                    self.swallowed.set()
                else:
                    target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._sockets.append(self._listener)
        self.cut()
        for each in self._sockets:
            each.close()
