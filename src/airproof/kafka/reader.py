"""Read a topic up to its current end offsets, outside any consumer group, as `replay` and `record` do."""

import time
from collections import defaultdict
from collections.abc import Iterator

from confluent_kafka import KafkaError, TopicPartition
from confluent_kafka import Message as Record

from airproof.errors import UnavailableError
from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.rejects import find_affected_stations
from airproof.progress import track_progress
from airproof.schemas.airtime import MINUTE, AirTime
from airproof.schemas.messages import BadMessageError, Message, decode_message, get_air_span
from airproof.stream.mention_history import HISTORY_SPAN

_MARGIN = HISTORY_SPAN + 10 * MINUTE
_READ_TIMEOUT_SECONDS = 30.0


class TopicReader:
    """A topic's messages between two air times, with the margin needed to score them as the live run did.

    The first message of a station after one that is unreadable or compacted away has `after_loss` set.
    Kafka's timestamps say nothing about air time, so every message is decoded; those far outside are dropped.
    """

    def __init__(
        self, cluster: KafkaCluster, topic: str, since: AirTime | None = None, until: AirTime | None = None
    ) -> None:
        self._cluster, self._topic_name, self._topic = cluster, topic, cluster.require_topic(topic)
        self._is_bounded = since is not None or until is not None
        self._earliest = float("-inf") if since is None else since - _MARGIN
        self._latest = float("inf") if until is None else until + _MARGIN
        self.partition_count = len(self._topic.end_offsets)
        self.unreadable_count = self.compacted_count = 0

    def __iter__(self) -> Iterator[tuple[Record, Message]]:
        """Yield each readable record with its message."""
        recordings_in_range: set[object] = set()
        stations: defaultdict[int, set[str]] = defaultdict(set)
        after_loss: set[tuple[int, str]] = set()
        next_offsets = dict(self._topic.start_offsets)
        total = sum(self._topic.end_offsets.values()) - sum(self._topic.start_offsets.values())
        for record in track_progress(self._consume_records(), f"Reading {self._topic_name}", total):
            partition, offset = record.partition() or 0, record.offset() or 0
            if offset > next_offsets[partition] and self._cluster.may_compact(self._topic_name):
                self.compacted_count += offset - next_offsets[partition]
                after_loss.update((partition, name) for name in stations[partition])
            next_offsets[partition] = offset + 1
            try:
                message = decode_message(record.value())
            except BadMessageError:
                self.unreadable_count += 1
                after_loss.update(find_affected_stations(record, stations))
                continue
            stations[partition].add(message.station)
            if self._is_bounded:
                recording, times = (message.station, message.started_at), get_air_span(message)
                if max(times) >= self._earliest and min(times) <= self._latest:
                    recordings_in_range.add(recording)
                elif recording in recordings_in_range:  # The first one outside still counts: it may close windows.
                    recordings_in_range.remove(recording)
                else:
                    continue
            if after_loss and (partition, message.station) in after_loss:
                after_loss.remove((partition, message.station))
                message.after_loss = True
            yield record, message

    def describe_losses(self) -> Iterator[str]:
        """Yield a warning for each kind of message that has been left out."""
        if self.unreadable_count:
            yield f"{self.unreadable_count:,} messages could not be read and were left out; see `airproof rejects`"
        if self.compacted_count:
            yield (
                f"{self.compacted_count:,} offsets are missing, and the topic may be compacted; "
                "their time is unmonitored"
            )

    def _consume_records(self) -> Iterator[Record]:
        start_offsets = self._topic.start_offsets
        end_offsets = {
            partition: end for partition, end in self._topic.end_offsets.items() if end > start_offsets[partition]
        }
        # librdkafka needs a group's name, but this one is never joined and stores no offset.
        consumer = self._cluster.create_consumer("airproof.reader", fixed={"enable.partition.eof": True})
        try:
            consumer.assign(
                [TopicPartition(self._topic_name, partition, start_offsets[partition]) for partition in end_offsets]
            )
            received_at = time.monotonic()
            while end_offsets:
                batch = consumer.consume(5000, 0.05)
                for record in batch:
                    partition, offset = record.partition() or 0, record.offset() or 0
                    if record.error():
                        self._require_end_of_partition(record)
                        end_offsets.pop(partition, None)
                    elif offset < end_offsets.get(partition, 0):
                        yield record
                    else:
                        end_offsets.pop(partition, None)
                if batch:
                    received_at = time.monotonic()
                elif time.monotonic() - received_at > _READ_TIMEOUT_SECONDS:
                    raise self._cluster.build_unavailable_error(KafkaError(KafkaError._TIMED_OUT))
        finally:
            consumer.close()

    def _require_end_of_partition(self, record: Record) -> None:
        error = record.error()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise UnavailableError(f"cannot read {self._topic_name} to its end: {self._cluster.format_error(error)}")
