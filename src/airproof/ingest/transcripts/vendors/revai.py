"""Rev AI."""

from collections.abc import Iterator
from itertools import groupby
from operator import gt

from msgspec import Raw, Struct

from airproof.ingest.transcripts.json_outline import Json
from airproof.ingest.transcripts.results import RecognitionResult, TimedItem, build_words
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat, build_decoder

_MAX_CHANNELS = 8


class RevAiElement(Struct, gc=False):
    type: str
    value: str = ""
    ts: float | None = None
    end_ts: float | None = None
    confidence: float | None = None


class RevAiMonologue(Struct, gc=False):
    elements: list[RevAiElement]
    speaker: int | str | None = None


class RevAiTranscript(Struct):
    monologues: list[RevAiMonologue]


class RevAiHypothesis(Struct, gc=False):
    type: str
    elements: Raw
    ts: float | None = None
    end_ts: float | None = None


_decode_transcript, _decode_elements = build_decoder(RevAiTranscript), build_decoder(list[RevAiElement])


class RevAiBatchFormat(JsonFormat):
    name = "Rev AI transcript"
    signatures = ("monologues",)

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        monologues = _decode_transcript(document).monologues
        turns = [(monologue.speaker, _convert_elements(monologue.elements)) for monologue in monologues]
        # With `speaker_channels_count`, a speaker is a channel. That shows only where two of them talk at once.
        starts = [start for _, items in turns for _, start, _, _ in items if start is not None]
        has_channels = any(map(gt, starts, starts[1:])) and len({speaker for speaker, _ in turns}) <= _MAX_CHANNELS
        for speaker, run in groupby(turns, lambda turn: turn[0] if has_channels else None):
            yield RecognitionResult(build_words(item for _, items in run for item in items), speaker)


class RevAiStreamFormat(StreamFormat[RevAiHypothesis]):
    name = "Rev AI hypothesis"
    signatures = ("type elements",)
    schema = RevAiHypothesis

    def convert_messages(self, messages: list[RevAiHypothesis]) -> Iterator[RecognitionResult]:
        for message in messages:
            if message.type == "final":
                words = build_words(_convert_elements(_decode_elements(message.elements)), message.ts, message.end_ts)
                yield RecognitionResult(words, until=message.end_ts, streamed=True)
            elif self.live:
                yield RecognitionResult([], until=message.ts, streamed=True)


def _convert_elements(elements: list[RevAiElement]) -> list[TimedItem]:
    return [
        (element.value, element.ts, element.end_ts, element.confidence)
        for element in elements
        if element.value != " " and element.type != "unknown"
    ]
