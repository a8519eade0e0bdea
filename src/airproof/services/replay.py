"""Score the history of the words topic into a named run."""

from dataclasses import dataclass
from typing import NamedTuple

from airproof.errors import ConfigurationError
from airproof.kafka.cluster import KafkaCluster
from airproof.kafka.reader import TopicReader
from airproof.kafka.replay import replay_topic
from airproof.models.station_offsets import RecordedOffsets
from airproof.schemas.airtime import AirTime
from airproof.schemas.verdicts import LIVE, MentionClassifier
from airproof.services.connections import open_database
from airproof.services.run_storage import RunSummary, store_run
from airproof.store.database import describe_database
from airproof.store.removal import delete_period
from airproof.stream.monitor import Monitor
from airproof.text.matcher import Matcher


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    db: str
    run: str
    """The run to write. Its verdicts from `since` up to `until` are replaced."""
    topic: str
    since: AirTime | None = None
    until: AirTime | None = None

    def __post_init__(self) -> None:
        if self.run.strip().casefold() in (LIVE, ""):
            raise ConfigurationError(f"a replay never writes the run `{LIVE}`: give --run another name")


class ReplayResult(NamedTuple):
    summary: RunSummary
    database: str
    """The database's location, with no credentials."""
    warnings: list[str]


def replay_into_run(
    cluster: KafkaCluster, matcher: Matcher, classifier: MentionClassifier, options: ReplayOptions
) -> ReplayResult:
    """Score `options.topic` into `options.run`, with the review offsets that the live run used at the time."""
    since, until = options.since, options.until
    reader = TopicReader(cluster, options.topic, since, until)
    with open_database(options.db, create=True) as engine:
        with engine.begin() as connection:
            delete_period(connection, options.run, None, since, until)
            review_offsets = RecordedOffsets(connection, classifier.name, since, until)
        monitor = Monitor(matcher, classifier, review_offsets.get_offset)
        summary = store_run(engine, replay_topic(monitor, reader, since, until), matcher, options.run)
        return ReplayResult(summary, describe_database(engine.url), list(reader.describe_losses()))
