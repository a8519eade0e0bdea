"""Speechmatics."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from math import inf
from operator import and_, attrgetter, itemgetter

from msgspec import Raw, Struct, ValidationError, field

from airproof.ingest.transcripts.json_outline import FirstItem, Json
from airproof.ingest.transcripts.results import RecognitionResult, build_word, interpolate_words, parse_length
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat, build_decoder
from airproof.schemas.messages import Word


class SpeechmaticsAlternative(Struct, gc=False):
    content: str
    confidence: float | None = None
    language: str | None = None


class SpeechmaticsItem(Struct, gc=False):
    start_time: float
    end_time: float | None = None
    alternatives: FirstItem[SpeechmaticsAlternative] | None = None
    channel: str | None = None


class SpeechmaticsSpan(Struct, frozen=True, gc=False):
    start_time: float | None = None
    end_time: float | None = None


class SpeechmaticsJob(Struct):
    lang: str | None = None
    duration: object = None


class SpeechmaticsTranscript(Struct, gc=False):
    job: SpeechmaticsJob | None = None
    results: Raw = Raw(b"")
    message: str | None = None
    metadata: SpeechmaticsSpan = SpeechmaticsSpan()
    channel: str | None = None
    segment: Raw = Raw(b"{}")
    segments: Raw = Raw(b"[]")


class SpeechmaticsSegment(Struct, gc=False):
    transcript: str = ""
    text: str = ""
    metadata: SpeechmaticsSpan | None = None


class SpeechmaticsLegacyWord(Struct, gc=False):
    name: str
    time: float
    duration: float | None = None
    confidence: float | None = None


class SpeechmaticsLegacyTranscript(Struct):
    words: list[SpeechmaticsLegacyWord]
    job: SpeechmaticsJob = field(default_factory=SpeechmaticsJob)


_decode_items, _decode_legacy = build_decoder(list[SpeechmaticsItem]), build_decoder(SpeechmaticsLegacyTranscript)
_decode_segment, _decode_segments = build_decoder(SpeechmaticsSegment), build_decoder(list[SpeechmaticsSegment])
_FINAL = (None, "AddTranscript", "Error")
_PARTIAL = ("AddPartialTranscript", "AddPartialSegment")
_SEGMENT_SIGNATURES = ("message segment.transcript metadata", "message segments.text metadata")


class SpeechmaticsFormat(StreamFormat[SpeechmaticsTranscript]):
    """A batch transcript or a real-time message: both list their words in the same way."""

    name = "Speechmatics transcript"
    signatures = ("results.type results.start_time", "results format", "results message metadata", *_SEGMENT_SIGNATURES)
    schema = SpeechmaticsTranscript

    def __init__(self, live: bool = False) -> None:
        super().__init__(live)
        self._has_words = False
        """The voice-agent interfaces send whole segments. Where timed words come too, the segments repeat them."""
        self._segments_end = -inf

    def convert_messages(self, messages: list[SpeechmaticsTranscript]) -> Iterator[RecognitionResult]:
        finals = [final for final in messages if final.message in _FINAL]
        if not all(map(attrgetter("results"), finals)):
            raise ValidationError("Object has no `results`")
        for message in () if self._has_words else messages:
            self._has_words |= message.message in _FINAL
            if message.message == "AddSegment" and not self._has_words:
                self._segments_end = message.metadata.end_time or -inf
                yield _convert_segments(message)
        if finals and self._segments_end > -inf:
            finals = [final for final in finals if (final.metadata.start_time or 0.0) >= self._segments_end]
            self._segments_end = -inf if finals else self._segments_end
        for run in _group_messages(finals) if len(finals) > 2 else ([message] for message in finals):
            yield from _convert_messages(run)
        if self.live and (last := messages[-1]).message in _PARTIAL:
            yield RecognitionResult([], last.channel, until=last.metadata.start_time, streamed=True)


class SpeechmaticsLegacyFormat(JsonFormat):
    name = "Speechmatics version 1 transcript"
    signatures = ("words.name words.time", "words speakers job")

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        legacy = _decode_legacy(document)
        words = [Word(item.name, item.time, item.duration, item.confidence) for item in legacy.words]
        yield RecognitionResult(words, language=legacy.job.lang, length=parse_length(legacy.job.duration))


def _group_messages(finals: list[SpeechmaticsTranscript]) -> Iterator[list[SpeechmaticsTranscript]]:
    """Group consecutive messages whose times increase, since at a short delay each word is its own message.

    A message next to a decrease in time forms its own group, so that it can be detected as a duplicate or a restart.
    """
    follows = [
        (earlier.metadata.end_time or inf) < (later.metadata.end_time or 0.0) and earlier.channel == later.channel
        for earlier, later in pairwise(finals)
    ]
    inner = map(and_, [False, *follows], [*follows, False])
    for is_group, pairs in groupby(zip(finals, inner, strict=False), itemgetter(1)):
        run = [message for message, _ in pairs]
        yield from [run] if is_group else ([message] for message in run)


def _convert_segments(message: SpeechmaticsTranscript) -> RecognitionResult:
    words = []
    for segment in _decode_segments(message.segments) or [_decode_segment(message.segment)]:
        span = segment.metadata or message.metadata
        words += interpolate_words(segment.transcript or segment.text, span.start_time, span.end_time)
    return RecognitionResult(words, message.channel, until=message.metadata.end_time, streamed=True)


def _convert_messages(run: list[SpeechmaticsTranscript]) -> Iterator[RecognitionResult]:
    last, items = run[-1], [item for message in run for item in _decode_items(message.results)]
    if last.message is None:
        yield RecognitionResult([], opens=True)
    for channel, channel_items in groupby(items, attrgetter("channel")) if items else [(None, iter(items))]:
        best = None
        words = [
            build_word(best.content, item.start_time, item.end_time, best.confidence)
            for item in channel_items
            if item.alternatives and (best := item.alternatives.item)
        ]
        language = best.language if best else None
        yield RecognitionResult(
            words, channel or last.channel, language, last.metadata.end_time, last.message is not None
        )
    if last.job and (length := parse_length(last.job.duration)):
        yield RecognitionResult([], length=length)
