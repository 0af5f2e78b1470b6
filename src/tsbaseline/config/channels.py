"""`[channels.NAME]`."""

from pydantic import SecretStr

from tsbaseline.config.fields import Section


class Channel(Section):
    webhook: SecretStr | None = None
    url: SecretStr | None = None
    alertmanager: SecretStr | None = None
