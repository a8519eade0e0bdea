"""Convert audio to messages: the engine's words at their air times, and heartbeats for all processed audio."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import count, groupby
from math import ceil
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from airproof.audio.archive import archive_blocks, build_archive_name
from airproof.audio.chunking import split_at_pauses
from airproof.audio.clock import TimedBlock
from airproof.audio.engine import SAMPLE_RATE, AudioBlock, SpeechEngine
from airproof.audio.signal_loss import MIN_LOSS_SECONDS, detect_signal_loss
from airproof.schemas.airtime import SECOND, to_datetime
from airproof.schemas.messages import Message, Word
from airproof.schemas.recordings import HEARTBEAT_SECONDS
from airproof.text.hallucination import MAX_LOOP_PERIOD_WORDS, mark_loops

_LOOP_HISTORY_WORDS = 10 * MAX_LOOP_PERIOD_WORDS


class Listener(NamedTuple):
    engine: SpeechEngine
    station: str
    audio_directory: Path | None = None

    def transcribe_recording(
        self, started_at: datetime, blocks: Iterable[AudioBlock], audio_url: str | None = None, end: bool = True
    ) -> Iterator[Message]:
        """Yield one recording's messages. Signal loss and long holes are sent as `no_signal`, which is not coverage."""
        if self.audio_directory:
            audio_url = build_archive_name(self.station, started_at)
            blocks = archive_blocks(blocks, self.audio_directory / audio_url)
        seq = count()
        until = 0.0
        for words, until, no_signal in self._recognise_blocks(blocks):
            language = self.engine.language
            yield Message(self.station, started_at, words, language, audio_url, next(seq), until, no_signal=no_signal)
        if end:
            yield Message(self.station, started_at, [], self.engine.language, audio_url, next(seq), until, end=True)

    def _recognise_blocks(self, blocks: Iterable[AudioBlock]) -> Iterator[tuple[list[Word], float, bool]]:
        """Yield the `words`, `until` and `no_signal` of each message. Audio with no signal skips the engine."""
        history: list[Word] = []
        previous_end = 0
        for no_signal, group in groupby(detect_signal_loss(blocks), itemgetter(0)):
            chunk_seconds = HEARTBEAT_SECONDS if no_signal else self.engine.chunk_seconds
            for chunk in split_at_pauses(map(itemgetter(1), group), chunk_seconds):
                if chunk.at - previous_end >= MIN_LOSS_SECONDS * SAMPLE_RATE:
                    yield [], round(chunk.at / SAMPLE_RATE, 3), True
                previous_end = chunk.end
                words = [] if no_signal else self.engine.recognise_words(chunk.samples)
                steps = list(_split_by_heartbeat(words, chunk.at / SAMPLE_RATE, chunk.end / SAMPLE_RATE))
                if getattr(self.engine, "can_loop", False):
                    history += [word for step_words, _ in steps for word in step_words]
                    mark_loops(history)
                    history = [
                        replace(word) for word in history[-_LOOP_HISTORY_WORDS:]
                    ]  # Copy, so that sent words are not mutated.
                yield from ((step_words, until, no_signal) for step_words, until in steps)

    def transcribe_stream(self, connections: Iterable[Iterable[TimedBlock]]) -> Iterator[Message]:
        """Yield a live stream's messages.

        Only the last has `end`, so an outage makes the station silent, not closed.
        """
        last_message = None
        for connection in connections:
            for started_at, timed_blocks in groupby(connection, attrgetter("started_at")):
                blocks = (each.block for each in timed_blocks)
                for last_message in self.transcribe_recording(
                    to_datetime(round(started_at * SECOND)), blocks, end=False
                ):
                    yield last_message
        if last_message:
            yield replace(last_message, words=[], seq=(last_message.seq or 0) + 1, end=True)


def _split_by_heartbeat(words: list[Word], start: float, end: float) -> Iterator[tuple[list[Word], float]]:
    """Yield a chunk's words in batches of `HEARTBEAT_SECONDS`, each with the time at which it ends."""
    step_count = ceil((end - start) / HEARTBEAT_SECONDS)
    batches: list[list[Word]] = [[] for _ in range(step_count)]
    offset = 0.0
    for word in words:
        offset = min(max(offset, word.start), end - start)
        duration, confidence = (
            None if value is None else round(value, 3) for value in (word.duration, word.confidence)
        )
        timed_word = replace(word, start=round(start + offset, 3), duration=duration, confidence=confidence)
        batches[min(int(offset / HEARTBEAT_SECONDS), step_count - 1)].append(timed_word)
    for step, batch in enumerate(batches, 1):
        yield batch, round(min(start + step * HEARTBEAT_SECONDS, end), 3)
