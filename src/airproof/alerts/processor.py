"""Process verdict-topic messages and store their alerts, at least once.

Faust commits a message whose agent raised, and one that it skipped during a rebalance. So the database is the
checkpoint here too: offsets are stored in the transaction that stores their alerts, a message is acknowledged only
after that, and if one arrives beyond the stored offset, the messages before it are fetched first. Processing is
idempotent, because an alert's id is derived from its event.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any

from confluent_kafka import KafkaError, TopicPartition
from sqlalchemy import Connection

from airproof.alerts.detection import AlertDetector, build_fault_alert
from airproof.alerts.dispatcher import TransactionRunner, WebhookDispatcher
from airproof.alerts.rules import AlertRules
from airproof.alerts.storage import store_new_alerts
from airproof.kafka.cluster import REQUEST_TIMEOUT_SECONDS, KafkaCluster, TopicState
from airproof.kafka.lifecycle import ProcessState
from airproof.logs import log_event
from airproof.schemas.airtime import get_current_time
from airproof.schemas.alerts import Alert
from airproof.schemas.notices import RejectedRecord
from airproof.store.alerts import read_offsets, write_offsets
from airproof.store.checkpoints import write_rejects

_MAX_BATCH_SIZE = 2000
_BATCH_DELAY_SECONDS = 0.05


@dataclass
class _PendingBatch:
    alerts: list[Alert] = field(default_factory=list)
    rejects: list[RejectedRecord] = field(default_factory=list)
    offsets: dict[int, int] = field(default_factory=dict)
    events: list[Any] = field(default_factory=list)
    messages: int = 0
    stored: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class AlertProcessor:
    cluster: KafkaCluster
    topic: str
    topic_id: str
    group: str
    detector: AlertDetector
    rules: Callable[[], AlertRules]
    run_transaction: TransactionRunner
    dispatcher: WebhookDispatcher | None
    process_state: ProcessState
    _next_offsets: dict[int, int] = field(default_factory=dict)
    _batch: _PendingBatch = field(default_factory=_PendingBatch)
    _has_pending: asyncio.Event = field(default_factory=asyncio.Event)

    async def process_event(self, event: Any) -> None:
        """Process one Faust event. Wait while the pending batch is full."""
        partition, offset = event.message.partition, event.message.offset
        if offset > self._next_offsets.get(partition, 0):
            await self._fill_gap(partition, offset)
        await self._process_payload(partition, offset, event.message.value or b"")
        self._batch.events.append(event)
        self._has_pending.set()

    async def get_unread_offsets(self) -> dict[int, int]:
        """Return the first unprocessed offset of each partition that has one but has delivered no message."""
        topic = await self._fetch_topic_state()
        stored = await self._read_stored_offsets()
        first_offsets = {
            n: max(first, stored.get(n, 0)) for n, first in topic.start_offsets.items() if n not in self._next_offsets
        }
        return {partition: first for partition, first in first_offsets.items() if first < topic.end_offsets[partition]}

    def queue_alerts(self, alerts: list[Alert]) -> None:
        if alerts:
            self._batch.alerts += alerts
            self._has_pending.set()

    async def store_batches(self, acknowledge: Callable[[Any], Awaitable[object]]) -> None:
        while await self._has_pending.wait():
            await asyncio.sleep(_BATCH_DELAY_SECONDS)
            self._has_pending.clear()
            batch, self._batch = self._batch, _PendingBatch()
            new_count = await self.run_transaction(partial(self._write_batch, batch))
            self.process_state.metrics.counters.update(
                messages=batch.messages, alerts=new_count, rejects=len(batch.rejects)
            )
            batch.stored.set()
            if new_count and self.dispatcher:
                self.dispatcher.alerts_stored.set()
            for event in batch.events:
                await acknowledge(event)

    def _write_batch(self, batch: _PendingBatch, connection: Connection) -> int:
        write_offsets(connection, self.group, batch.offsets)
        write_rejects(connection, self.topic, self.topic_id, batch.rejects)
        return store_new_alerts(connection, batch.alerts, self.rules(), self.dispatcher is not None, get_current_time())

    async def _process_payload(self, partition: int, offset: int, payload: bytes) -> None:
        if self._batch.messages >= _MAX_BATCH_SIZE:
            await self._batch.stored.wait()
        alerts, reject = self.detector.process_message(partition, offset, payload)
        batch = self._batch
        batch.alerts += alerts
        if reject:
            batch.rejects.append(reject)
        batch.messages += 1
        batch.offsets[partition] = self._next_offsets[partition] = offset + 1
        self._has_pending.set()

    async def _fill_gap(self, partition: int, end: int) -> None:
        stored = (await self._read_stored_offsets()).get(partition)
        offset = max(stored or 0, self._next_offsets.get(partition, 0))
        if offset >= end:
            return
        topic = await self._fetch_topic_state()
        if offset < (first := topic.start_offsets[partition]):
            if stored is not None:
                description = f"{first - offset:,} messages of {self.topic}, partition {partition}, were deleted unread"
                self.queue_alerts([build_fault_alert(description, f"{description}; their alerts are lost")])
            offset = first
        if offset < end:
            log_event("fetching skipped messages", logging.WARNING, partition=partition, first=offset, last=end - 1)
        while offset < end and (fetched := await asyncio.to_thread(self._fetch_payloads, partition, offset, end)):
            for offset, payload in fetched:
                await self._process_payload(partition, offset, payload)
            offset += 1

    async def _fetch_topic_state(self) -> TopicState:
        return await asyncio.to_thread(
            self.process_state.retry_with_backoff, "kafka", partial(self.cluster.require_topic, self.topic)
        )

    async def _read_stored_offsets(self) -> dict[int, int]:
        offsets: dict[int, int] = await self.run_transaction(lambda connection: read_offsets(connection, self.group))
        return offsets

    def _fetch_payloads(self, partition: int, first: int, end: int) -> list[tuple[int, bytes]]:
        """Return some of the messages from offset `first` up to `end`. Transaction markers give none."""

        def attempt_fetch() -> list[tuple[int, bytes]]:
            consumer = self.cluster.create_consumer("airproof.reader", fixed={"enable.partition.eof": True})
            try:
                consumer.assign([TopicPartition(self.topic, partition, first)])
                first_record = consumer.poll(REQUEST_TIMEOUT_SECONDS)
                if first_record is None:
                    raise self.cluster.build_unavailable_error(KafkaError(KafkaError._TIMED_OUT))
                if (error := first_record.error()) and error.code() != KafkaError._PARTITION_EOF:
                    raise self.cluster.build_unavailable_error(error)
                records = takewhile(lambda record: not record.error(), [first_record, *consumer.consume(10_000, 0.1)])
                return [(at, record.value() or b"") for record in records if (at := record.offset() or 0) < end]
            finally:
                consumer.close()

        return self.process_state.retry_with_backoff("kafka", attempt_fetch)
