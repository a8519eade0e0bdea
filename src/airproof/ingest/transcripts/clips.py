"""Labelled clips: a recording around one hit of a query, with its ground truth (Strydom 2021, appendix B)."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from airproof.errors import AirproofError
from airproof.ingest.times import parse_time
from airproof.ingest.transcripts.json_outline import Json
from airproof.ingest.transcripts.results import TranscriptError, clean_words, enforce_limits, get_language_code
from airproof.ingest.transcripts.vendors.base import JsonFormat, build_decoder
from airproof.schemas import airtime
from airproof.schemas.messages import Word
from airproof.schemas.recordings import Recording
from airproof.schemas.windows import GroundTruth, Mention
from airproof.text.matcher import Matcher


class ClipWord(Struct, gc=False):
    word: str
    actual_time: float
    duration: float | None = None
    word_score: float | None = None


class ClipStation(Struct):
    station_name: str
    language: str | None = None
    feed_path: str | None = None


class ClipDetails(Struct):
    broadcast_date: str
    words: list[ClipWord]
    keyword: str | None = None
    reject_reason: int | None = None
    station_detail: ClipStation | None = None


class LabelledClip(Struct):
    details: ClipDetails
    keyword: str | None = None
    station_detail: ClipStation | None = None

    def get_words(self) -> list[Word]:
        words = [Word(word.word, word.actual_time, word.duration, word.word_score) for word in self.details.words]
        return enforce_limits(clean_words(words))

    def build_recording(self, zone_lookup: Callable[[str], str | None]) -> Recording:
        station = self.details.station_detail or self.station_detail
        if station is None:
            raise TranscriptError("the clip has no `station_detail`")
        try:
            started_at = parse_time(self.details.broadcast_date, zone_lookup(station.station_name.strip()))
        except AirproofError as error:
            raise TranscriptError(f"broadcast_date {error}") from None
        language = get_language_code(station.language)
        return Recording(
            station.station_name.strip(), started_at, self.get_words(), language, station.feed_path or None
        )

    def get_truths(self, recording: Recording) -> GroundTruth:
        """Return the clip's truth for each mention that its query finds in `recording`."""
        query = self.details.keyword or self.keyword
        if not query or self.details.reject_reason is None:
            return {}
        started_at = airtime.from_datetime(recording.started_at)
        starts = [started_at + round(word.start * airtime.SECOND) for word in recording.words]
        hits = Matcher([query]).find_hits(recording.station, [word.word for word in recording.words], starts)
        truth = self.details.reject_reason == 0
        return {Mention(recording.station, starts[position], hit.keyword): truth for position, hit in hits}


_decode_clip = build_decoder(LabelledClip)


class ClipFormat(JsonFormat):
    name = "labelled clip"
    signatures = ("details.words", "details.broadcast_date")
    is_exclusive = True

    def read_document(self, document: Json) -> Iterable[LabelledClip]:
        return (_decode_clip(document),)
