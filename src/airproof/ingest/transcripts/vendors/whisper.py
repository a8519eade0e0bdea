"""The Whisper family: OpenAI's tool and API, faster-whisper, WhisperX, whisper-timestamped, whisper.cpp and others."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Raw, Struct, ValidationError, field

from airproof.ingest.transcripts.json_outline import Json
from airproof.ingest.transcripts.results import (
    UNKNOWN_JSON,
    Origin,
    RecognitionResult,
    TranscriptError,
    build_word,
    build_words,
    describes_silence,
    get_word_end,
    interpolate_segment,
    interpolate_words,
    is_spoken,
    join_words,
    parse_length,
    strip_sounds,
)
from airproof.ingest.transcripts.timeline import is_clock_reset
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat, build_decoder
from airproof.schemas.messages import MAX_WORD_LENGTH, Word
from airproof.text.hallucination import is_suspect_segment
from airproof.text.tokens import UNSPACED, split_pieces

_MAX_MISALIGNMENT_SECONDS = 1.0
_NUMBER = re.compile(r"[$£€]?\b\d+(?:[.,]\d+)*\b%?")

_build_result = partial(RecognitionResult, origin=Origin.WHISPER)


class WhisperWord(Struct, gc=False):
    start: float | None = None
    end: float | None = None
    word: str = ""
    probability: float | None = None
    text: str = ""
    score: float | None = None
    confidence: float | None = None
    t_dtw: float | None = None
    """Only whisper.cpp's server has it, and its words are tokens."""


class WhisperSegment(Struct, gc=False):
    type: object = None
    text: str = ""
    start: float | None = None
    end: float | None = None
    words: list[WhisperWord | tuple[float, float, str, float]] | None = None
    """Older faster-whisper has named tuples, which JSON saves as arrays."""
    completed: bool | None = None
    """WhisperLive sends its last few segments each time, the unfinished one among them."""
    no_speech_prob: float | None = None
    compression_ratio: float | None = None
    avg_logprob: float | None = None

    def is_suspect(self) -> bool:
        return is_suspect_segment(self.text, self.no_speech_prob, self.compression_ratio, self.avg_logprob)


class WhisperTranscript(Struct):
    segments: list[WhisperSegment] | None = None
    words: list[WhisperWord] | None = None
    word_segments: Raw = Raw(b"[]")
    text: str = ""
    language: str | None = None
    duration: object = None


class WhisperCppOffsets(Struct, gc=False):
    start: float = field(name="from")
    end: float = field(name="to")


class WhisperCppToken(Struct, gc=False):
    text: str
    offsets: WhisperCppOffsets | None = None
    p: float | None = None


class WhisperCppSegment(Struct, gc=False):
    text: str
    offsets: WhisperCppOffsets
    tokens: list[WhisperCppToken] = []


class WhisperCppLanguage(Struct):
    language: str | None = None


class WhisperCppTranscript(Struct):
    transcription: list[WhisperCppSegment]
    result: WhisperCppLanguage = field(default_factory=WhisperCppLanguage)


class TransformersChunk(Struct, gc=False):
    text: str
    timestamp: tuple[float | None, float | None]


class TransformersTranscript(Struct):
    chunks: list[TransformersChunk]


_decode_transcript = build_decoder(WhisperTranscript)
_decode_words: Callable[[Json], list[WhisperWord] | None] = build_decoder(list[WhisperWord] | None)  # type: ignore[arg-type]
_decode_cpp, _decode_chunks = build_decoder(WhisperCppTranscript), build_decoder(TransformersTranscript)


class WhisperFormat(JsonFormat):
    name = "Whisper transcript"
    signatures = ("segments.start", "segments text", "segments language", "word_segments", "words.word words.start")

    def __init__(self, live: bool = False) -> None:
        super().__init__(live)
        self._completed: set[tuple[float | None, str]] = set()

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        transcript = _decode_transcript(document)
        segments = transcript.segments or []
        if segments and segments[-1].completed is not None:
            previous, self._completed = (
                self._completed,
                {(item.start, item.text) for item in segments if item.completed},
            )
            new_segments = (item for item in segments if item.completed and (item.start, item.text) not in previous)
            yield from (_build_result(_convert_segment(item), until=item.end, streamed=True) for item in new_segments)
            return
        if segments and not any(item.text or item.words or item.start is not None for item in segments):
            raise TranscriptError(UNKNOWN_JSON)
        if not any(segment.words for segment in segments) and (
            listed_words := transcript.words or _decode_words(transcript.word_segments)
        ):
            words = _mark_by_segments(
                _restore_numbers(_convert_words(listed_words, None, None), transcript.text), segments
            )
        elif segments:
            words = [item for segment in segments for item in _convert_segment(segment)]
        else:
            words = interpolate_words(transcript.text, None, None)
        yield _build_result(words, language=transcript.language, length=parse_length(transcript.duration))


class WhisperSegmentFormat(StreamFormat[WhisperSegment]):
    """The segments of faster-whisper, which programs save in an array or one per line."""

    name = "Whisper segment"
    signatures = ("start end text words.word", "start end text !confidence", "start end text seek")
    is_distinctive = False
    schema = WhisperSegment
    _start = 0.0

    def convert_messages(self, messages: list[WhisperSegment]) -> Iterator[RecognitionResult]:
        for segment in messages:
            if segment.start is None and not segment.text:
                raise ValidationError("Object has no `start` or `text`")
            if segment.type != "transcript.text.done":  # The API's stream ends with all its text again.
                previous_start, self._start = self._start, segment.start or 0.0
                yield _build_result(
                    _convert_segment(segment), until=segment.end, opens=is_clock_reset(self._start, previous_start)
                )


class WhisperCppFormat(JsonFormat):
    name = "whisper.cpp transcript"
    signatures = ("transcription.offsets", "transcription systeminfo")
    leading_key = b'"systeminfo"'

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        transcript = _decode_cpp(document)
        parts: list[Word] = []
        # With `--max-len 1` each segment is one token.
        tokenised = len(transcript.transcription) > 1 and all(
            _is_one_word(item.text) for item in transcript.transcription
        )
        for segment in transcript.transcription:
            tokens = [token for token in segment.tokens if token.text[:2] not in ("[_", "<|")]
            if not (
                tokens
                and _are_timed(tokens)
                and "".join([token.text for token in tokens]) == strip_sounds(segment.text)
            ):
                if not tokenised or describes_silence(segment.text):
                    for part in interpolate_segment(
                        segment.text, segment.offsets.start / 1000, segment.offsets.end / 1000
                    ):
                        part.word = " " + part.word
                        parts.append(part)
                    continue
                tokens = [WhisperCppToken(segment.text, segment.offsets)]
            token_words = [
                build_word(t.text, t.offsets.start / 1000, t.offsets.end / 1000, t.p) for t in tokens if t.offsets
            ]
            parts += _shift_into_segment(token_words, segment.offsets.start / 1000, segment.offsets.end / 1000)
        words = [
            item
            for item in _join_parts(parts, _continues_word)
            if item.word[-1:].isalnum() or strip_sounds(item.word) == item.word
        ]
        yield _build_result(words, language=transcript.result.language)


class TransformersFormat(JsonFormat):
    name = "Transformers transcript"
    signatures = ("chunks.timestamp", "chunks text")

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        chunks = _decode_chunks(document).chunks
        if all(_is_one_word(chunk.text) for chunk in chunks):
            yield _build_result(
                _convert_words([WhisperWord(*chunk.timestamp, chunk.text) for chunk in chunks], None, None)
            )
        else:
            # Its times may start again with each half minute of audio.
            yield from (
                _build_result(interpolate_segment(chunk.text, *chunk.timestamp), streamed=True) for chunk in chunks
            )


def _convert_segment(segment: WhisperSegment) -> list[Word]:
    words = _read_words(segment)
    if segment.is_suspect():
        for item in words:
            item.suspect = True
    return words


def _mark_by_segments(words: list[Word], segments: list[WhisperSegment]) -> list[Word]:
    """Set `suspect` on words that are listed apart from their segments, as the API's are."""
    spans = sorted((s.start, s.end, s.is_suspect()) for s in segments if s.start is not None and s.end is not None)
    if any(is_suspect for _, _, is_suspect in spans):
        starts = [start for start, _, _ in spans]
        for item in words:
            item.suspect = spans[max(bisect_right(starts, (item.start + get_word_end(item)) / 2) - 1, 0)][2]
    return words


def _restore_numbers(words: list[Word], text: str) -> list[Word]:
    """The API lists `$49.99` as the words `49` and `99`. Write each such number as the transcript's text has it."""
    indexes = [index for index, item in enumerate(words) if item.word.isdigit()]
    numbers = [(number, re.findall(r"\d+", number)) for number in _NUMBER.findall(text)] if indexes else []
    if [words[index].word for index in indexes] != [piece for _, digit_groups in numbers for piece in digit_groups]:
        return words
    restored: list[Word] = []
    position = copied_count = 0
    for number, digit_groups in numbers:
        first, last = indexes[position], indexes[position + len(digit_groups) - 1]
        joined = join_words(words[first], words[last])
        joined.word = number
        restored += [*words[copied_count:first], joined]
        position, copied_count = position + len(digit_groups), last + 1
    return restored + words[copied_count:]


def _read_words(segment: WhisperSegment) -> list[Word]:
    listed_words = [WhisperWord(*w) if isinstance(w, tuple) else w for w in segment.words or ()]
    if (spoken := strip_sounds(segment.text)) != segment.text:
        listed_words = _remove_sounds(listed_words) if spoken.strip() else []
    if (
        not listed_words
        or describes_silence(segment.text)
        or (segment.text and all(w.start is None for w in listed_words))
    ):
        return interpolate_segment(segment.text, segment.start, segment.end)
    return _shift_into_segment(_convert_words(listed_words, segment.start, segment.end), segment.start, segment.end)


def _remove_sounds(listed_words: list[WhisperWord]) -> list[WhisperWord]:
    """Return `listed_words` without sound descriptions such as `[Music]`, which may be several tokens."""
    kept, bracket_index = list[WhisperWord](), None
    for item in listed_words:
        text = (item.word or item.text).strip()
        bracket_index = len(kept) if text.startswith("[") else bracket_index
        kept.append(item)
        if bracket_index is not None and "]" in text:
            del kept[bracket_index:]
            bracket_index = None
    return kept


def _shift_into_segment(words: list[Word], start: float | None, end: float | None) -> list[Word]:
    """Shift `words` into their segment. With `--vad`, whisper.cpp's token times exclude the removed silences."""
    if (
        words
        and start
        and end
        and min(start - words[0].start, end - get_word_end(words[-1])) > _MAX_MISALIGNMENT_SECONDS
    ):
        shift = start - words[0].start
        for item in words:
            item.start, item.approximate = round(item.start + shift, 3), True
    return words


def _convert_words(listed_words: list[WhisperWord], start: float | None, end: float | None) -> list[Word]:
    items = [(w.word or w.text, w.start, w.end, _get_confidence(w)) for w in listed_words]
    return _join_parts(
        build_words(items, start, end),
        _changes_tokens if not listed_words or listed_words[0].t_dtw is None else _continues_word,
    )


def _get_confidence(word: WhisperWord) -> float | None:
    return (
        word.probability if word.probability is not None else word.score if word.score is not None else word.confidence
    )


def _is_one_word(text: str) -> bool:
    return " " not in text.strip() and (len(text) < 6 or not UNSPACED.search(text))


def _are_timed(tokens: list[WhisperCppToken]) -> bool:
    spans = [token.offsets for token in tokens if token.offsets and token.offsets.start >= 0]
    return len(spans) == len(tokens) and any(span.end > 0 for span in spans)


def _join_parts(parts: list[Word], should_join: Callable[[str, str], bool]) -> list[Word]:
    """Join `parts` into words.

    If leading spaces mark word starts, a part without one may continue the previous word.
    """
    if not any(part.word[:1] == " " for part in parts):
        return parts
    words: list[Word] = []
    for part in parts:
        if part.word[:1] == " " or not words or _starts_word(words[-1], part, should_join):
            words.append(part)
            continue
        head = words[-1]
        if not is_spoken(part.word):
            head.word += part.word
        else:
            words[-1] = join_words(head, part)
    return words


def _starts_word(head: Word, part: Word, should_join: Callable[[str, str], bool]) -> bool:
    return (
        part.approximate > head.approximate or len(head.word) > MAX_WORD_LENGTH or not should_join(head.word, part.word)
    )


def _continues_word(head: str, tail: str) -> bool:
    return tail.isascii() or not UNSPACED.match(tail)


def _changes_tokens(head: str, tail: str) -> bool:
    """Return True if joining changes the tokens, as for `O` and `'Reilly`. `Coca` and `-Cola` keep separate times."""
    return split_pieces(head + tail) != split_pieces(head) + split_pieces(tail)
