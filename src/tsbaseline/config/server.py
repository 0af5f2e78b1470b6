"""`[server]`."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from tsbaseline.config.fields import PositiveSpan, Section
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import MINUTE, SECOND

Scope = Literal["ingest", "read", "admin"]
Count = Annotated[int, Field(ge=1)]


def _hidden(value: Any) -> Any:
    """An empty variable is one that is not set. The usual message about a wrong type would show the value."""
    if value is not None and not isinstance(value, str | SecretStr):
        raise ValueError("expected text in quotes")
    return (value.strip() or None) if isinstance(value, str) else value


def _sendable(token: SecretStr | None) -> SecretStr | None:
    if token and not re.fullmatch(r"[!-~]+", token.get_secret_value()):
        raise ValueError("a token is made of ASCII letters, digits and punctuation, without spaces")
    return token


def _web_address(url: Any) -> Any:
    if url is not None:
        parts = urlsplit(url.get_secret_value() if isinstance(url, SecretStr) else url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("expected a URL that starts with http:// or https://")
    return url


Secret = Annotated[SecretStr | None, BeforeValidator(_hidden)]
TokenText = Annotated[Secret, AfterValidator(_sendable)]


class Token(Section):
    # Either half may be missing, and the token then admits nobody. Commands read the file without the service's
    # environment, and removing a section must revoke its token although the variable is still set.
    scope: Scope | None = None
    token: TokenText = None


class Server(Section):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8470
    token: TokenText = None
    tokens: dict[str, Token] = Field(default_factory=dict)
    # How people reach the service, for the links in messages.
    public_url: Annotated[str | None, AfterValidator(_web_address)] = None
    heartbeat_url: Annotated[Secret, AfterValidator(_web_address)] = None
    heartbeat_every: PositiveSpan = Duration(micros=MINUTE)
    max_body_mb: Count = 64
    max_connections: Count = 512
    client_timeout: PositiveSpan = Duration(micros=30 * SECOND)
    sql_timeout: PositiveSpan = Duration(micros=30 * SECOND)
    sql_memory_mb: Annotated[int, Field(ge=128)] = 1024
    sql_max_rows: Count = 1_000_000
    sql_max_result_mb: Count = 128
    sql_concurrency: Count = 2

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        secrets = [secret for secret in (self.token, *(each.token for each in self.tokens.values())) if secret]
        if len(set(secrets)) < len(secrets):
            raise ValueError("two tokens have the same secret, so their callers could not be told apart")
        return self
