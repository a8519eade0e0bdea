"""In-memory stand-ins for Kafka, with one partition, for tests that run a worker in process."""

from typing import NamedTuple

from confluent_kafka import TopicPartition

from airproof.ingest.reloading import Reloadable
from airproof.kafka.cluster import KafkaCluster, TopicState
from airproof.kafka.processor import WorkerOptions
from airproof.models.storage import load_model
from airproof.text.matcher import Matcher


class FakeRecord(NamedTuple):
    """The methods of `confluent_kafka.Message` that a worker calls."""

    record_offset: int
    record_key: bytes | None
    payload: bytes

    def partition(self):
        return 0

    def offset(self):
        return self.record_offset

    def key(self):
        return self.record_key

    def value(self):
        return self.payload

    def error(self):
        return None


class FakeCluster(KafkaCluster):
    def __init__(self, records):
        self.settings = {}
        self.topic_state = TopicState("id", {0: 0}, {0: records[-1].offset() + 1})

    def describe_topic(self, name, timeout_seconds=0.0):
        return self.topic_state

    def may_compact(self, name):
        return True


class FakeConsumer:
    """Assigns partition 0, delivers one record per call, and calls `on_end` when none is left."""

    def __init__(self, records, on_end):
        self.start_offset, self.committed_offsets, self.is_closed = None, [], False
        self._records, self._on_end = records, on_end

    def subscribe(self, topics, on_assign, on_revoke, on_lost):
        on_assign(self, [TopicPartition(topics[0], 0)])

    def incremental_assign(self, partitions):
        self.start_offset = partitions[0].offset
        self._records = [record for record in self._records if record.offset() >= self.start_offset]

    def consume(self, count, timeout_seconds):
        batch, self._records = self._records[:1], self._records[1:]
        if not batch:
            self._on_end()
        return batch

    def position(self, partitions):
        return partitions

    def commit(self, offsets):
        self.committed_offsets += [entry.offset for entry in offsets]

    def close(self):
        self.is_closed = True


def build_worker_options(cluster):
    watchlist = Reloadable("watchlist", lambda: 0, lambda: Matcher(["Disney"]))
    return WorkerOptions(cluster, watchlist, Reloadable("model", lambda: 0, lambda: load_model("none")))
