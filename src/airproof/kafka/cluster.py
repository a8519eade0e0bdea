"""Create Kafka clients with the user's settings, and format their errors with secrets redacted."""

import logging
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka import Message as Record
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from tenacity import Retrying, retry_if_exception, retry_if_not_result, stop_after_delay, wait_fixed

from airproof.errors import ConfigurationError, NotFoundError, UnavailableError

REQUEST_TIMEOUT_SECONDS = 10.0
DEFAULT_PARTITIONS = 12

_SECRET_NAME_PATTERN = re.compile("password|secret|passphrase|token|jaas|key.pem|oauthbearer.config")
_TOPIC_NAME_PATTERN = re.compile(r"[A-Za-z0-9._-]{1,249}")
_CONSUMER_DEFAULTS = {
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,  # The default leaves a worker that is catching up idle for a second at a time.
    "queued.max.messages.kbytes": 16_384,
}
_FETCH_LIMIT = {"fetch.max.bytes": 8 << 20}
_PRODUCER_DEFAULTS = {
    "enable.idempotence": True,
    "compression.type": "lz4",
    "queue.buffering.max.kbytes": 65_536,
    "partitioner": "murmur2_random",  # As in Java's producer, so that both put a station on the same partition.
}
_POLICY_CACHE_SECONDS = 60.0
_PERMANENT_ERRORS = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED)
_GSSAPI_HINT = (
    "GSSAPI (Kerberos) is not in the confluent-kafka wheels; "
    "set sasl.mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512"
)
# Offsets are stored in the database. One that is out of range must be reported, not silently replaced.
_CONSUMER_FIXED = {"enable.auto.commit": False, "enable.auto.offset.store": False, "auto.offset.reset": "error"}

Client = TypeVar("Client")
_null_logger = logging.Logger("librdkafka")
_null_logger.addHandler(logging.NullHandler())


class KafkaUnavailableError(UnavailableError):
    """Kafka cannot be reached, or refuses the connection. The same operation may succeed later."""


class TopicState(NamedTuple):
    id: str
    """It changes when a topic is deleted and recreated."""
    start_offsets: dict[int, int]
    """By partition, the earliest offset that retention has left."""
    end_offsets: dict[int, int]
    """By partition, the offset after the last message."""


def decode_key(record: Record) -> str:
    return (record.key() or b"").decode(errors="replace")


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, KafkaException) and error.args[0].code() not in _PERMANENT_ERRORS


class KafkaCluster:
    """The bootstrap servers, and the librdkafka settings that apply to every client."""

    def __init__(self, servers: str, settings: Iterable[str] | None = None, config: Path | None = None) -> None:
        self.servers = servers
        self.settings: dict[str, str] = {}
        if config:
            for number, line in enumerate(config.read_text("utf-8-sig", "replace").splitlines(), 1):
                if line.strip() and not line.lstrip().startswith(("#", "!")):
                    self._add_setting(line, f"{config}, line {number}")
        for number, setting in enumerate(settings or (), 1):
            self._add_setting(setting, f"Kafka setting {number}")
        self._connection_error = ""
        self._compaction: dict[str, tuple[float, bool]] = {}
        self._admin = self._create_client(AdminClient, {}, {})

    def create_consumer(self, group: str, defaults: Mapping[str, Any] = {}, fixed: Mapping[str, Any] = {}) -> Consumer:
        """Create a consumer. The user's settings override `defaults`, but not `fixed`."""
        # librdkafka refuses a fetch.max.bytes below message.max.bytes, and derives one that fits if none is set.
        defaults = {**_CONSUMER_DEFAULTS, **({} if "message.max.bytes" in self.settings else _FETCH_LIMIT), **defaults}
        return self._create_client(Consumer, defaults, {**_CONSUMER_FIXED, "group.id": group, **fixed})

    def create_producer(self, defaults: Mapping[str, Any] = {}, fixed: Mapping[str, Any] = {}) -> Producer:
        return self._create_client(Producer, {**_PRODUCER_DEFAULTS, **defaults}, fixed)

    def may_compact(self, name: str) -> bool:
        """Return False if the brokers say that the topic is not compacted, so that skipped offsets are no loss.

        Transactions also skip offsets: their markers and aborted messages are never delivered.
        """
        expires_at, compacted = self._compaction.get(name, (0.0, True))
        if time.monotonic() >= expires_at:
            resource = ConfigResource(ResourceType.TOPIC, name)
            with suppress(KafkaException):
                config = self._admin.describe_configs([resource], request_timeout=3.0)[resource].result()
                compacted = "compact" in config["cleanup.policy"].value
            self._compaction[name] = time.monotonic() + _POLICY_CACHE_SECONDS, compacted
        return compacted

    def describe_topic(self, name: str, timeout_seconds: float = REQUEST_TIMEOUT_SECONDS) -> TopicState | None:
        """Fetch a topic's id and offsets, or return None if it does not exist."""
        if not _TOPIC_NAME_PATTERN.fullmatch(name):
            raise ConfigurationError(
                f"{name!r} cannot name a topic: use letters, digits, dots, hyphens and underscores"
            )
        retrying = Retrying(  # A new partition has no leader for a moment.
            retry=retry_if_exception(_is_transient),
            stop=stop_after_delay(timeout_seconds),
            wait=wait_fixed(0.1),
            reraise=True,
        )
        try:
            return retrying(self._fetch_topic_state, name, timeout_seconds)
        except KafkaException as exception:
            if exception.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                return None
            raise self.build_unavailable_error(exception.args[0]) from None

    def require_topic(self, name: str) -> TopicState:
        if state := self.describe_topic(name):
            return state
        raise NotFoundError(f"there is no topic {name} at {self.servers}")

    def ensure_topic(self, name: str, partitions: int = DEFAULT_PARTITIONS) -> None:
        """Create a topic unless it exists."""
        if self.describe_topic(name):
            return
        try:
            self._admin.create_topics([NewTopic(name, partitions)], request_timeout=REQUEST_TIMEOUT_SECONDS)[
                name
            ].result()
        except KafkaException as exception:
            if exception.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise ConfigurationError(
                    f"cannot create the topic {name}: {self.format_error(exception.args[0])}"
                ) from None
        wait_for_metadata = Retrying(
            retry=retry_if_not_result(bool),
            stop=stop_after_delay(REQUEST_TIMEOUT_SECONDS),
            wait=wait_fixed(0.05),
            retry_error_callback=lambda _: None,
        )
        wait_for_metadata(self.describe_topic, name)

    def build_unavailable_error(self, error: KafkaError) -> KafkaUnavailableError:
        self._admin.poll(0)  # A timeout has no cause; the connection errors before it have.
        timed_out = error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._MSG_TIMED_OUT)
        reason = self._connection_error if timed_out and self._connection_error else self.format_error(error)
        return KafkaUnavailableError(f"cannot use Kafka at {self.servers}: {reason}")

    def format_error(self, error: KafkaError) -> str:
        text = re.sub(r" \(after \d+ms in state.*", "", error.str())
        for name, value in self.settings.items():
            if value and _SECRET_NAME_PATTERN.search(name):
                text = text.replace(value, "***")
        return " ".join(text.split())

    def _add_setting(self, line: str, location: str) -> None:
        name, equals, value = line.partition("=")
        if not equals or not re.fullmatch(r"[\w.]+", name.strip()):
            raise ConfigurationError(f"{location}: expected NAME=VALUE")  # Not quoted: it may be a secret.
        self.settings[name.strip()] = value.strip()

    def _create_client(
        self, client_class: type[Client], defaults: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> Client:
        config = {"client.id": "airproof", "reconnect.backoff.max.ms": 2000, **defaults, **self.settings, **fixed}
        config |= {"bootstrap.servers": self.servers, "error_cb": self._record_connection_error}
        if "debug" not in config:
            config["logger"] = _null_logger
        try:
            return client_class(config)  # type: ignore[call-arg]
        except KafkaException as exception:
            reason = self.format_error(exception.args[0])
            if "No provider for SASL mechanism GSSAPI" in reason:
                reason = _GSSAPI_HINT
            raise ConfigurationError(f"Kafka settings: {reason}") from None

    def _record_connection_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._connection_error = self.format_error(error)

    def _fetch_topic_state(self, name: str, timeout_seconds: float) -> TopicState:
        self._admin.poll(0)  # Drain the client's queue of errors and logs.
        description = self._admin.describe_topics(TopicCollection([name]), request_timeout=timeout_seconds)[
            name
        ].result()
        offsets = []
        for spec in (OffsetSpec.earliest(), OffsetSpec.latest()):  # type: ignore[no-untyped-call]
            futures = self._admin.list_offsets(
                {TopicPartition(name, partition.id): spec for partition in description.partitions},
                isolation_level=IsolationLevel.READ_COMMITTED,
                request_timeout=timeout_seconds,
            )
            offsets.append({request.partition: future.result().offset for request, future in futures.items()})
        return TopicState(str(description.topic_id), *offsets)
