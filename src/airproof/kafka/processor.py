"""Run the monitor on the records of a worker's partitions, and commit its output and state.

A verdict is a function of the words before it, and storing it is idempotent. So verdicts are committed after every
batch, and the costlier checkpoint (a partition's stations with its offset) only every few seconds:

1. Commit the verdicts of every window that has closed.
2. Wait until the verdict topic has them.
3. Commit the stations' state and the offset, with any provisional verdicts, which that state records.
4. Commit the offset to the consumer group, for lag tools. Nothing reads it back.

After a crash at any point, the partition's next owner repeats the work since step 3 and writes the same rows.
"""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import methodcaller

from confluent_kafka import KafkaError
from confluent_kafka import Message as Record
from sqlalchemy import Connection

from airproof.ingest.reloading import Reloadable
from airproof.kafka.assignment import PartitionAssignment, describe_compaction, get_resume_offset
from airproof.kafka.cluster import KafkaCluster, TopicState
from airproof.kafka.lifecycle import Metrics
from airproof.kafka.rejects import find_affected_stations
from airproof.kafka.sink import TransactionalSink
from airproof.kafka.station_splits import SplitDetector
from airproof.logs import log_event
from airproof.models.station_offsets import FittedOffsets
from airproof.schemas.airtime import DAY
from airproof.schemas.airtime import get_current_time as get_wall_time
from airproof.schemas.messages import BadMessageError, decode_message
from airproof.schemas.notices import Notice, NoticeType, RejectedRecord
from airproof.schemas.output import OutputBatch
from airproof.schemas.verdicts import MentionClassifier
from airproof.store.checkpoints import Checkpoint, StateEditedError, write_rejects
from airproof.store.output_batches import write_watchlist
from airproof.stream.monitor import Monitor
from airproof.stream.snapshots import decode_snapshot
from airproof.text.matcher import Matcher

_CHECKPOINT_BUDGET_SECONDS = 0.05
_WRONG_KEY_NOTICE_INTERVAL_SECONDS = 60
_MAX_CLOCK_ERROR = 366 * DAY
_get_partition = methodcaller("partition")


@dataclass(frozen=True)
class WorkerOptions:
    cluster: KafkaCluster
    watchlist: Reloadable[Matcher]
    classifier: Reloadable[MentionClassifier]
    checkpoint_interval_seconds: float = 10.0
    stall_wait_seconds: float = 10.0
    until_idle_seconds: float | None = None


class RejoinError(Exception):
    """The worker's state may be stale, so it must drop its partitions and join the consumer group again."""


class PartitionProcessor:
    """Call `register_topic` first. `commit_offset(partition, offset)` is called after each checkpoint."""

    def __init__(
        self,
        options: WorkerOptions,
        sink: TransactionalSink,
        metrics: Metrics,
        commit_offset: Callable[[int, int], None],
    ) -> None:
        self.assignments: dict[int, PartitionAssignment] = {}
        self.revoked_partitions: set[int] = set()
        """Revoked while the current batch was being fetched. The caller clears it before each fetch."""
        self.notices: list[Notice] = []
        """Stored by the next commit."""
        self.idle_seconds = 0.0
        """How long every assigned partition has had no lag and no new record."""
        self._options, self._sink, self._metrics, self._commit_offset = options, sink, metrics, commit_offset
        self._topic_name = sink.checkpoints.topic
        self._review_offsets = FittedOffsets()
        self._monitor = Monitor(options.watchlist.current, options.classifier.current, self._review_offsets.get_offset)
        self._rejects: list[RejectedRecord] = []
        self._wrong_key_noticed_at: dict[str, float] = {}
        self._split_detector = SplitDetector(sink, options.checkpoint_interval_seconds)

    def register_topic(self, topic: TopicState) -> None:
        """Load the review offsets, and store the watchlist and partition count, which a restored database may lack."""
        self._review_offsets.clear_offsets()
        self._refresh_review_offsets()
        self._topic, partition_count = topic, len(topic.end_offsets)

        def write_registration(connection: Connection) -> int:
            write_watchlist(connection, self._monitor.matcher)
            return self._sink.checkpoints.register_partitions(connection, topic.id, partition_count)

        if (previous_count := self._sink.run_transaction(write_registration)) < partition_count:
            detail = f"it went from {previous_count} to {partition_count} partitions, so stations may move"
            self.notices.append(Notice(NoticeType.PARTITIONS_ADDED, self._topic_name, detail))

    def claim_partitions(self, partitions: list[int]) -> Mapping[int, Checkpoint]:
        """Fence out the previous owners of `partitions`, and return their checkpoints."""
        return self._sink.run_transaction(
            lambda connection: self._sink.checkpoints.claim_partitions(connection, partitions)
        )

    def restore_partitions(self, checkpoints: Mapping[int, Checkpoint], topic: TopicState) -> dict[int, int]:
        """Restore claimed partitions, and return the offset at which to resume each."""
        offsets = {}
        for partition, checkpoint in checkpoints.items():
            offsets[partition], notices = get_resume_offset(self._topic_name, partition, checkpoint, topic)
            self.notices += notices
            if checkpoint.state:
                self._monitor.restore_partition(partition, checkpoint.state)
            if notices:
                self._monitor.record_loss(partition)
            assignment = self.assignments[partition] = PartitionAssignment(
                partition, offsets[partition], time.monotonic()
            )
            assignment.saved_stations = set(self._monitor.get_stations(partition))
        if 0 in checkpoints:
            self._close_orphaned_partitions()
        return offsets

    def revoke_partitions(self, partitions: Collection[int]) -> None:
        self.revoked_partitions.update(partitions)
        for partition in partitions:
            self._monitor.drop_partition(partition)
            self.assignments.pop(partition, None)
            self._metrics.lag_by_partition.pop(partition, None)

    def discard_state(self) -> None:
        """Drop every partition and all uncommitted output, except notices."""
        self.revoke_partitions(list(self.assignments))
        self._monitor.drain_output()
        self._rejects.clear()

    def process_records(self, batch: list[Record]) -> list[KafkaError]:
        """Process `batch` and commit its verdicts. Return the consumer errors that it holds."""
        started_at, monitor, cluster = time.monotonic(), self._monitor, self._options.cluster
        process_message, needs_key, repeat_count = monitor.process_message, len(self._topic.end_offsets) > 1, 0
        errors: list[KafkaError] = []
        monitor.set_max_started_at(get_wall_time() + _MAX_CLOCK_ERROR)
        for partition, records in groupby(batch, _get_partition):
            assignment = self.assignments.get(partition)
            if assignment is None:
                errors += filter(None, (record.error() for record in records))
                continue
            if partition in self.revoked_partitions:
                raise RejoinError(f"partition {partition} was revoked and assigned again within one batch")
            next_offset = assignment.next_offset
            for record in records:
                offset = record.offset() or 0
                if offset > next_offset and not record.error() and cluster.may_compact(self._topic_name):
                    self.notices.append(describe_compaction(self._topic_name, partition, next_offset, offset))
                    monitor.record_loss(partition)
                try:
                    message = decode_message(record.value())
                except BadMessageError as decode_error:
                    if error := record.error():  # An error record's value is its text, which fails to decode.
                        errors.append(error)
                        continue
                    self._reject_record(record, str(decode_error))
                else:
                    counts_as_coverage = not needs_key or record.key() == message.station.encode()
                    if not counts_as_coverage:  # The station's other words may be in other partitions.
                        self._report_wrong_key(message.station)
                    if not process_message(message, partition, counts_as_coverage):
                        repeat_count += 1
                next_offset = offset + 1
            if next_offset != assignment.next_offset:
                assignment.next_offset, assignment.has_changes = next_offset, True
                self.idle_seconds = 0.0
            if monitor.is_batch_full:
                self._commit_output()
        self._metrics.counters.update(messages=len(batch) - len(errors), repeats=repeat_count)
        if self._commit_output() and batch:
            self._metrics.observe_commit_seconds(time.monotonic() - started_at)
        return errors

    def reload_inputs(self) -> None:
        """Apply new reviews, and a changed model or watchlist."""
        watchlist, classifier = self._options.watchlist, self._options.classifier
        if time.monotonic() >= self._review_offsets_due_at:
            self._refresh_review_offsets()
        if classifier.reload_if_changed(self.notices):
            self._monitor.change_model(classifier.current)
            self.checkpoint_all(stall=False)  # So that recovery does not score earlier words with the new model.
        if watchlist.reload_if_changed(self.notices):
            self._sink.run_transaction(lambda connection: write_watchlist(connection, watchlist.current))
            self._monitor.change_watchlist(watchlist.current)
            self.checkpoint_all(stall=False)

    def advance_timers(self, elapsed_seconds: float) -> None:
        """Add `elapsed_seconds` to the silences, and write the checkpoints that are due. Set each `lag` first."""
        current_time, assignments = time.monotonic(), self.assignments.values()
        self._wrong_key_noticed_at = {
            station: noticed_at
            for station, noticed_at in self._wrong_key_noticed_at.items()
            if current_time - noticed_at < _WRONG_KEY_NOTICE_INTERVAL_SECONDS
        }
        for assignment in assignments:
            assignment.update_silences(self._monitor.get_stations(assignment.partition), elapsed_seconds)
        self._metrics.station_count = sum(len(self._monitor.get_stations(partition)) for partition in self.assignments)
        is_caught_up = assignments and all(assignment.lag == 0 for assignment in assignments)
        self.idle_seconds = self.idle_seconds + elapsed_seconds if is_caught_up else 0.0

        # The most overdue first, within a time budget: records are waiting, and this spreads checkpoints out.
        for assignment in sorted(assignments, key=lambda assignment: assignment.checkpoint_due_at):
            if time.monotonic() - current_time > _CHECKPOINT_BUDGET_SECONDS:
                break
            self._checkpoint_partition(
                assignment, self._options.stall_wait_seconds, current_time >= assignment.checkpoint_due_at
            )
        if current_time >= self._split_detector.due_at:
            self.notices += self._split_detector.check_stations(self._monitor.get_station_names())

    def checkpoint_all(self, stall: bool) -> None:
        """Checkpoint every partition. With `stall`, give every open window a provisional verdict."""
        for assignment in self.assignments.values():
            assignment.update_silences(self._monitor.get_stations(assignment.partition), 0.0)
            assignment.has_changes = True
            self._checkpoint_partition(assignment, 0.0 if stall else self._options.stall_wait_seconds, is_due=True)
        self.notices += self._split_detector.check_stations(self._monitor.get_station_names())
        self._commit_output()

    def _close_orphaned_partitions(self) -> None:
        """Close the windows of partitions that no longer exist, because the topic was recreated with fewer."""
        checkpoints, partition_count = self._sink.checkpoints, len(self._topic.end_offsets)
        if orphans := self._sink.run_transaction(
            lambda connection: checkpoints.find_excess_partitions(connection, partition_count)
        ):
            for partition, checkpoint in self.claim_partitions(orphans).items():
                if checkpoint.state:
                    self._monitor.restore_partition(partition, checkpoint.state)
                    self._monitor.finish_partition(partition)
            self._commit_output()
            self._sink.flush_announcements()
            self._sink.run_transaction(lambda connection: checkpoints.delete_partitions(connection, orphans))

    def _refresh_review_offsets(self) -> None:
        self._sink.run_transaction(self._review_offsets.refresh_offsets)
        self._review_offsets_due_at = time.monotonic() + self._options.checkpoint_interval_seconds

    def _reject_record(self, record: Record, reason: str) -> None:
        self._rejects.append(
            RejectedRecord(record.partition() or 0, record.offset() or 0, reason, record.value() or b"")
        )
        for partition, station in find_affected_stations(record, self._monitor.get_station_names()):
            self._monitor.record_loss(partition, station)
            self.assignments[partition].has_changes = True

    def _report_wrong_key(self, station: str) -> None:
        if station not in self._wrong_key_noticed_at:
            self._wrong_key_noticed_at[station] = time.monotonic()
            detail = "a message's key is not its station's name; its words are scored, but add no coverage"
            self.notices.append(Notice(NoticeType.WRONG_KEY, station, detail))

    def _commit_output(self, assignment: PartitionAssignment | None = None) -> bool:
        """Store the monitor's output and the checkpoint of `assignment`. Return False if there is neither."""
        output = self._monitor.drain_output()
        output.notices += self.notices
        if not (output or self._rejects or assignment):
            return False
        while True:
            try:
                self._write_output(output, assignment)
                break
            except StateEditedError as error:
                for partition, state in error.states.items():
                    for removal in decode_snapshot(state).removals:
                        self._monitor.apply_removal(partition, removal, output)
                    self.assignments[partition].has_changes, self.assignments[partition].checkpoint_due_at = True, 0.0
        if count := len(self._rejects):
            partition, offset, reason, _ = self._rejects[0]
            log_event("rejected", logging.WARNING, count=count, partition=partition, offset=offset, reason=reason)
            self._metrics.counters["rejects"] += count
        self._rejects, self.notices = [], []
        return True

    def _write_output(self, output: OutputBatch, assignment: PartitionAssignment | None) -> None:
        checkpoint = None
        if assignment and assignment.has_changes:
            state = self._monitor.snapshot_partition(assignment.partition)
            checkpoint = Checkpoint(self._topic.id, assignment.next_offset, state)

        def write_state(connection: Connection) -> None:
            write_rejects(connection, self._topic_name, self._topic.id, self._rejects)
            if assignment:
                self._sink.checkpoints.save_checkpoint(connection, assignment.partition, assignment.lag, checkpoint)

        self._sink.commit_output(self.assignments, output, write_state)

    def _checkpoint_partition(self, assignment: PartitionAssignment, stall_wait_seconds: float, is_due: bool) -> None:
        """Checkpoint a partition if `is_due`, or if a station that has open windows has just stalled."""
        monitor, partition = self._monitor, assignment.partition
        stations = monitor.get_stations(partition)
        stalled = assignment.pop_stalled_stations(stall_wait_seconds)
        has_open_windows = any(buffer.open_windows for name in stalled for buffer in stations[name].get_buffers())
        if not (is_due or has_open_windows):
            for name in stalled:
                monitor.stall_station(partition, name)
            return
        for name in assignment.pop_retired_stations():
            monitor.retire_station(partition, name)
            assignment.has_changes = True
        self._commit_output()
        self._sink.flush_announcements()
        for name in stalled:
            monitor.stall_station(partition, name)
        assignment.has_changes |= has_open_windows
        monitor.report_coverage(partition)
        self._commit_output(assignment)
        assignment.has_changes, assignment.checkpoint_due_at = (
            False,
            time.monotonic() + self._options.checkpoint_interval_seconds,
        )
        self._metrics.counters["checkpoints"] += 1
        names = set(stations)
        self._split_detector.new_stations |= names.difference(assignment.saved_stations, self._wrong_key_noticed_at)
        assignment.saved_stations = names
        self._sink.send_heartbeats(assignment, stations)
        self._commit_offset(partition, assignment.next_offset)
