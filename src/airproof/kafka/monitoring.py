"""Build and run a monitor worker: the entry point of `airproof monitor`."""

import gc
import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from airproof.errors import ConfigurationError
from airproof.file_signatures import get_file_signature
from airproof.ingest.reloading import Reloadable
from airproof.ingest.watchlists import read_watchlist
from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.lifecycle import ProcessState
from airproof.kafka.log_format import log_to_stderr
from airproof.kafka.metrics_server import start_metrics_server
from airproof.kafka.processor import WorkerOptions
from airproof.kafka.producer import TopicProducer
from airproof.kafka.sink import TransactionalSink
from airproof.kafka.worker import Worker, create_group_consumer
from airproof.logs import log_event
from airproof.schemas.verdicts import MentionClassifier
from airproof.store.checkpoints import CheckpointStore
from airproof.store.database import connect_database, describe_database


@dataclass(frozen=True, kw_only=True)
class MonitorOptions:
    cluster: KafkaCluster
    topic: str
    database_url: str
    watchlist_path: Path
    load_classifier: Callable[[], MentionClassifier]
    get_classifier_version: Callable[[], object]
    """Polled several times a second. Its result changes when `load_classifier` would return another model."""
    model_name: str | None = None
    """Names the model in reload notices."""
    timezone: str | None = None
    """For watchlist times that have no offset."""
    group: str | None = None
    """Defaults to the Kafka setting `group.id`, or else `airproof`."""
    verdict_topic: str | None = None
    metrics_address: str | None = None
    """`HOST:PORT`, or a port on loopback."""
    until_idle_seconds: float | None = None
    stall_wait_seconds: float = 10.0
    checkpoint_interval_seconds: float = 10.0


def run_monitor(options: MonitorOptions) -> None:
    """Run a worker until SIGTERM, SIGINT or `until_idle_seconds` with no input. Call it on the main thread."""
    cluster, topic, path = options.cluster, options.topic, options.watchlist_path
    if options.verdict_topic == topic:
        raise ConfigurationError("--verdict-topic must not be the words topic")
    matcher = Reloadable(str(path), lambda: get_file_signature(path), lambda: read_watchlist(path, options.timezone))
    classifier = Reloadable(options.model_name or "model", options.get_classifier_version, options.load_classifier)
    group = options.group or cluster.settings.get("group.id", "airproof")
    owner = f"airproof monitor {uuid4().hex[:12]}"
    engine = connect_database(options.database_url, application=owner)
    cluster.describe_topic(topic)  # A wrong address or password is an error at start-up. A later outage is retried.
    producer = None
    if options.verdict_topic:
        producer = TopicProducer(cluster, options.verdict_topic, defaults={"message.timeout.ms": 0})
    state = ProcessState()
    if options.metrics_address:
        start_metrics_server(options.metrics_address, state.metrics, state.health)
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, state.shutdown.request_shutdown)

    log_to_stderr()
    endpoints = {"kafka": cluster.servers, "topic": topic, "group": group, "database": describe_database(engine.url)}
    log_event("started", **endpoints, model=classifier.current.name, keywords=len(matcher.current.entries))
    sink = TransactionalSink(engine, CheckpointStore(group, topic, owner), producer, state)
    worker_options = WorkerOptions(
        cluster,
        matcher,
        classifier,
        checkpoint_interval_seconds=options.checkpoint_interval_seconds,
        stall_wait_seconds=options.stall_wait_seconds,
        until_idle_seconds=options.until_idle_seconds,
    )
    # Words and windows make no reference cycles, and searching them for some is a large share of a worker's time.
    gc.freeze()
    gc.set_threshold(100_000)
    Worker(lambda: create_group_consumer(cluster, group), sink, worker_options, state).run_until_stopped()
    log_event("stopped", **state.metrics.counters)
