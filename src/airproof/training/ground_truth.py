"""Derive ground truth, and the mentions that the recogniser missed, from a reference transcript."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from airproof.errors import InputError
from airproof.ingest.files import read_text
from airproof.ingest.inputs import InputReader
from airproof.schemas.airtime import SECOND, AirTime, from_datetime
from airproof.schemas.messages import Word
from airproof.schemas.recordings import Recording
from airproof.schemas.verdicts import Verdict
from airproof.schemas.windows import GroundTruth, Window
from airproof.stream.monitor import extract_windows
from airproof.text.matcher import Matcher
from airproof.text.tokens import split_tokens
from airproof.training.alignment import ReferenceAlignment, align_words
from airproof.training.twv import KeywordDetection, KeywordSearchResults

MIN_WORD_AGREEMENT = 0.2
"""Unrelated English texts align about a tenth of their words; a very poor recogniser still gets half."""

NO_GROUND_TRUTH_MESSAGE = (
    "the inputs give no labelled hit of their own: name a labels file, or a reference for each recording"
)

_MIN_WORDS_FOR_AGREEMENT_CHECK = 100
_TIMED_SUFFIXES = {".srt", ".vtt", ".ctm", ".json", ".jsonl"}


class ReferenceTruth(NamedTuple):
    """The ground truth of one recording, from its reference. Hits in unclear audio are omitted."""

    truths: GroundTruth
    missed_counts: Counter[str]
    seconds: float

    def build_search_results(self, verdicts: Sequence[Verdict]) -> KeywordSearchResults:
        detections = [
            KeywordDetection(verdict.window.keyword, spoken, verdict.genuine, verdict.probability)
            for verdict in verdicts
            if (spoken := self.truths.get(verdict.window.mention)) is not None
        ]
        return KeywordSearchResults(self.seconds, detections, self.missed_counts)


def derive_ground_truth(
    reference: Path, recording: Recording, windows: Sequence[Window], matcher: Matcher
) -> ReferenceTruth:
    """Return the ground truth of `windows`, the hits of `recording`, according to `reference`.

    A hit is genuine if the reference has its letters, or any other form of its keyword, near the aligned position.
    """
    alignment = align_recording(recording, reference)
    start = from_datetime(recording.started_at)
    positions = {(start + round(word.start * SECOND), word.word): index for index, word in enumerate(recording.words)}
    unmatched = set(_find_reference_mentions(alignment, recording, matcher))
    truths: GroundTruth = {}
    for window in windows:
        first = positions[window.starts[window.first], window.words[window.first]]
        last = first + window.last - window.first
        near = [(window.keyword, position) for position in alignment.get_nearby_positions(first, last)]
        if matched := next((mention for mention in near if mention in unmatched), None):
            unmatched.remove(matched)
        spoken = matched is not None or alignment.was_spoken(first, last, _get_matched_tokens(window))
        if spoken is not None:
            truths[window.mention] = spoken
    seconds = max((word.start + max(word.duration or 0.0, 0.0) for word in recording.words), default=0.0)
    return ReferenceTruth(truths, Counter(keyword for keyword, _ in unmatched), seconds)


def align_recording(recording: Recording, reference: Path) -> ReferenceAlignment:
    """Align `recording` with `reference`. Raise `InputError` if the reference is empty or is of other audio."""
    alignment = align_words([word.word for word in recording.words], _read_reference(reference))
    if recording.words and not alignment.reference_tokens:
        raise InputError(f"{reference}: the reference has no words")
    shorter = min(len(recording.words), len(alignment.reference_tokens))
    if (
        shorter >= _MIN_WORDS_FOR_AGREEMENT_CHECK
        and (share := alignment.is_correct.sum() / shorter) < MIN_WORD_AGREEMENT
    ):
        raise InputError(
            f"{reference}: only {share:.0%} of the words match the recording of {recording.station} at "
            f"{recording.started_at.isoformat()}; is it a transcript of other audio?"
        )
    return alignment


def _read_reference(reference: Path) -> str:
    """Return the text of a plain text file, or the words of a timed transcript."""
    if not _TIMED_SUFFIXES & {suffix.lower() for suffix in reference.suffixes}:
        return read_text(reference)
    files = InputReader([reference])
    text = " ".join(word.word for _, words in files.iter_words() for word in words)
    files.raise_failures()
    return text


def _get_matched_tokens(window: Window) -> Sequence[str]:
    """Return the tokens that made the hit: of `Disney-owned`, only `disney`."""
    recognised = [token for word in window.words[window.first : window.last] for token in split_tokens(word)]
    keyword = split_tokens(window.keyword)
    return keyword if f" {' '.join(keyword)} " in f" {' '.join(recognised)} " else recognised


def _find_reference_mentions(
    alignment: ReferenceAlignment, recording: Recording, matcher: Matcher
) -> Iterator[tuple[str, int]]:
    """Return the watchlist's hits in the reference, as (keyword, position among its tokens).

    Reference words take the times of their aligned words, so that a query's proximity and date conditions apply
    equally.
    """
    start = from_datetime(recording.started_at)
    words: list[Word] = []
    indices: dict[AirTime, int] = {}
    offset = -1
    for text, position, word_index in alignment.iter_reference_words():
        offset = max(offset + 1, round(recording.words[word_index].start * SECOND) if word_index >= 0 else 0)
        words.append(Word(text, offset / SECOND))
        indices[start + offset] = position
    for window in extract_windows([replace(recording, words=words)], matcher):
        yield window.keyword, indices[window.aired_at]
