"""`kafka_sink`: rows as JSON messages of a topic."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from tsbaseline.channels.secrets import filled
from tsbaseline.config.fields import Text
from tsbaseline.errors import ConfigError
from tsbaseline.pipelines.api import RowError, Schema, Sink
from tsbaseline.pipelines.modules.kafka_client import Connection, KafkaSettings
from tsbaseline.pipelines.schemas import column_named

if TYPE_CHECKING:
    import polars as pl

# What the protocol adds to a message, at most.
_FRAMING_BYTES = 200
_LIBRDKAFKA_MAX_BYTES = 1_000_000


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

    def rows(self, frame: "pl.DataFrame") -> "pl.DataFrame":
        """A row that can never be sent must not hold up the others."""
        given = self.settings.options.get("message.max.bytes")
        limit = (int(filled(given)) if given else _LIBRDKAFKA_MAX_BYTES) - _FRAMING_BYTES
        values, keys = self._messages(frame)
        if (values.str.len_bytes() + keys.str.len_bytes().fill_null(0) > limit).any():
            raise RowError(f"its message has more than {limit:,} bytes; see the option message.max.bytes")
        return frame

    def send(self, frame: "pl.DataFrame") -> None:
        if frame.is_empty():
            return
        if self._producer is None:
            self._open()
        errors, produce, topic = self._errors, self._producer.produce, self.settings.topic
        errors.clear()
        with self._connection.worded():
            for value, key in self._messages(frame).iter_rows():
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
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: errors.append(error),
            }
        )
        with self._connection.worded():
            self._producer = self._connection.kafka.Producer(properties)

    def _messages(self, frame: "pl.DataFrame") -> "pl.DataFrame":
        import polars as pl

        key = frame[self._key] if self._key else pl.lit(None)
        return frame.select(value=pl.struct(pl.all()).struct.json_encode(), key=key.cast(pl.String))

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
