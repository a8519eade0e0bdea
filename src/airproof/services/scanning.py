"""Score recorded transcripts, into a database or in memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from airproof.ingest.inputs import InputReader
from airproof.models.station_offsets import FittedOffsets
from airproof.schemas.messages import Message
from airproof.schemas.verdicts import MentionClassifier, Verdict
from airproof.services.connections import open_database
from airproof.services.run_storage import RunSummary, store_scan
from airproof.store.database import describe_database
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher


class ScanResult(NamedTuple):
    summary: RunSummary
    database: str
    """The database's location, with no credentials."""


def scan_inputs(inputs: InputReader, matcher: Matcher, classifier: MentionClassifier, db: str) -> ScanResult:
    """Score `inputs` into the live run of `db`. Unreadable files are skipped and added to `inputs.failures`."""
    review_offsets = FittedOffsets()
    with open_database(db, create=True) as engine:
        with engine.connect() as connection:
            review_offsets.refresh_offsets(connection)
        summary = store_scan(engine, Monitor(matcher, classifier, review_offsets.get_offset), inputs.iter_messages())
        return ScanResult(summary, describe_database(engine.url))


def score_in_memory(messages: Iterable[Message], matcher: Matcher, classifier: MentionClassifier) -> Iterator[Verdict]:
    """Yield the verdicts that a scan of `messages` would store in a database that has no reviews."""
    for batch in process_messages(Monitor(matcher, classifier), messages):
        yield from batch.verdicts
