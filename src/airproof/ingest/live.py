"""Convert recogniser output on a pipe to messages, as soon as each result arrives."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import BinaryIO

from airproof.errors import InputError
from airproof.ingest.failures import BadLineCollector
from airproof.ingest.files import MAX_FILE_BYTES
from airproof.ingest.message_limits import check_message_header, get_message_word_count
from airproof.ingest.transcripts import cues, json_documents, text_formats, ttml
from airproof.ingest.transcripts.json_reader import Content, JsonReader
from airproof.ingest.transcripts.results import (
    RecognitionResult,
    TranscriptError,
    clean_words,
    enforce_limits,
    get_language_code,
)
from airproof.ingest.transcripts.screening import LiveScreener
from airproof.ingest.transcripts.timeline import RestartTracker, is_echo, merge_channels
from airproof.schemas.messages import MAX_SECONDS, Message, Word
from airproof.schemas.recordings import HEARTBEAT_SECONDS, Recording, RecordingGap, needs_heartbeats

SOURCE_NAME = "standard input"

_MAX_DETECTION_LINES = 200
_MIN_ADVANCE_SECONDS = 1.0
_RECOGNISER_LAG_SECONDS = 5.0
_ECHO_HISTORY_WORDS = 200


def read_live_messages(
    stream: BinaryIO,
    station: str | None,
    started_at: datetime | None,
    *,
    words_per_message: int = 1000,
    failures: list[str] | None = None,
    warn: Callable[[str], None] | None = None,
    clock: Callable[[], float] = time.monotonic,
) -> Iterator[Message]:
    """Yield numbered messages of final words and heartbeats, then one with `end`. Block while `stream` has no data.

    `started_at` defaults to the current time. Input that consists of messages is passed through, and needs no
    `station`. A bad line is passed to `warn` immediately and appended to `failures`, and reading continues.
    """
    header = Recording(station or "", started_at or datetime.now(UTC), [])
    if station:
        check_message_header(header)
    bad_lines = BadLineCollector(SOURCE_NAME, [] if failures is None else failures, warn)
    builder = _MessageBuilder(header, words_per_message, clock)
    try:
        for line, contents in _iter_contents(iter(partial(stream.readline, MAX_FILE_BYTES), b""), bad_lines):
            results = [content for content in contents if isinstance(content, RecognitionResult)]
            if results and not station:
                raise InputError(f"{SOURCE_NAME} does not name its station; give --station")
            try:
                yield from builder.process_results(results) if results else ()
            except TranscriptError as error:
                bad_lines.add_line(line, str(error))
            for content in contents:
                if isinstance(content, Message):
                    yield content
                elif not isinstance(content, RecognitionResult):
                    raise TranscriptError("holds labelled clips; name their file or directory instead")
    except TranscriptError as error:
        raise InputError(f"{SOURCE_NAME}: {error}") from None
    yield from builder.flush_messages()


def _iter_contents(lines: Iterator[bytes], bad_lines: BadLineCollector) -> Iterator[tuple[int, list[Content]]]:
    """Yield the contents of each document, cue or line.

    Lines before the format is detected are skipped as log output.
    """
    head: list[bytes] = []
    for line in lines:
        head.append(line if line.strip() else b"\n")
        text = _decode_line(line)
        if json_documents.START.match(text) or text.strip() == "[":
            skipped_lines = [b"\n"] * (len(head) - 1)
            yield from JsonReader(bad_lines, live=True).read_documents(
                json_documents.split_documents(chain(skipped_lines, [line], lines), MAX_FILE_BYTES)
            )
            return
        if ttml.FIRST_LINE.match(text):
            read_document = ttml.TtmlReader().read_text
            for number, document in ttml.split_documents(map(_decode_line, chain([line], lines)), len(head)):
                yield number, list(read_document(document, bad_lines, number))
            return
        if not text.startswith(";;") and (reader := text_formats.detect_reader(text)):
            numbered_lines = enumerate(map(_decode_line, chain([line], lines)), len(head))
            for number, piece in _iter_blocks(numbered_lines) if cues.START.search(text) else numbered_lines:
                yield number, list(reader(piece, bad_lines, number))
            return
        if len(head) > _MAX_DETECTION_LINES:
            break
    if any(line.strip() and not line.startswith(b";;") for line in head):
        raise TranscriptError(text_formats.UNKNOWN_FORMAT)


def _decode_line(line: bytes) -> str:
    return line.decode("utf-8-sig", "replace").replace("\r", "")


def _iter_blocks(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    block: list[str] = []
    first = 0
    for number, line in chain(lines, [(0, "\n")]):
        if line != "\n":
            first = first if block else number
            block.append(line)
        elif block:
            yield first, "".join(block)
            block.clear()


class _MessageBuilder:
    def __init__(self, header: Recording, words_per_message: int, clock: Callable[[], float]) -> None:
        self._header = header
        self._words_per_message = words_per_message
        self._clock = clock
        self._restarts = RestartTracker(live=True)
        self._recording: str | None = None
        self._seq = 0
        self._until = 0.0
        self._until_by_channel: dict[object, float] = {}
        self._recent_words: dict[object, deque[Word]] = defaultdict(partial(deque, maxlen=_ECHO_HISTORY_WORDS))
        self._last_timed_result_at = clock()
        self._screener = LiveScreener()
        self._last_word: Word | None = None

    def process_results(self, results: list[RecognitionResult]) -> Iterator[Message]:
        """Yield the messages for the `results` of one document."""
        now, offset = self._clock(), self._restarts.offset
        channels: dict[object, list[Word]] = {}
        for result in results:
            if self._recording not in (None, result.recording):
                raise TranscriptError(f"{result.recording[:60]!r} is a second recording, whose start is not known")
            self._recording = result.recording
            if result.words:
                result.words = enforce_limits(clean_words(result.words))
            self._restarts.align_result(result, now - self._last_timed_result_at)
            if result.language and not self._header.language:
                self._header.language = get_language_code(result.language)
            if result.words or result.until is not None:
                until = result.words[-1].start if result.until is None else result.until
                self._until_by_channel[result.channel] = until if 0 <= until <= MAX_SECONDS else 0.0
                self._last_timed_result_at = now
            if result.words:
                channels.setdefault(result.channel, []).extend(result.words)
        words = (
            merge_channels(
                [
                    channel_words
                    for channel, channel_words in channels.items()
                    if not self._check_echo(channel, channel_words)
                ]
            )
            if channels
            else []
        )
        if self._restarts.offset:
            words = enforce_limits(words)
        # A recogniser that reports silence without a time (Vosk) is assumed to run in real time.
        idle_seconds = max(0.0, now - self._last_timed_result_at - _RECOGNISER_LAG_SECONDS)
        until = min(self._until_by_channel.values(), default=0.0) + (idle_seconds if results[-1].streamed else 0.0)
        if self._restarts.offset != offset:
            self._until = max(self._until, self._restarts.offset)  # The reconnection time is not coverage.
        gaps = [result.gap for result in results if result.gap]
        words, gaps = self._screener.screen_words(words, gaps, until, results[-1].origin)
        if self._screener.buffered_words:
            return
        if words or gaps or until >= self._until + _MIN_ADVANCE_SECONDS:
            yield from self._build_messages(words, gaps, until)

    def flush_messages(self) -> Iterator[Message]:
        until = min(self._until_by_channel.values(), default=0.0)
        if self._screener.buffered_words:
            yield from self._build_messages(*self._screener.flush_words(), until)
        if self._seq:
            yield self._build_message([], until, end=True)

    def _check_echo(self, channel: object, words: list[Word]) -> bool:
        others = [
            word for other, recent_words in self._recent_words.items() if other != channel for word in recent_words
        ]
        if others and is_echo(words, others):
            return True
        self._recent_words[channel].extend(words)
        return False

    def _build_messages(self, words: list[Word], gaps: list[RecordingGap], until: float) -> Iterator[Message]:
        first = 0
        for gap in gaps:
            if gap.end <= self._until:
                continue
            stop = _find_first_at(words, gap.start, first)
            if stop > first or gap.start > self._until or not self._seq:
                yield from self._split_words(words[first:stop], gap.start)
            first = stop
            if gap.no_signal:
                first = _find_first_at(words, gap.end, stop)
                yield from self._split_words(words[stop:first], gap.end, no_signal=True)
            self._until = max(self._until, gap.end)
        if first < len(words) or until > self._until:
            yield from self._split_words(words[first:], until)

    def _split_words(self, words: list[Word], until: float, no_signal: bool = False) -> Iterator[Message]:
        size, batch = get_message_word_count(words, self._words_per_message), list[Word]()
        for word in words:
            if batch and (len(batch) == size or word.start - batch[-1].start > HEARTBEAT_SECONDS):
                yield self._build_message(batch, min(batch[-1].start, word.start), no_signal=no_signal)
                batch = []
            if not batch:
                yield from self._build_heartbeats(
                    word.start, word.suspect and (self._last_word or word).suspect, no_signal
                )
            batch.append(word)
        if batch and no_signal:
            yield self._build_message(batch, batch[-1].start, no_signal=no_signal)
            batch = []
        if not batch:
            yield from self._build_heartbeats(until, False, no_signal)
        yield self._build_message(batch, until, no_signal=no_signal)

    def _build_heartbeats(
        self, next_start: float, is_between_suspect_words: bool, no_signal: bool
    ) -> Iterator[Message]:
        """Yield the heartbeats for a pause, which is known only when the time `next_start` after it arrives."""
        while needs_heartbeats(next_start - self._until, is_between_suspect_words and not no_signal):
            yield self._build_message([], self._until + HEARTBEAT_SECONDS, no_signal=no_signal)

    def _build_message(self, words: list[Word], until: float, end: bool = False, no_signal: bool = False) -> Message:
        header, seq = self._header, self._seq
        self._seq, self._until = seq + 1, max(self._until, until)
        if words:
            self._last_word = words[-1]
        return Message(
            header.station, header.started_at, words, header.language, None, seq, self._until, end, no_signal
        )


def _find_first_at(words: list[Word], start: float, first: int) -> int:
    """Return the index, from `first` on, of the first word that starts at or after `start`."""
    return next((index for index in range(first, len(words)) if words[index].start >= start), len(words))
