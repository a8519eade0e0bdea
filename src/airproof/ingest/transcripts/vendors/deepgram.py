"""Deepgram."""

from collections.abc import Iterator

from msgspec import Raw, Struct, ValidationError

from airproof.ingest.transcripts.json_outline import FirstItem, Json
from airproof.ingest.transcripts.results import RecognitionResult, build_words, interpolate_words, parse_length
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat, build_decoder
from airproof.schemas.messages import Word


class DeepgramWord(Struct, gc=False):
    word: str
    start: float | None = None
    end: float | None = None
    confidence: float | None = None
    punctuated_word: str | None = None


class DeepgramAlternative(Struct, gc=False):
    words: list[DeepgramWord] | None = None
    transcript: str | None = None


class DeepgramChannel(Struct, gc=False):
    alternatives: FirstItem[DeepgramAlternative]
    detected_language: str | None = None


class DeepgramResults(Struct):
    channels: list[DeepgramChannel]


class DeepgramMetadata(Struct):
    duration: object = None


class DeepgramResponse(Struct):
    results: DeepgramResults
    metadata: DeepgramMetadata | None = None


class DeepgramLiveMessage(Struct, gc=False):
    type: str = ""
    channel: Raw = Raw(b"null")
    is_final: bool | None = None
    start: float | None = None
    duration: float = 0.0
    channel_index: FirstItem[int] | None = None


class DeepgramTurn(Struct, gc=False):
    event: str
    audio_window_start: float
    audio_window_end: float
    words: Raw = Raw(b"[]")


_decode_response, _decode_channel, _decode_words = (
    build_decoder(DeepgramResponse),
    build_decoder(DeepgramChannel),
    build_decoder(list[DeepgramWord]),
)
_CONTROL_TYPES = ("Metadata", "SpeechStarted", "UtteranceEnd")


class DeepgramBatchFormat(JsonFormat):
    name = "Deepgram response"
    signatures = ("results.channels",)

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        response = _decode_response(document)
        length = parse_length(response.metadata and response.metadata.duration)
        for number, channel in enumerate(response.results.channels):
            yield RecognitionResult(_convert_channel(channel), number, channel.detected_language, length=length)


class DeepgramLiveFormat(StreamFormat[DeepgramLiveMessage]):
    name = "Deepgram live result"
    signatures = ("channel.alternatives",)
    schema = DeepgramLiveMessage

    def convert_messages(self, messages: list[DeepgramLiveMessage]) -> Iterator[RecognitionResult]:
        for message in messages:
            if message.is_final is None:
                if message.type not in _CONTROL_TYPES:
                    raise ValidationError("Object has no `is_final`")
            elif message.is_final or self.live:
                number = message.channel_index.item if message.channel_index else None
                end = (
                    message.start + message.duration
                    if message.is_final and message.start is not None
                    else message.start
                )
                words = (
                    _convert_channel(_decode_channel(message.channel), message.start, end) if message.is_final else []
                )
                yield RecognitionResult(words, number, until=end, streamed=True)


class DeepgramFluxFormat(StreamFormat[DeepgramTurn]):
    name = "Deepgram Flux turn"
    signatures = ("event audio_window_start",)
    schema = DeepgramTurn

    def convert_messages(self, messages: list[DeepgramTurn]) -> Iterator[RecognitionResult]:
        for turn in messages:
            start, end = turn.audio_window_start, turn.audio_window_end
            if turn.event == "EndOfTurn":
                yield RecognitionResult(_convert_words(_decode_words(turn.words), start, end), until=end, streamed=True)
            elif self.live:
                yield RecognitionResult([], until=start, streamed=True)


def _convert_channel(channel: DeepgramChannel, start: float | None = None, end: float | None = None) -> list[Word]:
    best = channel.alternatives.item or DeepgramAlternative()
    return _convert_words(best.words or [], start, end) or interpolate_words(best.transcript or "", start, end)


def _convert_words(words: list[DeepgramWord], start: float | None, end: float | None) -> list[Word]:
    return build_words(
        ((item.punctuated_word or item.word, item.start, item.end, item.confidence) for item in words), start, end
    )
