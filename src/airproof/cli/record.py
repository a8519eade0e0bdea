"""The `airproof record` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from airproof.cli import options
from airproof.cli.output import print_note


def run_record(
    kafka: options.Kafka,
    out: Annotated[Path, Option(metavar="FILE.jsonl.gz", help="A new file.")],
    topic: options.Topic = options.DEFAULT_TOPIC,
    since: options.Since = None,
    until: options.Until = None,
    timezone: options.Timezone = None,
    kafka_setting: options.KafkaSettings = None,
    kafka_config: options.KafkaConfig = None,
) -> None:
    """Save a topic to a compressed file that scan and publish read."""
    from airproof.kafka.cluster import KafkaCluster
    from airproof.services.option_values import parse_time_range
    from airproof.services.topic_transfer import RecordOptions, record_topic

    start, end = parse_time_range(since, until, timezone)
    record_options = RecordOptions(topic=topic, output_path=out, since=start, until=end)
    message_count = record_topic(KafkaCluster(kafka, kafka_setting, kafka_config), record_options, print_note)
    print_note(f"{message_count:,} messages saved to {out}")
