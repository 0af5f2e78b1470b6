"""`[channels.NAME]`. `${VAR}` stays as written here, and is filled in when something is sent."""

import re
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from tsbaseline.config.fields import PositiveSpan, Section, Text, ZoneName
from tsbaseline.schedule.durations import Duration
from tsbaseline.schedule.instants import MINUTE, SECOND

Kind = Literal["webhook", "url", "alertmanager"]
_KINDS: tuple[Kind, ...] = ("webhook", "url", "alertmanager")
# Alertmanager tells alerts apart by these.
_OWN_LABELS = ("alertname", "event_id", "source", "severity", "business_time", "task")


class Channel(Section):
    webhook: SecretStr | None = None
    url: SecretStr | None = None
    alertmanager: SecretStr | None = None
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    # The key of a webhook's signature.
    secret: SecretStr | None = None
    labels: dict[str, Text] = Field(default_factory=dict)
    timeout: PositiveSpan = Duration(micros=10 * SECOND)
    timezone: ZoneName | None = None
    template: Text | None = None
    template_file: Text | None = None

    @property
    def kind(self) -> Kind | None:
        """None is no fault yet: the address may come from a variable that only the service has."""
        return next((kind for kind in _KINDS if getattr(self, kind) is not None), None)

    @field_validator("headers")
    @classmethod
    def _header_names(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        if not all(re.fullmatch(r"[A-Za-z0-9_.-]+", name) for name in headers):
            raise ValueError("a header's name takes letters, digits and - _ .")
        return headers

    @field_validator("labels")
    @classmethod
    def _label_names(cls, labels: dict[str, str]) -> dict[str, str]:
        for name in labels:
            if name in _OWN_LABELS:
                raise ValueError(f"{name!r} is set from the event")
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise ValueError(f"{name!r} is no label name: use letters, digits and _")
        return labels

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) > 1:
            raise ValueError("give only one of webhook, url and alertmanager")
        if self.template and self.template_file:
            raise ValueError("give either template or template_file, not both")
        if self.timeout.about > 5 * MINUTE:
            raise ValueError("timeout must be at most 5m")
        takers = {"headers": ("webhook", "alertmanager"), "secret": ("webhook",), "labels": ("alertmanager",)}
        for key, kinds in takers.items():
            if getattr(self, key) and self.kind not in (*kinds, None):
                raise ValueError(f"{key} only goes with {' or '.join(kinds)}")
        return self
