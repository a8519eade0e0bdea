"""The consumer loop: group membership, lag and timers around a `PartitionProcessor`.

Whenever the worker's state may be stale (it is fenced, the database was restored, or the topic has changed) it
discards that state and joins the group again, so that only partition assignment restores state and checks offsets.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from airproof.errors import ConfigurationError
from airproof.kafka.cluster import KafkaCluster, TopicState
from airproof.kafka.lifecycle import ProcessState, ShutdownError
from airproof.kafka.processor import PartitionProcessor, RejoinError, WorkerOptions
from airproof.kafka.sink import TransactionalSink
from airproof.kafka.topic_poller import METADATA_TIMEOUT_SECONDS, TopicPoller
from airproof.logs import log_event
from airproof.schemas.notices import Notice, NoticeType
from airproof.store.checkpoints import DatabaseRestoredError, FencedError

_MAX_BATCH_SIZE = 10_000
_BATCH_TIMEOUT_SECONDS = 0.05
_TIMER_INTERVAL_SECONDS = 0.25
_REJOIN_DELAY_SECONDS = 0.5
_AUTHORIZATION_ERRORS = (KafkaError.GROUP_AUTHORIZATION_FAILED, KafkaError.TOPIC_AUTHORIZATION_FAILED)
_CLASSIC_GROUP_DEFAULTS = {
    "partition.assignment.strategy": "cooperative-sticky",
    "session.timeout.ms": 8000,
    "heartbeat.interval.ms": 500,
}


def create_group_consumer(cluster: KafkaCluster, group: str) -> Consumer:
    is_classic = cluster.settings.get("group.protocol") != "consumer"
    return cluster.create_consumer(group, _CLASSIC_GROUP_DEFAULTS if is_classic else {})


class Worker:
    """`create_consumer` is called each time the worker joins the group. The worker closes each consumer."""

    def __init__(
        self,
        create_consumer: Callable[[], Consumer],
        sink: TransactionalSink,
        options: WorkerOptions,
        state: ProcessState,
    ) -> None:
        self._create_consumer, self._options, self._state = create_consumer, options, state
        self._cluster, self._topic_name = options.cluster, sink.checkpoints.topic
        self._processor = PartitionProcessor(options, sink, state.metrics, self._commit_offset)
        self._poller = TopicPoller(self._cluster, self._topic_name, state.health)

    def run_until_stopped(self) -> None:
        """Consume until shutdown is requested, or until idle for `until_idle_seconds`."""
        with suppress(ShutdownError), self._poller:
            while True:
                try:
                    return self._run_group_session()
                except (RejoinError, FencedError) as error:
                    if isinstance(error, DatabaseRestoredError):
                        detail = f"{error}; reading resumes at the offsets that it holds"
                        self._processor.notices.append(Notice(NoticeType.DATABASE_RESTORED, self._topic_name, detail))
                    log_event("rejoining", logging.WARNING, reason=str(error))
                    self._state.metrics.counters["rejoins"] += 1
                    self._state.sleep_seconds(_REJOIN_DELAY_SECONDS)

    def _run_group_session(self) -> None:
        processor, health, idle_limit = self._processor, self._state.health, self._options.until_idle_seconds
        self._topic = self._wait_for_topic()
        self._joined_at = time.monotonic()
        processor.register_topic(self._topic)
        consumer = self._consumer = self._create_consumer()
        try:
            consumer.subscribe([self._topic_name], self._handle_assign, self._handle_revoke, self._handle_revoke)
            timers_run_at = time.monotonic()
            while not self._state.shutdown.is_requested:
                processor.revoked_partitions.clear()
                for error in processor.process_records(consumer.consume(_MAX_BATCH_SIZE, _BATCH_TIMEOUT_SECONDS)):
                    self._handle_error(error)
                elapsed_seconds = health.record_activity() - timers_run_at
                if elapsed_seconds >= _TIMER_INTERVAL_SECONDS:
                    timers_run_at += elapsed_seconds
                    processor.reload_inputs()
                    self._update_lag()
                    # Time spent blocked is not a station's silence.
                    processor.advance_timers(min(elapsed_seconds, 4 * _TIMER_INTERVAL_SECONDS))
                if idle_limit is not None and processor.idle_seconds > idle_limit:
                    return processor.checkpoint_all(stall=True)
            return processor.checkpoint_all(stall=False)
        finally:
            health.problems["group"] = "not in the consumer group"
            consumer.close()
            processor.discard_state()

    def _wait_for_topic(self) -> TopicState:
        while not (topic := self._describe_topic()):
            self._state.health.report_problem("topic", f"there is no topic {self._topic_name} yet")
            self._state.sleep_seconds(_REJOIN_DELAY_SECONDS)
        self._state.health.clear_problem("topic")
        return topic

    def _describe_topic(self) -> TopicState | None:
        return self._state.retry_with_backoff(
            "kafka", lambda: self._cluster.describe_topic(self._topic_name, METADATA_TIMEOUT_SECONDS)
        )

    def _is_same_topic(self, topic: TopicState) -> bool:
        return (topic.id, len(topic.end_offsets)) == (self._topic.id, len(self._topic.end_offsets))

    def _handle_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        if partitions := [entry.partition for entry in assigned]:
            checkpoints = self._processor.claim_partitions(partitions)
            topic = self._describe_topic()  # After the claim, so that no saved offset is newer than this.
            if topic is None or not self._is_same_topic(topic):
                raise RejoinError("the topic changed while the group was forming")
            offsets = self._processor.restore_partitions(checkpoints, topic)
            for entry in assigned:
                entry.offset = offsets[entry.partition]
            log_event("assigned", partitions=partitions, offsets=[entry.offset for entry in assigned])
        is_cooperative = "cooperative" in self._cluster.settings.get("partition.assignment.strategy", "cooperative")
        (consumer.incremental_assign if is_cooperative else consumer.assign)(assigned)
        self._processor.idle_seconds = 0.0
        self._state.health.clear_problem("group")

    def _handle_revoke(self, _: Consumer, revoked: list[TopicPartition]) -> None:
        if partitions := [entry.partition for entry in revoked]:
            log_event("revoked", partitions=partitions)
        self._processor.revoke_partitions(partitions)

    def _handle_error(self, error: KafkaError) -> None:
        """Log `error`, or raise if the client cannot recover from it."""
        reason = self._cluster.format_error(error)
        if error.code() in _AUTHORIZATION_ERRORS:
            raise ConfigurationError(f"Kafka refuses the monitor: {reason}")
        if error.fatal() or error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._processor.checkpoint_all(stall=False)
            raise RejoinError(reason)
        log_event("kafka_error", logging.WARNING, reason=reason)

    def _update_lag(self) -> None:
        result, assignments = self._poller.latest_result, self._processor.assignments
        if result is None or result.requested_at < self._joined_at:
            for assignment in assignments.values():
                assignment.lag = None
            return
        topic = result.topic
        if topic is None or not self._is_same_topic(topic):
            self._processor.checkpoint_all(stall=True)
            raise RejoinError("the topic has changed")
        # Transaction markers have offsets, and only the client's own position has passed them.
        for position in self._consumer.position([TopicPartition(self._topic_name, number) for number in assignments]):
            assignment = assignments[position.partition]
            assignment.lag = max(
                0, topic.end_offsets[position.partition] - max(position.offset, assignment.next_offset)
            )
            self._state.metrics.lag_by_partition[position.partition] = assignment.lag

    def _commit_offset(self, partition: int, offset: int) -> None:
        offsets: Any = [TopicPartition(self._topic_name, partition, offset)]
        with suppress(KafkaException):
            self._consumer.commit(offsets=offsets)
