"""The JSON transcript of the Podcasting 2.0 namespace."""

from collections.abc import Iterator

from msgspec import Struct

from airproof.ingest.transcripts.json_outline import Json
from airproof.ingest.transcripts.results import Origin, RecognitionResult, interpolate_segment
from airproof.ingest.transcripts.vendors.base import JsonFormat, build_decoder


class PodcastSegment(Struct, rename="camel", gc=False):
    start_time: float | None = None
    end_time: float | None = None
    body: str = ""


class PodcastTranscript(Struct):
    segments: list[PodcastSegment]


_decode_transcript = build_decoder(PodcastTranscript)


class PodcastFormat(JsonFormat):
    name = "Podcasting 2.0 transcript"
    signatures = ("segments.body",)

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        words = []
        for segment in _decode_transcript(document).segments:
            segment_words = interpolate_segment(segment.body, segment.start_time, segment.end_time)
            if len(segment_words) == 1:  # Many files have a segment for each word.
                segment_words[0].approximate = False
            words += segment_words
        yield RecognitionResult(words, origin=Origin.UNKNOWN)
