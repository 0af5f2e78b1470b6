"""Where a TDengine database is, and who logs in."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from tsbaseline.errors import ConfigError

_PORTS = {"taosws": 6041, "taoswss": 443, "taos": 6030}


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int
    database: str
    user: str = "root"
    password: str = field(default="taosdata", repr=False)

    @classmethod
    def parse(cls, url: str, password: str | None = None) -> "Address":
        # No part of the URL goes into the message: a slash in the password would make it look like another.
        mistake = ConfigError(
            "store.url: write it as taosws://USER:PASSWORD@HOST:6041/DATABASE, the database in lower-case letters, "
            "digits and _; percent-encode the password or give it as TSBASELINE_STORE__PASSWORD"
        )
        try:
            parts = urlsplit(url)
            port = parts.port or _PORTS[parts.scheme]
        except ValueError:
            raise mistake from None
        database = parts.path.strip("/").lower() or "tsbaseline"
        if not parts.hostname or parts.query or parts.fragment or not re.fullmatch(r"[a-z_][a-z0-9_]{0,63}", database):
            raise mistake
        login = unquote(parts.username or cls.user), password or unquote(parts.password or cls.password)
        if not "".join(login).isprintable():
            raise ConfigError("store: the user or the password has a line break or another unprintable character")
        return cls(parts.scheme, parts.hostname, port, database, *login)

    def __str__(self) -> str:
        return f"TDengine at {self.host}:{self.port}"

    def without_password(self, text: str) -> str:
        for spelling in (quote(self.password, safe=""), self.password):
            text = text.replace(spelling, "***")
        return text
