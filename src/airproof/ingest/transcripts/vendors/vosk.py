"""Vosk."""

from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct, ValidationError

from airproof.ingest.transcripts.json_outline import FirstItem, Json
from airproof.ingest.transcripts.results import NO_TIMES, RecognitionResult, TranscriptError, build_word, get_word_end
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat, build_decoder


class VoskWord(Struct, gc=False):
    word: str
    start: float
    end: float | None = None
    conf: float | None = None


class VoskUtterance(Struct, gc=False):
    result: list[VoskWord] | None = None
    text: str | None = None
    partial: str | None = None
    alternatives: "FirstItem[VoskUtterance] | None" = None


class VoskTerm(Struct, gc=False):
    text: str
    start: float
    end: float | None = None
    confidence: float | None = None


class VoskMonologue(Struct, gc=False):
    terms: list[VoskTerm]


class VoskTranscript(Struct):
    monologues: list[VoskMonologue]


_decode_transcript = build_decoder(VoskTranscript)


class VoskUtteranceFormat(StreamFormat[VoskUtterance]):
    name = "Vosk result"
    signatures: ClassVar[tuple[str, ...]] = (
        "result.word",
        "result text",
        "alternatives.result",
        "alternatives.text",
        "partial",
    )
    schema = VoskUtterance

    def convert_messages(self, messages: list[VoskUtterance]) -> Iterator[RecognitionResult]:
        for utterance in messages:
            utterance = (utterance.alternatives and utterance.alternatives.item) or utterance
            if utterance.result:
                words = [build_word(item.word, item.start, item.end, item.conf) for item in utterance.result]
                yield RecognitionResult(words, until=get_word_end(words[-1]), streamed=True)
            elif utterance.text and utterance.text.strip():
                raise TranscriptError(NO_TIMES)
            elif utterance.text is None and utterance.partial is None:
                raise ValidationError("Object has no `result`, `text` or `partial`")
            elif not utterance.partial:
                yield RecognitionResult([], streamed=True)


class VoskTextFormat(VoskUtteranceFormat):
    """A document with only `text`: Vosk's silence result if it is empty, and otherwise a transcript without times."""

    signatures = ("text !start",)
    is_distinctive = False


class VoskTranscriberFormat(JsonFormat):
    name = "vosk-transcriber transcript"
    signatures = ("monologues.terms",)

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        monologues = _decode_transcript(document).monologues
        yield RecognitionResult(
            [build_word(term.text, term.start, term.end, term.confidence) for item in monologues for term in item.terms]
        )
