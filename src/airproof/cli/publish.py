"""The `airproof publish` command."""

from typing import Annotated

from typer import Option

from airproof.cli import options
from airproof.cli.output import print_note


def run_publish(
    input_paths: options.InputPaths,
    kafka: options.Kafka,
    topic: options.Topic = options.DEFAULT_TOPIC,
    speed: Annotated[
        float | None, Option(min=0.001, help="Pace by air time; 1 is as it aired.", show_default="at once")
    ] = None,
    words_per_message: Annotated[int, Option(min=1, max=1000, help="For transcripts.")] = 20,
    partitions: Annotated[int, Option(min=1, help="For a topic that does not exist yet.")] = 12,
    station: options.Station = None,
    started_at: options.StartedAt = None,
    stations: options.Stations = None,
    timezone: options.Timezone = None,
    kafka_setting: options.KafkaSettings = None,
    kafka_config: options.KafkaConfig = None,
) -> None:
    """Send transcripts to the words topic. With - as INPUT, forward a recogniser's results as they come."""
    from airproof.ingest.failures import raise_failures
    from airproof.kafka.cluster import KafkaCluster
    from airproof.services.topic_transfer import PublishOptions, publish_inputs
    from airproof.services.transcripts import InputOptions

    publish_options = PublishOptions(
        inputs=InputOptions(input_paths, station, started_at, timezone, stations),
        topic=topic,
        speed=speed,
        words_per_message=words_per_message,
        partition_count=partitions,
    )
    result = publish_inputs(KafkaCluster(kafka, kafka_setting, kafka_config), publish_options, print_note)
    if result.message_count or not result.failures:
        print_note(f"{result.word_count:,} words in {result.message_count:,} messages sent to {topic}")
    raise_failures(result.failures)
