"""Store and count the output batches of a finite stream, for `store_scan` and `replay`."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Engine

from airproof.schemas.coverage import Span
from airproof.schemas.messages import Message
from airproof.schemas.notices import Notice
from airproof.schemas.output import OutputBatch
from airproof.schemas.verdicts import LIVE
from airproof.schemas.windows import Mention
from airproof.services.partial_recordings import PartialRecordingFilter
from airproof.store.output_batches import write_output_batch, write_watchlist
from airproof.store.removal import delete_superseded_passages, delete_superseded_verdicts
from airproof.store.review_transfer import ReviewTransfer
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher


@dataclass
class RunSummary:
    """The counts of what one scan or replay stored."""

    word_count: int = 0
    genuine_count: int = 0
    false_count: int = 0
    needs_review_count: int = 0
    removed_count: int = 0
    protected_count: int = 0
    """Stored verdicts that were left unchanged because the input cuts their windows."""
    transferred_review_count: int = 0
    notices: dict[tuple[str, str], Notice] = field(default_factory=dict)

    def add_batch(self, batch: OutputBatch) -> None:
        genuine = sum(verdict.genuine for verdict in batch.verdicts)
        self.word_count += sum(len(passage.words) for passage in batch.passages)
        self.genuine_count += genuine
        self.false_count += len(batch.verdicts) - genuine
        self.needs_review_count += sum(verdict.needs_review for verdict in batch.verdicts)
        self.notices.update({notice[:2]: notice for notice in batch.notices})

    def describe_side_effects(self) -> Iterator[str]:
        """Yield one line for each notice, and for each kind of change to earlier results."""
        for notice in self.notices.values():
            yield f"{notice.subject}: {notice.detail}"
        if self.removed_count:
            yield f"removed {self.removed_count:,} earlier verdicts of these recordings that were not found again"
        if self.protected_count:
            yield (
                f"kept {self.protected_count:,} stored verdicts unchanged, "
                "because the input has only part of their windows"
            )
        if count := self.transferred_review_count:
            yield f"applied the reviews and label corrections of {count:,} mentions at their new times"

    def __str__(self) -> str:
        verdicts = (
            f"{self.genuine_count:,} genuine, {self.false_count:,} false; {self.needs_review_count:,} need review"
        )
        return f"{self.word_count:,} words, {self.genuine_count + self.false_count:,} verdicts ({verdicts})"


class _KeySet:
    """A set that spills to a temporary file, so that a run's memory does not grow with its output."""

    def __init__(self, key_length: int) -> None:
        self._file = sqlite3.connect("")
        columns, parameters = ", ".join(f"c{index}" for index in range(key_length)), ", ".join("?" * key_length)
        self._file.execute(f"CREATE TABLE keys ({columns}, PRIMARY KEY ({columns})) WITHOUT ROWID")
        self._insert = f"INSERT OR IGNORE INTO keys VALUES ({parameters})"
        self._select = f"SELECT 1 FROM keys WHERE ({columns}) = ({parameters})"

    def update(self, keys: Iterable[tuple[str | int, ...]]) -> None:
        self._file.executemany(self._insert, keys)

    def __contains__(self, key: Any) -> bool:
        return bool(self._file.execute(self._select, key).fetchone())

    def close(self) -> None:
        self._file.close()


class _RunWriter:
    """Stores a run's output batches, one transaction each, and records what it stored."""

    def __init__(self, engine: Engine, matcher: Matcher, run: str) -> None:
        self._engine, self._matcher, self._run = engine, matcher, run
        self.mentions = _KeySet(len(Mention._fields))
        self.passage_keys = _KeySet(2)
        self.spans: list[Span] = []
        self.review_transfer = ReviewTransfer(run, self.mentions)

    def write_batch(self, batch: OutputBatch) -> None:
        with self._engine.begin() as connection:
            self.review_transfer.prepare_batch(connection, [verdict.window for verdict in batch.verdicts])
            write_watchlist(connection, self._matcher)
            write_output_batch(connection, batch, self._run)
        self.mentions.update(verdict.window.mention for verdict in batch.verdicts)
        self.passage_keys.update((passage.station, passage.started_at) for passage in batch.passages)
        self.spans += batch.spans

    def close(self) -> None:
        self.mentions.close()
        self.passage_keys.close()


def store_run(engine: Engine, batches: Iterable[OutputBatch], matcher: Matcher, run: str = LIVE) -> RunSummary:
    """Add `batches` to `run`. A mention whose time differs slightly from a reviewed one's gets its reviews."""
    summary = RunSummary()
    with closing(_RunWriter(engine, matcher, run)) as writer:
        for batch in batches:
            writer.write_batch(batch)
            summary.add_batch(batch)
        with engine.begin() as connection:
            writer.review_transfer.finish_batches(connection)
            summary.transferred_review_count = writer.review_transfer.apply_transfers(connection)
    return summary


def store_scan(engine: Engine, monitor: Monitor, messages: Iterable[Message]) -> RunSummary:
    """Score `messages` into the live run, replacing the results of any earlier version of their recordings."""
    summary, partial_filter, is_exhausted = RunSummary(), PartialRecordingFilter(monitor), False

    def track_messages() -> Iterator[Message]:
        nonlocal is_exhausted
        for message in messages:
            partial_filter.track_message(message)
            yield message
        is_exhausted = True

    with closing(_RunWriter(engine, monitor.matcher, LIVE)) as writer:
        for batch in process_messages(monitor, track_messages()):
            word_count = summary.word_count + sum(len(passage.words) for passage in batch.passages)
            with engine.connect() as connection:
                partial_filter.filter_output(connection, batch, is_last=is_exhausted)
            writer.write_batch(batch)
            summary.add_batch(batch)
            summary.word_count = word_count  # Including the words that were stored already.
        summary.protected_count = len(partial_filter.protected)
        complete_spans = [span for span in writer.spans if span.station not in partial_filter.partial_stations]
        with engine.begin() as connection:
            writer.review_transfer.finish_batches(connection)
            delete_superseded_passages(connection, complete_spans, writer.passage_keys)
            summary.removed_count = delete_superseded_verdicts(
                connection,
                writer.spans,
                partial_filter.recordings,
                writer.mentions,
                monitor.matcher.entries,
                partial_filter.protected,
            )
            summary.transferred_review_count = writer.review_transfer.apply_transfers(connection)
    return summary
