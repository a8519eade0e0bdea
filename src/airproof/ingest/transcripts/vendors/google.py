"""Google Cloud Speech-to-Text, versions 1 and 2, with the field names of REST or of the client libraries."""

from collections.abc import Iterator
from typing import Any, ClassVar, TypeAlias

from msgspec import Raw, Struct, ValidationError

from airproof.ingest.transcripts.json_outline import FirstItem, Json, JsonOutline
from airproof.ingest.transcripts.results import (
    RecognitionResult,
    TimedItem,
    TranscriptError,
    build_words,
    get_word_end,
    interpolate_words,
)
from airproof.ingest.transcripts.vendors.base import JsonFormat, StreamFormat, build_decoder
from airproof.schemas.messages import Word


class GoogleDuration(Struct, gc=False):
    seconds: float = 0.0
    nanos: float = 0.0


_MAX_SECONDS_PER_CHARACTER, _PAUSE_SECONDS = 0.3, 2.0

_Time: TypeAlias = str | float | GoogleDuration | None


class GoogleWord(Struct, gc=False):
    word: str = ""
    confidence: float | None = None
    startTime: _Time = None
    endTime: _Time = None
    start_time: _Time = None
    end_time: _Time = None
    startOffset: _Time = None
    endOffset: _Time = None
    start_offset: _Time = None
    end_offset: _Time = None


class GoogleAlternative(Struct, gc=False):
    transcript: str = ""
    confidence: float | None = None
    words: Raw = Raw(b"[]")


class GoogleResult(Struct, gc=False):
    alternatives: FirstItem[GoogleAlternative] | None = None
    stability: float | None = None
    isFinal: bool | None = None
    is_final: bool | None = None
    channelTag: int = 0
    channel_tag: int = 0
    languageCode: str | None = None
    language_code: str | None = None
    resultEndTime: _Time = None
    result_end_time: _Time = None
    resultEndOffset: _Time = None
    result_end_offset: _Time = None


class GoogleResponse(Struct, gc=False):
    results: list[GoogleResult]
    metadata: Raw = Raw(b"")
    totalBilledTime: Raw = Raw(b"")
    total_billed_time: Raw = Raw(b"")

    @property
    def is_batch(self) -> bool:
        """True if it has the fields of a batch response."""
        return bool(self.metadata or self.totalBilledTime or self.total_billed_time) or len(self.results) > 1


class GoogleFileResponse(GoogleResponse, gc=False):
    results: list[GoogleResult] = []


class GoogleStatus(Struct):
    message: str = ""


class GoogleFileResult(Struct):
    error: GoogleStatus | None = None
    transcript: GoogleFileResponse | None = None
    inlineResult: "GoogleFileResult | None" = None
    inline_result: "GoogleFileResult | None" = None


class GoogleBatchResponse(Struct):
    results: dict[str, GoogleFileResult]


_decode_words, _decode_batch = build_decoder(list[GoogleWord]), build_decoder(GoogleBatchResponse)
_decode_first_word = build_decoder(FirstItem[GoogleWord])


class GoogleResponseFormat(StreamFormat[GoogleResponse]):
    name = "Google Speech-to-Text response"
    signatures: ClassVar[tuple[str, ...]] = (
        *("results.alternatives", "results.resultEndTime", "results.resultEndOffset", "results.result_end_time"),
        *("results.languageCode", "results totalBilledTime", "results total_billed_time"),
        *("results metadata.totalBilledDuration", "results metadata.total_billed_duration"),
    )
    schema: ClassVar[type] = GoogleResponse

    def __init__(self, live: bool = False) -> None:
        super().__init__(live)
        self._streamed = False
        self._ends: dict[int, float] = {}
        self._first_word: tuple[str, float] | None = None
        self._last_start = 0.0

    def convert_messages(self, messages: list[GoogleResponse]) -> Iterator[RecognitionResult]:
        for response in messages:
            first = response.results[0] if response.results else None
            if first and not (first.isFinal or first.is_final) and (first.stability or self._is_interim(response)):
                self._streamed = True  # A final result would have come first.
            else:
                yield from self._convert_final_results(response)

    def _is_interim(self, response: GoogleResponse) -> bool:
        """Return True for a probable interim result.

        A stability of zero is omitted, and a pipe cannot retract words.
        """
        if not self.live or response.is_batch:
            return False
        best = _get_best_alternative(response.results[0])
        return best.confidence is None and not _has_words(best)

    def _convert_final_results(self, response: GoogleResponse) -> Iterator[RecognitionResult]:
        if not self._streamed and response.is_batch:
            self._ends, self._first_word = {}, None
            yield RecognitionResult([], opens=True)
        alternatives = list(map(_get_best_alternative, response.results))
        # With diarization, a last result that has no transcript lists every word of its channel again.
        summaries = [len(alternatives) > 1 and not best.transcript and _has_words(best) for best in alternatives]
        has_timed_results = any(
            _has_words(best) for best, summary in zip(alternatives, summaries, strict=True) if not summary
        )
        skipped_kind = has_timed_results if any(summaries[-1:]) and not all(summaries) else None
        for result, best, summary in zip(response.results, alternatives, summaries, strict=True):
            if summary is skipped_kind:
                continue
            # The JSON omits false, so an interim result is identified by its stability or by the rest of its stream.
            final = result.isFinal or result.is_final
            if not self._streamed and (result.isFinal, result.is_final, result.stability) != (None, None, None):
                self._streamed = True
                yield from (RecognitionResult([], channel, retracts=True) for channel in self._ends)
                self._ends.clear()
            if final or not self._streamed:
                yield self._convert_result(result, best)

    def _convert_result(self, result: GoogleResult, best: GoogleAlternative) -> RecognitionResult:
        channel = result.channelTag or result.channel_tag
        end = _parse_seconds(
            result.resultEndTime or result.result_end_time or result.resultEndOffset or result.result_end_offset
        )
        start = self._ends.get(channel, 0.0)
        start = 0.0 if end is not None and end < start else start
        if words := build_words(_convert_words(_decode_words(best.words)), None if end is None else start, end):
            words = self._drop_repeated_words(words)
        else:  # Only its end is known, and music may have come before it.
            max_seconds = _MAX_SECONDS_PER_CHARACTER * len(best.transcript) + _PAUSE_SECONDS
            words = interpolate_words(best.transcript, None if end is None else max(start, end - max_seconds), end)
        if (language := result.languageCode or result.language_code) and language.startswith("ja"):
            for word in words:  # A Japanese word may come with its reading, as in 東京|トーキョー.
                word.word = word.word.partition("|")[0].lstrip("▁")
        self._ends[channel] = end if end is not None else get_word_end(words[-1]) if words else start
        return RecognitionResult(words, channel, language, end, self._streamed)

    def _drop_repeated_words(self, words: list[Word]) -> list[Word]:
        """Return the words not yet emitted. With diarization, a result may restart from the first word of the audio."""
        first_word, previous_start = (words[0].word, words[0].start), self._last_start
        self._last_start = words[-1].start
        if first_word == self._first_word and self._last_start >= previous_start and len(self._ends) == 1:
            return [word for word in words if word.start > previous_start]
        if self._first_word is None or (self._streamed and words[0].start < previous_start):
            self._first_word = first_word
        return words


class GoogleResultFormat(GoogleResponseFormat):
    """Results that a program saved without the enclosing response."""

    signatures = ("alternatives.transcript",)
    is_distinctive = False
    schema = GoogleResult

    def convert_messages(self, messages: list[Any]) -> Iterator[RecognitionResult]:
        if not all(result.alternatives for result in messages):
            raise ValidationError("Object has no `alternatives`")
        return super().convert_messages([GoogleResponse([result]) for result in messages])


class GoogleBatchFormat(JsonFormat):
    name = "Google Speech-to-Text batch response"
    signatures = (
        "results.*.transcript.results",
        "results.*.inlineResult",
        "results.*.inline_result",
        "results.*.error",
    )

    def read_document(self, document: Json) -> Iterator[RecognitionResult | TranscriptError]:
        for uri, file in _decode_batch(document).results.items():
            response = (file.inlineResult or file.inline_result or file).transcript
            if response is None:
                reason = f": {file.error.message[:200]}" if file.error else ""
                yield TranscriptError(f"holds no transcript of {uri[:100]}{reason}")
            for result in [
                RecognitionResult([]),
                *GoogleResponseFormat().convert_messages([response] if response else []),
            ]:
                result.recording = uri
                yield result


class GoogleSilenceFormat(JsonFormat):
    """Audio with no speech gives a response with no `results` at all."""

    name = GoogleResponseFormat.name
    signatures = ("totalBilledTime !results", "metadata.totalBilledDuration !results")

    def read_document(self, document: Json) -> Iterator[RecognitionResult]:
        if not any(all(map(JsonOutline(document).has_path, signature.split())) for signature in self.signatures):
            raise ValidationError("Object has `results`, or no billed time")
        yield RecognitionResult([])


def _get_best_alternative(result: GoogleResult) -> GoogleAlternative:
    return (result.alternatives and result.alternatives.item) or GoogleAlternative()


def _has_words(alternative: GoogleAlternative) -> bool:
    return _decode_first_word(alternative.words).item is not None


def _convert_words(words: list[GoogleWord]) -> Iterator[TimedItem]:
    previous_end = 0.0
    for word in words:
        start = _parse_seconds(word.startTime or word.start_time or word.startOffset or word.start_offset)
        end = _parse_seconds(word.endTime or word.end_time or word.endOffset or word.end_offset)
        # A start of zero may be left out, and a confidence of zero means that none was asked for.
        yield word.word, previous_end if start is None and end is not None else start, end, word.confidence or None
        previous_end = end or previous_end


def _parse_seconds(time: _Time) -> float | None:
    if isinstance(time, str):
        try:
            return float(time.removesuffix("s"))
        except ValueError:
            raise TranscriptError(f"{time[:40]!r} is not a time such as 12.600s") from None
    return round(time.seconds + time.nanos / 1e9, 6) if isinstance(time, GoogleDuration) else time
