"""Who is calling, and what they may do."""

import hmac
import logging
import os
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from tsbaseline.config.server import Scope
from tsbaseline.config.settings import Settings
from tsbaseline.errors import ConfigError

Headers = Iterable[tuple[bytes, bytes]]
_log = logging.getLogger("tsbaseline.server")


@dataclass(frozen=True)
class Caller:
    name: str
    scope: Scope

    def needing(self, scope: Scope) -> "Caller":
        if self.scope not in (scope, "admin"):
            raise HTTPException(403, f"this needs the scope {scope}, and the token {self.name!r} has {self.scope}")
        return self


LOCAL = Caller("local", "admin")


def token_file(settings: Settings) -> Path:
    return settings.folder / "tsbaseline.token"


def kept_token(path: Path) -> str:
    """The token in the file, which is made if it is not there."""
    try:
        if not path.exists():
            # Written aside with mode 0600, so that a crash leaves no half of one.
            with NamedTemporaryFile("w", dir=path.parent, prefix=f".{path.name}.", delete=False) as new:
                new.write(secrets.token_urlsafe(32) + "\n")
                new.flush()
                os.fsync(new.fileno())
            os.replace(new.name, path)
            _log.info("made an admin token in %s", path)
        if path.stat().st_mode & 0o077:
            raise ConfigError(f"{path} is open to other users; chmod 600 it, or delete it to get a new token")
        token = path.read_text(encoding="ascii").strip()
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"cannot keep a token in {path}: {error}; set TSBASELINE_SERVER__TOKEN instead") from None
    if not token:
        raise ConfigError(f"{path} is empty; delete it to get a new token")
    return token


class Tokens:
    """The tokens of the present settings, and the one by which local commands reach this process."""

    def __init__(self, settings: Callable[[], Settings], local_token: str) -> None:
        self._settings, self._local_token = settings, local_token
        self._read_from = settings()
        self._callers = self._listed(self._read_from, starting=True)

    def _listed(self, settings: Settings, *, starting: bool) -> list[tuple[bytes, Caller]]:
        server, known = settings.server, {self._local_token: LOCAL}
        try:
            main = server.token.get_secret_value() if server.token else kept_token(token_file(settings))
            known[main] = Caller("admin", "admin")
        except ConfigError as error:
            if starting:
                raise
            _log.error("%s", error)
        for name, each in server.tokens.items():
            if each.scope is None:
                _log.warning("the token %r admits nobody, as it has no scope in [server.tokens]", name)
            elif each.token:
                known[each.token.get_secret_value()] = Caller(name, each.scope)
            else:
                variable = f"TSBASELINE_SERVER__TOKENS__{name.upper().replace('-', '_')}__TOKEN"
                _log.warning("the token %r admits nobody, as %s is not set", name, variable)
        return [(sha256(token.encode()).digest(), caller) for token, caller in known.items() if token]

    def caller_of(self, headers: Headers) -> Caller:
        """`headers` as ASGI gives them. Raises a 401."""
        if (settings := self._settings()) is not self._read_from:
            self._callers, self._read_from = self._listed(settings, starting=False), settings
        kind, _, token = next((value for name, value in headers if name == b"authorization"), b"").partition(b" ")
        # Digests are of one length and all are compared, so the time taken says nothing of any token.
        given = sha256(token.strip()).digest()
        found = [caller for digest, caller in self._callers if hmac.compare_digest(digest, given)]
        if not found or kind.lower() != b"bearer":
            message = "a valid token is needed, as the header Authorization: Bearer TOKEN"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        return found[0]


# The gate has put the caller into the request's scope. These are coroutines, which saves a trip to a thread.
async def any_caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


async def may_ingest(request: Request) -> Caller:
    return (await any_caller(request)).needing("ingest")


async def may_read(request: Request) -> Caller:
    return (await any_caller(request)).needing("read")


async def may_admin(request: Request) -> Caller:
    return (await any_caller(request)).needing("admin")


Admin = Annotated[Caller, Depends(may_admin)]
