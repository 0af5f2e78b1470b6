"""A message as one JSON object."""

import hmac
from urllib.parse import quote

import orjson

from tsbaseline.channels.message import Message
from tsbaseline.channels.posting import Poster
from tsbaseline.channels.secrets import filled
from tsbaseline.channels.texts import text_of
from tsbaseline.channels.values import values_of
from tsbaseline.config.channels import Channel
from tsbaseline.config.settings import Settings


class Webhook:
    takes_reports = True

    def __init__(self, address: str, channel: Channel) -> None:
        self._secret = filled(channel.secret).encode() if channel.secret else None
        self._poster = Poster(address, channel)

    def send(self, message: Message, settings: Settings) -> None:
        text = text_of(message, settings)
        body = orjson.dumps(values_of(message) | vars(text), default=str, option=orjson.OPT_NON_STR_KEYS)
        headers = {"Idempotency-Key": quote(message.key, safe=":/+=@,|")}
        if self._secret:
            headers["X-Tsbaseline-Signature"] = "sha256=" + hmac.new(self._secret, body, "sha256").hexdigest()
        self._poster.post(body, headers)

    def close(self) -> None:
        self._poster.close()
