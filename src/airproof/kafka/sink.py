"""A worker's output: fenced database transactions, each followed by the announcements of what it committed."""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import ProgrammingError

from airproof.kafka.assignment import PartitionAssignment
from airproof.kafka.lifecycle import ProcessState
from airproof.kafka.producer import TopicProducer
from airproof.logs import log_event
from airproof.schemas.airtime import get_current_time, to_datetime
from airproof.schemas.announcements import Heartbeat, announce
from airproof.schemas.messages import encode_json
from airproof.schemas.output import OutputBatch
from airproof.schemas.verdicts import LIVE
from airproof.store.checkpoints import CheckpointStore
from airproof.store.database import DatabaseUnavailableError
from airproof.store.output_batches import write_output_batch
from airproof.stream.station import StationState

T = TypeVar("T")

_INCOMPLETE_SCHEMA_SQLSTATES = ("42P01", "42703", "42P10")
"""A missing table, column or primary key."""
_FLUSH_GRACE_SECONDS = 5.0


class TransactionalSink:
    """Every method blocks until its server responds, or raises `ShutdownError`.

    `producer` sends to the verdict topic. Without it, nothing is announced.
    """

    def __init__(
        self, engine: Engine, checkpoints: CheckpointStore, producer: TopicProducer | None, state: ProcessState
    ) -> None:
        self.checkpoints = checkpoints
        self._engine, self._producer, self._state = engine, producer, state
        self._connection: Connection | None = None

    def run_transaction(self, operation: Callable[[Connection], T]) -> T:
        """Commit `operation`. It must be idempotent: it may run again even after it has committed."""

        def attempt_transaction() -> T:
            # One connection is kept: taking it from the pool costs a round trip. It reconnects after a failure.
            connection = self._connection = self._connection or self._engine.connect()
            try:
                with connection.begin():
                    result = operation(connection)
            except ProgrammingError as error:
                if getattr(error.orig, "sqlstate", None) not in _INCOMPLETE_SCHEMA_SQLSTATES:
                    raise
                reason = str(error.orig).partition("\n")[0]
                raise DatabaseUnavailableError(f"the database is incomplete, as during a restore: {reason}") from None
            self.checkpoints.confirm_commit()
            return result

        return self._state.retry_with_backoff("database", attempt_transaction)

    def commit_output(
        self, owned_partitions: Collection[int], output: OutputBatch, write_state: Callable[[Connection], None]
    ) -> None:
        """Store `output` and call `write_state` in one transaction. Raise if the checkpoints' fence fails."""

        def write_rows(connection: Connection) -> None:
            self.checkpoints.fence_partitions(connection, owned_partitions)
            write_output_batch(connection, output, LIVE, get_current_time())
            write_state(connection)

        self.run_transaction(write_rows)
        if self._producer:
            for is_provisional, verdicts in ((False, output.verdicts), (True, output.provisional)):
                for verdict in verdicts:
                    self._producer.send_message(verdict.window.station, encode_json(announce(verdict, is_provisional)))
        metrics = self._state.metrics
        metrics.counters.update(
            words=sum(len(passage.words) for passage in output.passages),
            verdicts=len(output.verdicts),
            provisional_verdicts=len(output.provisional),
        )
        metrics.notice_counts.update(notice.notice_type.value for notice in output.notices)
        for notice_type, subject, detail in {notice[:2]: notice for notice in output.notices}.values():
            log_event(notice_type.value, logging.WARNING, subject=subject, detail=detail)

    def flush_announcements(self) -> None:
        if self._producer:
            self._producer.flush_messages(self._state.create_shutdown_check(_FLUSH_GRACE_SECONDS))

    def send_heartbeats(self, assignment: PartitionAssignment, stations: Mapping[str, StationState]) -> None:
        if not self._producer:
            return
        sent_at = to_datetime(get_current_time())
        for name, station in stations.items():
            silence = assignment.silences.get(name)
            quiet_seconds = silence.seconds if silence and silence.message_count == station.message_count else 0.0
            listened_until, last_word_at, no_signal_since = (
                None if at is None else to_datetime(at)
                for at in (*station.get_progress(), station.get_no_signal_since())
            )
            heartbeat = Heartbeat(
                name,
                sent_at,
                listened_until,
                last_word_at,
                round(quiet_seconds, 1),
                caught_up=assignment.lag == 0,
                ended=not station.get_buffers(),
                no_signal_since=no_signal_since,
            )
            self._producer.send_message(name, encode_json(heartbeat))
