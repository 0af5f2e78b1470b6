"""`kafka_sink`: rows as JSON messages of a topic."""

from collections.abc import Mapping
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from tsbaseline.config.fields import Text
from tsbaseline.errors import ConfigError
from tsbaseline.pipelines.api import RowError, Schema, Sink
from tsbaseline.pipelines.modules.kafka_client import Connection, KafkaSettings
from tsbaseline.pipelines.schemas import column_named

if TYPE_CHECKING:
    import polars as pl

# What the protocol adds to a message, at most.
_FRAMING_BYTES = 200


class KafkaSinkSettings(KafkaSettings):
    refused: ClassVar[Mapping[str, str]] = {
        **KafkaSettings.refused,
        **dict.fromkeys(("acks", "request.required.acks"), "a row counts as sent once every replica in sync has it"),
        **dict.fromkeys(("message.timeout.ms", "delivery.timeout.ms"), "set timeout instead"),
        "delivery.report.only.error": "the sink reads the delivery reports",
        "transactional.id": "the sink does not send in transactions",
    }

    key: Text | None = Field(default=None, description="A column whose value, as text, is each message's key.")


class KafkaSink(Sink):
    """Sends each row to a Kafka topic as a JSON object, and waits until the brokers have it."""

    Settings = KafkaSinkSettings
    settings: KafkaSinkSettings

    def __init__(self, settings: KafkaSinkSettings) -> None:
        super().__init__(settings)
        self._key: str | None = None
        self._producer: Any = None
        self._errors: list[Any] = []

    def check(self, input: Schema) -> None:
        try:
            self._key = self.settings.key and column_named(self.settings.key, input)
        except ConfigError as error:
            raise self.context.mistake("key", str(error)) from None

    def send(self, frame: "pl.DataFrame") -> None:
        if frame.is_empty():
            return
        if self._producer is None:
            self._open()
        values, keys = self._messages(frame)
        errors, produce, topic = self._errors, self._producer.produce, self.settings.topic
        errors.clear()
        with self._connection.worded():
            for value, key in zip(values, keys or repeat(None), strict=False):
                try:
                    produce(topic, value, key)
                except BufferError:
                    self._deliver()
                    produce(topic, value, key)
            self._deliver()
        self._connection.all_is_well()

    def _open(self) -> None:
        self._connection = Connection(self.settings, self.context.folder)
        errors = self._errors
        properties = self._connection.properties(
            {
                "acks": "all",
                "enable.idempotence": True,
                # As Java's producers do, so that a key has one partition whoever sends it.
                "partitioner": "murmur2_random",
                "message.timeout.ms": round(self._connection.timeout_s * 1000),
                "message.max.bytes": 1_000_000,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: errors.append(error),
            }
        )
        with self._connection.worded():
            self._producer = self._connection.kafka.Producer(properties)
        self._limit = int(properties["message.max.bytes"]) - _FRAMING_BYTES

    def _messages(self, frame: "pl.DataFrame") -> tuple[list[str], list[str | None] | None]:
        """Refuses a row that is too large before any is sent, since the others will come again."""
        import polars as pl

        values = frame.select(pl.struct(pl.all()).struct.json_encode()).to_series()
        keys = frame[self._key].cast(pl.String) if self._key else None
        sizes = values.str.len_bytes() + (0 if keys is None else keys.str.len_bytes().fill_null(0))
        if (sizes > self._limit).any():
            raise RowError(f"its message has more than {self._limit:,} bytes; see the option message.max.bytes")
        return values.to_list(), None if keys is None else keys.to_list()

    def _deliver(self) -> None:
        waiting = self._producer.flush(self._connection.timeout_s + 2)
        if not waiting and not self._errors:
            return
        why = self._errors[0].str() if self._errors else "no answer in time"
        failure = self._connection.failure(f"{len(self._errors) + waiting:,} messages were not delivered: {why}")
        # A producer does not recover from every error, and what it still holds will be sent again.
        self.close()
        raise failure

    def close(self) -> None:
        if self._producer is not None:
            self._producer.purge()
            self._producer.poll(0)
            self._producer = None
