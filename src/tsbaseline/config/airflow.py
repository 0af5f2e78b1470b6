"""`[airflow.NAME]`: a site whose REST API is read."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from tsbaseline.config.fields import PositiveSpan, Section
from tsbaseline.config.server import Secret, TokenText
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import MINUTE, SECOND


def site_url(url: str) -> str:
    """One spelling for each site, since progress is kept under it."""
    parts = urlsplit(url.strip())
    if "@" in url or parts.query:
        raise ValueError("the URL must not hold credentials or a query; credentials come from the environment")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected a URL that starts with http:// or https://")
    path = parts.path.rstrip("/").removesuffix("/api/v1").removesuffix("/api/v2")
    return f"{parts.scheme}://{parts.netloc.lower()}{path}"


class Airflow(Section):
    # Missing once the section is removed while its variables are still set.
    url: Annotated[str, AfterValidator(site_url)] | None = None
    username: Secret = None
    password: Secret = None
    token: TokenText = None
    every: PositiveSpan = Duration(micros=MINUTE)
    history: PositiveSpan = Duration.parse("30d")
    timeout: PositiveSpan = Duration(micros=60 * SECOND)

    @property
    def has_credentials(self) -> bool:
        return bool(self.username or self.password or self.token)

    @model_validator(mode="after")
    def _has_url(self) -> Self:
        if not self.url and not self.has_credentials:
            raise ValueError("url is missing")
        return self
