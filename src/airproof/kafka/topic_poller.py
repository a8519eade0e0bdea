"""Poll a topic's metadata and offsets on a thread, so that the consumer loop never blocks on the request."""

import time
from threading import Event, Thread
from typing import NamedTuple, Self

from airproof.kafka.cluster import KafkaCluster, KafkaUnavailableError, TopicState
from airproof.kafka.lifecycle import HealthState

METADATA_TIMEOUT_SECONDS = 3.0
_POLL_INTERVAL_SECONDS = 0.5


class TopicPollResult(NamedTuple):
    requested_at: float
    topic: TopicState | None
    """None if the topic does not exist."""


class TopicPoller:
    def __init__(self, cluster: KafkaCluster, topic: str, health: HealthState) -> None:
        self.latest_result: TopicPollResult | None = None
        """None while Kafka is unavailable."""
        self._stop_event = Event()
        self._thread = Thread(target=self._poll_topic, args=(cluster, topic, health), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._thread.join()

    def _poll_topic(self, cluster: KafkaCluster, topic: str, health: HealthState) -> None:
        while not self._stop_event.is_set():
            try:
                self.latest_result = TopicPollResult(
                    time.monotonic(), cluster.describe_topic(topic, METADATA_TIMEOUT_SECONDS)
                )
                health.clear_problem("kafka")
            except KafkaUnavailableError as error:
                self.latest_result = None
                health.report_problem("kafka", str(error))
            self._stop_event.wait(_POLL_INTERVAL_SECONDS)
