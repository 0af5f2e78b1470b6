"""Questions about a topic. A consumer waits in silence for a broker that is down; these fail instead."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from tsbaseline.pipelines.modules.kafka_client import Connection


class Topic:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._kafka = connection.kafka
        self._name = name
        # The consumer's own, or its position inside an open transaction would seem to lie past the end.
        is_dirty = connection.properties({}).get("isolation.level", "").lower() == "read_uncommitted"
        self._isolation = self._kafka.IsolationLevel["READ_UNCOMMITTED" if is_dirty else "READ_COMMITTED"]
        # Kafka makes topics that are asked about, unless told not to.
        self._admin = self._kafka.admin.AdminClient(connection.properties({"allow.auto.create.topics": False}))

    def describe(self) -> tuple[str | None, list[int]]:
        """Its id, which a topic made again under the same name does not share, and its partitions.

        Brokers before Kafka 2.8 give no id.
        """
        names = self._kafka.TopicCollection([self._name])
        found = self._answer(self._admin.describe_topics(names, request_timeout=self._connection.timeout_s)[self._name])
        has_id = found.topic_id.get_most_significant_bits() or found.topic_id.get_least_significant_bits()
        return str(found.topic_id) if has_id else None, [partition.id for partition in found.partitions]

    def starts(self, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(partitions, self._kafka.admin.OffsetSpec.earliest())

    def ends(self, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(partitions, self._kafka.admin.OffsetSpec.latest())

    def _offsets(self, partitions: Iterable[int], which: Any) -> dict[int, int]:
        if not (asked := {self._kafka.TopicPartition(self._name, partition): which for partition in partitions}):
            return {}
        answers = self._admin.list_offsets(
            asked, isolation_level=self._isolation, request_timeout=self._connection.timeout_s
        )
        return {place.partition: self._answer(answer).offset for place, answer in answers.items()}

    def _answer(self, future: Future[Any]) -> Any:
        with self._connection.worded():
            future.exception()
            # Hands over what the client has complained of meanwhile.
            self._admin.poll(0)
            return future.result()

    def close(self) -> None:
        # The client has no close of its own, and disconnects when it is freed.
        self._admin = None
