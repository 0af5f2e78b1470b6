"""One consumer of a topic.

A position is the next offset of a partition, with the id of the topic that it counts in. The group's callbacks run
only inside `read`.
"""

import threading
from collections.abc import Mapping
from contextlib import suppress
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import polars as pl

from tsbaseline.pipelines.api import Batch, Context, Positions, Reader, Reject, Schema
from tsbaseline.pipelines.decoding import decode_json
from tsbaseline.pipelines.modules.kafka_client import Connection
from tsbaseline.pipelines.modules.kafka_topic import Topic
from tsbaseline.schedule.instants import MINUTE, SECOND

if TYPE_CHECKING:
    from tsbaseline.pipelines.modules.kafka_source import KafkaSourceSettings

BATCH_MESSAGES = 200_000
BATCH_BYTES = 64 * 2**20
CHECK_EVERY = 5 * SECOND
# A group waits five minutes for a member that is busy.
LONGEST_JOIN = 6 * MINUTE
_AT_ONCE = 10_000
# A write for every message would cost far more than this wait.
_LINGER_S = 0.1
_LEAVE_S = 3
_LATEST_MS = 32_503_680_000_000
_KEPT_BYTES = 2**16


class KafkaReader(Reader):
    def __init__(self, settings: "KafkaSourceSettings", schema: Schema, context: Context, positions: Positions) -> None:
        self._settings, self._schema, self._context, self._stored = settings, schema, context, positions
        self._connection = Connection(settings, context.folder)
        self._kafka = self._connection.kafka
        # Of the partitions that are ours: the next offset to hand on, and the last known end.
        self._next: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        # What the next batch must record besides its messages.
        self._moved: set[int] = set()
        self._gaps: dict[int, Reject] = {}
        self._was_rebalanced = self._is_closing = False
        # Since when the group has been deciding what is ours. The lag is unknown meanwhile, not zero.
        self._joining_since: int | None = context.clock()
        self._failure = ""
        with self._connection.worded():
            self._topic = Topic(self._connection, settings.topic)
            self._topic_id, partitions = self._topic.describe()
            # The first broker may answer while those that it names cannot be reached.
            self._topic.ends(partitions)
            self._checked_at = context.clock()
            self._consumer = self._kafka.Consumer(self._properties())
            self._consumer.subscribe([settings.topic], on_assign=self._assigned, on_revoke=self._revoked)

    def _properties(self) -> dict[str, Any]:
        context = self._context
        properties = self._connection.properties(
            {
                "group.id": self._settings.group or f"tsbaseline.{context.pipeline}.{context.node}",
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "error",
                # By default a full queue stops the fetching for a second, which is longer than it takes to empty.
                "fetch.queue.backoff.ms": 10,
                "queued.min.messages": BATCH_MESSAGES,
            }
        )
        if properties.get("group.protocol") != "consumer" and "heartbeat.interval.ms" not in properties:
            # A killed process holds its partitions for this long. The newer protocol leaves it to the broker.
            properties.setdefault("session.timeout.ms", 10_000)
        return properties

    def _part(self, partition: int) -> str:
        return f"{self._settings.topic}/{partition}"

    def _place(self, partition: int, offset: int) -> Any:
        return self._kafka.TopicPartition(self._settings.topic, partition, offset)

    def _assigned(self, consumer: Any, places: list[Any]) -> None:
        if self._is_closing:
            return
        self._joining_since, self._was_rebalanced = None, True
        self._check_identity()
        partitions = [place.partition for place in places]
        starts, ends = self._topic.starts(partitions), self._topic.ends(partitions)
        stored = {partition: self._stored(self._part(partition)) for partition in partitions}
        unknown = [place for place in places if stored[place.partition] is None]
        committed = consumer.committed(unknown, timeout=self._connection.timeout_s) if unknown else []
        if refusal := next((place.error for place in committed if place.error), None):
            raise self._connection.failure(refusal.str())
        of_group = {place.partition: place.offset for place in committed if place.offset >= 0}
        for partition, position in stored.items():
            start, end = starts[partition], ends[partition]
            if position is None:
                first = start if self._settings.start == "earliest" else end
                self._resume(partition, of_group.get(partition, first), start, end, is_same_topic=False)
            elif position["topic_id"] and self._topic_id and position["topic_id"] != self._topic_id:
                self._jump(partition, position["offset"], start, "the topic was deleted and made again")
            else:
                is_same_topic = bool(position["topic_id"] and self._topic_id)
                self._resume(partition, position["offset"], start, end, is_same_topic=is_same_topic)
        self._ends |= ends
        # The next batch records them all. A commit made during a rebalance may have been refused, and a restart
        # before the first message would otherwise begin at a later "latest".
        self._moved.update(self._next)
        places = [self._place(partition, self._next[partition]) for partition in partitions]
        (consumer.incremental_assign if self._is_cooperative() else consumer.assign)(places)

    def _is_cooperative(self) -> bool:
        properties = self._properties()
        strategy = properties.get("partition.assignment.strategy", "")
        return "cooperative" in strategy or properties.get("group.protocol") == "consumer"

    def _revoked(self, _: Any, places: list[Any]) -> None:
        self._joining_since, self._was_rebalanced = self._context.clock(), True
        if not self._is_closing:
            # Asking waits for the batch that is being written, so the next owner starts after it.
            parts = (self._part(place.partition) for place in places)
            self._commit({part: position for part in parts if (position := self._stored(part))})
        for place in places:
            self._moved.discard(place.partition)
            for known in (self._next, self._ends, self._gaps):
                known.pop(place.partition, None)

    def _resume(self, partition: int, offset: int, start: int, end: int, *, is_same_topic: bool) -> None:
        if offset < start:
            self._jump(partition, offset, start, f"offsets {offset} to {start - 1} were deleted before they were read")
        elif offset <= end:
            self._next[partition] = offset
        elif is_same_topic:
            self._jump(partition, offset, end, "the broker has lost the end of the partition")
        else:
            self._jump(partition, offset, start, "the partition is shorter than it was, as if made again")

    def _jump(self, partition: int, offset: int, to: int, why: str) -> None:
        self._next[partition] = to
        self._moved.add(partition)
        self._gaps[partition] = Reject(
            "", f"{why}; reading goes on at offset {to}", f"{self._part(partition)}@{offset}"
        )

    def _check_identity(self) -> list[int]:
        topic_id, partitions = self._topic.describe()
        if self._topic_id and topic_id and topic_id != self._topic_id:
            raise self._connection.failure("the topic was deleted and made again; it will be read from its start")
        return partitions

    def _check_cluster(self) -> None:
        partitions = self._check_identity()
        self._ends |= self._topic.ends(self._next if self._joining_since is None else partitions)
        self._checked_at = self._context.clock()
        if self._joining_since is not None and self._checked_at - self._joining_since > LONGEST_JOIN:
            raise self._connection.failure("the consumer group does not let this reader join")
        self._connection.all_is_well()

    def read(self, wait_s: float) -> Batch | None:
        if self._failure:
            raise self._connection.failure(self._failure)
        with self._connection.worded():
            if abs(self._context.clock() - self._checked_at) >= CHECK_EVERY:
                self._check_cluster()
            messages = self._advance(self._up_to_an_error(self._gathered(wait_s)))
        if not messages and not self._moved:
            return None
        rows, rejects = self._decoded(messages)
        positions = {self._part(one): {"offset": self._next[one], "topic_id": self._topic_id} for one in self._moved}
        batch = Batch(rows, [*self._gaps.values(), *rejects], positions)
        self._moved, self._gaps = set(), {}
        return batch

    def _gathered(self, wait_s: float) -> list[Any]:
        """Waits for one message, and takes more for as long as they come fast."""
        messages: list[Any] = self._consumer.consume(1, wait_s)
        size, has_more = 0, bool(messages)
        while has_more and len(messages) < BATCH_MESSAGES and size < BATCH_BYTES:
            more = self._consumer.consume(_AT_ONCE, min(wait_s, _LINGER_S))
            messages += more
            size, has_more = size + sum(map(len, more)), len(more) == _AT_ONCE
        return messages

    def _up_to_an_error(self, messages: list[Any]) -> list[Any]:
        """The next read fails. A new reader then finds out what became of a position that is out of range."""
        errors = list(map(self._kafka.Message.error, messages))
        if set(map(type, errors)) <= {type(None)}:
            return messages
        first = next(index for index, error in enumerate(errors) if error is not None)
        self._failure = errors[first].str()
        return messages[:first]

    def _advance(self, messages: list[Any]) -> list[Any]:
        """Moves past the messages, and returns those that are ours to hand on."""
        partitions = list(map(self._kafka.Message.partition, messages))
        firsts = dict(zip(reversed(partitions), reversed(messages), strict=True))
        was_rebalanced, self._was_rebalanced = self._was_rebalanced, False
        if not was_rebalanced and all(map(self._is_due, firsts.values())):
            for last in dict(zip(partitions, messages, strict=True)).values():
                self._pass(last)
            return messages
        # Those fetched before a rebalance may now be another member's, or come a second time.
        due = []
        for message in messages:
            if self._is_due(message):
                self._pass(message)
                due.append(message)
        return due

    def _is_due(self, message: Any) -> bool:
        return message.partition() in self._next and message.offset() >= self._next[message.partition()]

    def _pass(self, message: Any) -> None:
        self._next[message.partition()] = message.offset() + 1
        self._moved.add(message.partition())

    def _decoded(self, messages: list[Any]) -> tuple[pl.DataFrame, list[Reject]]:
        values = list(map(self._kafka.Message.value, messages))
        rows, reasons = decode_json(values, self._schema, self._context.zone.key)
        if (column := self._settings.message_time) and rows[column].has_nulls():
            kept = [one for index, one in enumerate(messages) if index not in reasons] if reasons else messages
            millis = pl.Series(list(map(itemgetter(1), map(self._kafka.Message.timestamp, kept))), dtype=pl.Int64)
            # A message without a time has -1.
            times = pl.when(millis.is_between(0, _LATEST_MS)).then(millis * 1000).cast(rows.schema[column])
            rows = rows.with_columns(pl.col(column).fill_null(times))
        return rows, [self._reject(messages[index], reason) for index, reason in reasons.items()]

    def _reject(self, message: Any, reason: str) -> Reject:
        text = (message.value() or b"")[:_KEPT_BYTES].decode(errors="backslashreplace")
        return Reject(text, reason, f"{self._part(message.partition())}@{message.offset()}")

    def acknowledge(self, batch: Batch) -> None:
        self._commit(batch.positions)

    def _commit(self, positions: Mapping[str, Any]) -> None:
        offsets = {int(part.rpartition("/")[2]): position["offset"] for part, position in positions.items()}
        if places := [
            self._place(partition, offset) for partition, offset in offsets.items() if partition in self._next
        ]:
            # The stored position counts, so a commit that fails loses nothing and is not waited for.
            with suppress(self._kafka.KafkaException):
                self._consumer.commit(offsets=places, asynchronous=True)

    def is_joining(self) -> bool:
        return self._joining_since is not None

    def lag(self) -> int | None:
        if self.is_joining():
            return None
        lag = 0
        with self._connection.worded():
            # The client's own position also steps over the markers of transactions, which are never handed on.
            for place in self._consumer.position([self._place(*one) for one in self._next.items()]):
                _, fetched_end = self._consumer.get_watermark_offsets(place, cached=True)
                end = max(fetched_end, self._ends[place.partition])
                lag += max(0, end - max(place.offset, self._next[place.partition]))
        return lag

    def close(self) -> None:
        if self._is_closing:
            return
        self._is_closing = True
        self._topic.close()
        # Leaving waits for the last commit for as long as the broker is down, which would hide that very error.
        leaving = threading.Thread(target=self._leave, name="kafka leaving", daemon=True)
        leaving.start()
        leaving.join(min(self._connection.timeout_s, _LEAVE_S))

    def _leave(self) -> None:
        with suppress(self._kafka.KafkaException):
            self._consumer.close()
