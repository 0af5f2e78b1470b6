"""`[server]`."""

from pydantic import SecretStr

from tsbaseline.config.fields import Section


class Server(Section):
    host: str = "127.0.0.1"
    port: int = 8470
    token: SecretStr | None = None
    # How people reach the service, for the links in messages.
    public_url: str | None = None
    heartbeat_url: SecretStr | None = None
