"""Amazon Transcribe."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import Raw, Struct

from airproof.ingest.transcripts.json_outline import FirstItem, Json
from airproof.ingest.transcripts.results import NO_TIMES, RecognitionResult, TranscriptError, build_word, build_words
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat, build_decoder


class AwsAlternative(Struct, gc=False):
    content: str
    confidence: float | None = None


class AwsItem(Struct, gc=False):
    alternatives: FirstItem[AwsAlternative]
    start_time: float | None = None
    end_time: float | None = None


class AwsChannel(Struct):
    items: list[AwsItem]


class AwsChannelLabels(Struct):
    channels: list[AwsChannel]


class AwsLanguage(Struct):
    language_code: str
    duration_in_seconds: float = 0.0


class AwsResults(Struct):
    items: list[AwsItem] | None = None
    channel_labels: AwsChannelLabels | None = None
    language_code: str | None = None
    language_codes: list[AwsLanguage] | None = None


class AwsJob(Struct):
    results: AwsResults


class _StreamSchemas(NamedTuple):
    event: type
    result: type
    decode_best: Callable[[Json], FirstItem[Any]]


def _build_stream_schemas(rename: Literal["pascal"] | None) -> _StreamSchemas:
    """Return the streaming schemas. The service writes `IsPartial`, and its Python library `is_partial`."""

    class AwsStreamItem(Struct, rename=rename, gc=False):
        content: str
        start_time: float | None = None
        end_time: float | None = None
        confidence: float | None = None

    class AwsStreamAlternative(Struct, rename=rename, gc=False):
        items: list[AwsStreamItem] = []
        transcript: str = ""

    class AwsStreamResult(Struct, rename=rename, gc=False):
        is_partial: bool
        alternatives: Raw = Raw(b"[]")
        start_time: float | None = None
        end_time: float | None = None
        channel_id: str | None = None
        language_code: str | None = None

    class AwsStreamTranscript(Struct, rename=rename, gc=False):
        results: list[AwsStreamResult]

    class AwsStreamEvent(Struct, rename=rename, gc=False):
        transcript: AwsStreamTranscript

    return _StreamSchemas(AwsStreamEvent, AwsStreamResult, build_decoder(FirstItem[AwsStreamAlternative]))


_decode_job = build_decoder(AwsJob)
_PASCAL, _SNAKE = _build_stream_schemas("pascal"), _build_stream_schemas(None)


class AwsBatchFormat(JsonFormat):
    name = "Amazon Transcribe result"
    signatures = ("results.transcripts", "results.items.alternatives")

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        results = _decode_job(document).results
        if results.channel_labels:
            channels = [channel.items for channel in results.channel_labels.channels]
        elif results.items is None:
            raise TranscriptError(NO_TIMES)
        else:
            channels = [results.items]
        main_language = max(
            results.language_codes or (), key=lambda language: language.duration_in_seconds, default=results
        )
        for number, items in enumerate(channels):
            timed_items = (
                (best.content, item.start_time, item.end_time, best.confidence)
                for item in items
                if (best := item.alternatives.item)
            )
            yield RecognitionResult(build_words(timed_items), number, main_language.language_code)


class AwsResultFormat(StreamFormat[Any]):
    name = "Amazon Transcribe streaming result"
    signatures: ClassVar[tuple[str, ...]] = ("IsPartial Alternatives",)
    schema, schemas = _PASCAL.result, _PASCAL

    def convert_messages(self, messages: list[Any]) -> list[RecognitionResult]:
        return [
            _convert_stream_result(result, self.schemas) for result in messages if not result.is_partial or self.live
        ]


class AwsEventFormat(AwsResultFormat):
    name = "Amazon Transcribe event"
    signatures: ClassVar[tuple[str, ...]] = ("Transcript.Results",)
    schema = _PASCAL.event

    def convert_messages(self, messages: list[Any]) -> list[RecognitionResult]:
        return super().convert_messages([result for event in messages for result in event.transcript.results])


class AwsSnakeCaseResultFormat(AwsResultFormat):
    signatures = ("is_partial alternatives",)
    schema, schemas = _SNAKE.result, _SNAKE


class AwsSnakeCaseEventFormat(AwsEventFormat):
    signatures = ("transcript.results.is_partial",)
    schema, schemas = _SNAKE.event, _SNAKE


def _convert_stream_result(result: Any, schemas: _StreamSchemas) -> RecognitionResult:
    if result.is_partial or not (best := schemas.decode_best(result.alternatives).item):
        return RecognitionResult([], result.channel_id, until=result.start_time, streamed=True)
    words = [
        build_word(item.content, item.start_time, item.end_time, item.confidence)
        for item in best.items
        if item.start_time is not None
    ]
    if not words or len(words) < len(best.items):
        items = [(item.content, item.start_time, item.end_time, item.confidence) for item in best.items]
        words = build_words(items or [(best.transcript, None, None, None)], result.start_time, result.end_time)
    return RecognitionResult(words, result.channel_id, result.language_code, result.end_time, streamed=True)
