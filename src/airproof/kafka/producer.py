"""Send keyed messages to one topic in order, and report every failed delivery."""

from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from airproof.kafka.cluster import DEFAULT_PARTITIONS, KafkaCluster
from airproof.schemas.messages import MAX_MESSAGE_BYTES


class TopicProducer:
    """Creates the topic if it is missing. After a failed delivery, every call raises `KafkaUnavailableError`."""

    def __init__(
        self, cluster: KafkaCluster, topic: str, partitions: int = DEFAULT_PARTITIONS, defaults: Mapping[str, Any] = {}
    ) -> None:
        cluster.ensure_topic(topic, partitions)
        self._cluster, self._topic = cluster, topic
        self._delivery_error: KafkaError | None = None
        self._producer = cluster.create_producer(
            {"message.max.bytes": MAX_MESSAGE_BYTES + 10_000, **defaults},
            {"delivery.report.only.error": True, "on_delivery": self._record_delivery},
        )

    def send_message(self, key: str, payload: bytes) -> None:
        """Queue a message. Block while the queue is full."""
        while True:
            try:
                return self._producer.produce(self._topic, payload, key)
            except BufferError:
                self.poll_deliveries(0.02)
            except KafkaException as exception:
                raise self._cluster.build_unavailable_error(exception.args[0]) from None

    def poll_deliveries(self, timeout_seconds: float = 0.0) -> None:
        self._producer.poll(timeout_seconds)
        if self._delivery_error:
            raise self._cluster.build_unavailable_error(self._delivery_error)

    def flush_messages(self, on_wait: Callable[[], None] = lambda: None) -> None:
        """Block until every message is delivered. `on_wait` is called twice a second, and may raise."""
        while self._producer.flush(0.5):
            on_wait()
        self.poll_deliveries()

    def _record_delivery(self, error: KafkaError | None, _: object) -> None:
        self._delivery_error = self._delivery_error or error
