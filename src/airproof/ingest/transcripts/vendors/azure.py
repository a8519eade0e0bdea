"""Azure AI Speech: batch and fast transcription, and the results of the Speech SDK."""

from collections.abc import Iterator
from datetime import timedelta

from msgspec import Raw, Struct
from msgspec.json import Decoder

from airproof.ingest.transcripts.json_outline import FirstItem, Json
from airproof.ingest.transcripts.results import (
    RecognitionResult,
    TranscriptError,
    build_words,
    interpolate_words,
    parse_length,
)
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat, build_decoder
from airproof.schemas.messages import Word

_TICKS_PER_SECOND = 10_000_000
_MAX_PHRASE_SECONDS = 60.0


class AzureTimedItem(Struct, rename="camel", kw_only=True, gc=False):
    """Each version of the batch and fast APIs gives its times in some of these ways."""

    offset_in_ticks: float | None = None
    duration_in_ticks: float = 0.0
    offset_milliseconds: float | None = None
    duration_milliseconds: float = 0.0
    offset: Raw = Raw(b"null")
    duration: Raw = Raw(b'"PT0S"')

    def get_span(self) -> tuple[float | None, float | None]:
        if (ticks := self.offset_in_ticks) is not None:
            return ticks / _TICKS_PER_SECOND, (ticks + self.duration_in_ticks) / _TICKS_PER_SECOND
        if (milliseconds := self.offset_milliseconds) is not None:
            return milliseconds / 1000, (milliseconds + self.duration_milliseconds) / 1000
        if (offset := _parse_seconds(self.offset)) is not None:
            return offset, offset + (_parse_seconds(self.duration) or 0.0)
        return None, None


class AzureWord(AzureTimedItem, gc=False):
    word: str = ""
    display_text: str = ""
    text: str = ""
    confidence: float | None = None


class AzureAlternative(Struct, rename="camel", gc=False):
    display: str = ""
    lexical: str = ""
    words: list[AzureWord] | None = None
    display_words: list[AzureWord] | None = None


class AzurePhrase(AzureTimedItem, gc=False):
    channel: int | None = None
    locale: str | None = None
    n_best: FirstItem[AzureAlternative] | None = None
    text: str = ""
    words: list[AzureWord] | None = None


class AzureTranscription(Struct, rename="camel", kw_only=True):
    duration_in_ticks: object = None
    duration_milliseconds: object = None

    def iter_length_result(self) -> Iterator[RecognitionResult]:
        if length := parse_length(self.duration_in_ticks, _TICKS_PER_SECOND) or parse_length(
            self.duration_milliseconds, 1000
        ):
            yield RecognitionResult([], length=length)


class AzureBatchTranscription(AzureTranscription):
    recognized_phrases: list[AzurePhrase]


class AzureFastTranscription(AzureTranscription):
    phrases: list[AzurePhrase]


class AzureEventWord(Struct, rename="pascal", gc=False):
    offset: float
    word: str = ""
    display_text: str = ""
    duration: float = 0.0
    confidence: float | None = None


class AzureEventAlternative(Struct, rename="pascal", gc=False):
    display: str = ""
    lexical: str = ""
    words: list[AzureEventWord] | None = None
    display_words: list[AzureEventWord] | None = None


class AzureLanguage(Struct, rename="pascal", gc=False):
    language: str | None = None


class AzureEvent(Struct, rename="pascal", gc=False):
    offset: float
    duration: float = 0.0
    recognition_status: str | int | None = None
    display_text: str | None = None
    text: str = ""
    n_best: FirstItem[AzureEventAlternative] | None = None
    channel: int | None = None
    channel_number: int | None = None
    speaker_id: str | int | None = None
    primary_language: AzureLanguage | None = None


class AzureFileResult(Struct, rename="pascal"):
    segment_results: list[AzureEvent]


class AzureLegacyTranscription(Struct, rename="pascal"):
    audio_file_results: list[AzureFileResult]


_decode_batch, _decode_fast, _decode_legacy = (
    build_decoder(AzureBatchTranscription),
    build_decoder(AzureFastTranscription),
    build_decoder(AzureLegacyTranscription),
)
_decode_time = Decoder(timedelta | float | None).decode


class AzureBatchFormat(JsonFormat):
    name = "Azure batch transcription"
    signatures = ("recognizedPhrases",)
    leading_key = b'"combinedRecognizedPhrases"'

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        batch = _decode_batch(document)
        yield from _convert_phrases(batch.recognized_phrases)
        yield from batch.iter_length_result()


class AzureFastFormat(JsonFormat):
    name = "Azure fast transcription"
    signatures = ("phrases combinedPhrases", "phrases.offsetMilliseconds")

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        fast = _decode_fast(document)
        yield from _convert_phrases(fast.phrases)
        yield from fast.iter_length_result()


class AzureEventFormat(StreamFormat[AzureEvent]):
    name = "Azure Speech result"
    signatures = ("RecognitionStatus Offset", "Text Offset Duration", "NBest Offset", "DisplayText Offset")
    schema = AzureEvent

    def convert_messages(self, messages: list[AzureEvent]) -> Iterator[RecognitionResult]:
        for event in messages:
            if event.recognition_status == "Error":
                raise TranscriptError("the recogniser reported an error, and no words")
            if event.recognition_status is not None or event.n_best or event.display_text is not None:
                result = _convert_event(event)
            elif self.live:
                result = RecognitionResult(
                    [], event.channel or event.channel_number, until=event.offset / _TICKS_PER_SECOND
                )
            else:
                continue
            # The phrases of several speakers may overlap, and come out of order.
            result.streamed, result.overlap = True, 0.0 if event.speaker_id is None else _MAX_PHRASE_SECONDS
            yield result


class AzureLegacyFormat(JsonFormat):
    name = "Azure version 2 batch transcription"
    signatures = ("AudioFileResults",)

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        for number, file in enumerate(_decode_legacy(document).audio_file_results, 1):
            for result in map(_convert_event, sorted(file.segment_results, key=lambda event: event.offset)):
                result.recording = str(number)
                yield result


def _parse_seconds(value: Raw) -> float | None:
    """Parse `PT0.22S`, or the milliseconds of the fast transcription preview API, to seconds."""
    time: timedelta | float | None = _decode_time(value)
    return time.total_seconds() if isinstance(time, timedelta) else time and time / 1000


def _convert_phrases(phrases: list[AzurePhrase]) -> Iterator[RecognitionResult]:
    for phrase in sorted(phrases, key=lambda phrase: (phrase.channel or 0, phrase.get_span()[0] or 0.0)):
        best = (phrase.n_best and phrase.n_best.item) or AzureAlternative(phrase.text, words=phrase.words)
        words = _convert_words(best.words or best.display_words or [], phrase)
        yield RecognitionResult(
            words or interpolate_words(best.display or best.lexical, *phrase.get_span()),
            phrase.channel or 0,
            phrase.locale,
        )


def _convert_words(items: list[AzureWord], phrase: AzurePhrase) -> list[Word]:
    tick_words = [
        Word(
            item.word or item.display_text or item.text,
            item.offset_in_ticks / _TICKS_PER_SECOND,
            item.duration_in_ticks / _TICKS_PER_SECOND,
            item.confidence,
        )
        for item in items
        if item.offset_in_ticks is not None
    ]
    if len(tick_words) == len(items):
        return tick_words
    return build_words(
        ((item.word or item.display_text or item.text, *item.get_span(), item.confidence) for item in items),
        *phrase.get_span(),
    )


def _convert_event(event: AzureEvent) -> RecognitionResult:
    channel, start, end = event.channel or event.channel_number, event.offset, event.offset + event.duration
    best = (event.n_best and event.n_best.item) or AzureEventAlternative()
    items = best.words or best.display_words or ()
    words = [
        Word(
            item.word or item.display_text,
            item.offset / _TICKS_PER_SECOND,
            item.duration / _TICKS_PER_SECOND,
            item.confidence,
        )
        for item in items
    ]
    words = words or interpolate_words(
        event.display_text or best.display or best.lexical or event.text,
        start / _TICKS_PER_SECOND,
        end / _TICKS_PER_SECOND,
    )
    return RecognitionResult(
        words, channel, (event.primary_language or AzureLanguage()).language, end / _TICKS_PER_SECOND
    )
