"""Copy messages between files and the words topic."""

import gzip
import io
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from airproof.errors import ConfigurationError, ConflictError
from airproof.ingest.inputs import parse_start_option
from airproof.ingest.live import read_live_messages
from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.producer import TopicProducer
from airproof.kafka.publishing import pace_messages, publish_messages
from airproof.kafka.reader import TopicReader
from airproof.schemas.airtime import AirTime
from airproof.services.transcripts import InputOptions, load_zone_lookup, open_inputs

_STANDARD_INPUT = Path("-")
_WRITE_BUFFER_BYTES = 1 << 20


@dataclass(frozen=True, kw_only=True)
class PublishOptions:
    inputs: InputOptions
    """The path `-` means a recogniser's live output on standard input."""
    topic: str
    speed: float | None
    """The ratio of air time to wall time, or None to send without delay."""
    words_per_message: int
    partition_count: int
    """Used only if the topic does not exist."""


class PublishResult(NamedTuple):
    message_count: int
    word_count: int
    failures: list[str]
    """The files and lines that could not be read."""


@dataclass(frozen=True, kw_only=True)
class RecordOptions:
    topic: str
    output_path: Path
    since: AirTime | None = None
    until: AirTime | None = None


def publish_inputs(cluster: KafkaCluster, options: PublishOptions, warn: Callable[[str], None]) -> PublishResult:
    """Send `options.inputs` to `options.topic`."""
    source = options.inputs
    if _STANDARD_INPUT in source.paths:
        if len(source.paths) > 1 or options.speed:
            raise ConfigurationError("standard input is forwarded as it arrives: give no other input, and no --speed")
        failures: list[str] = []
        started_at = parse_start_option(
            source.started_at, source.timezone, source.station, load_zone_lookup(source.stations)
        )
        messages = read_live_messages(sys.stdin.buffer, source.station, started_at, failures=failures, warn=warn)
    else:
        inputs = open_inputs(source)
        messages, failures = inputs.iter_messages(options.words_per_message), inputs.failures
    sender = TopicProducer(cluster, options.topic, options.partition_count)
    message_count, word_count = publish_messages(
        sender, pace_messages(messages, options.speed) if options.speed else messages
    )
    return PublishResult(message_count, word_count, failures)


def record_topic(cluster: KafkaCluster, options: RecordOptions, warn: Callable[[str], None]) -> int:
    """Write `options.topic` to a new gzip file of JSON Lines, atomically. Return the message count."""
    path = options.output_path
    if path.suffix != ".gz":
        raise ConfigurationError(f"{path}: the file is compressed, so name it as in {path.stem}.jsonl.gz")
    if path.exists():
        raise ConflictError(f"{path} exists, and may hold messages that the topic has since deleted: name a new file")
    reader = TopicReader(cluster, options.topic, options.since, options.until)
    temporary_path, message_count = path.with_name(f"{path.name}.part"), 0
    try:
        with (
            gzip.open(temporary_path, "wb", compresslevel=4) as compressed_file,
            io.BufferedWriter(compressed_file, _WRITE_BUFFER_BYTES) as file,
        ):
            for record, message in reader:
                payload = record.value() or b""
                if message.after_loss:
                    fields = msgspec.json.decode(payload, type=dict[str, msgspec.Raw])
                    payload = msgspec.json.encode({**fields, "after_loss": True})
                file.write(payload.replace(b"\n", b" ").replace(b"\r", b" ") + b"\n")
                message_count += 1
        temporary_path.rename(path)
    finally:
        temporary_path.unlink(missing_ok=True)
    for warning in reader.describe_losses():
        warn(warning)
    return message_count
