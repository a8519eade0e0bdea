"""Detect a station's overlapping recordings, which may each contain one airing at a different air time."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from airproof.schemas.airtime import SECOND, AirTime
from airproof.schemas.bookings import Evidence
from airproof.text.tokens import split_tokens

MAX_RECORDING_LAG = 150 * SECOND
"""The largest difference between two recordings' times for one airing. Web streams lag their broadcasts."""

_MIN_OVERLAP = 2 * SECOND
"""Consecutive recordings of one feed may overlap by this much."""
_MIN_BIGRAM_COUNT = 8
_MIN_SHARED_BIGRAMS = 0.2


class RecordingOverlaps:
    """Two recordings overlap if the earlier has a mention after the later starts. False if no two overlap."""

    def __init__(self, evidence: Iterable[Evidence]) -> None:
        """`evidence` is in order of air time."""
        self._last_mention_times = {
            start: mention.aired_at for mention in evidence if (start := _get_recording_start(mention)) is not None
        }
        self._has_overlap = any(self._are_overlapping(*pair) for pair in pairwise(sorted(self._last_mention_times)))

    def __bool__(self) -> bool:
        return self._has_overlap

    def are_parallel(self, mentions: Sequence[Evidence], other_mentions: Sequence[Evidence]) -> bool:
        """Return True if the two groups have no recording in common, and recordings that overlap."""
        starts, other_starts = (
            {start for mention in group if (start := _get_recording_start(mention)) is not None}
            for group in (mentions, other_mentions)
        )
        return starts.isdisjoint(other_starts) and any(
            self._are_overlapping(*sorted((start, other))) for start in starts for other in other_starts
        )

    def _are_overlapping(self, earlier_start: AirTime, later_start: AirTime) -> bool:
        return self._last_mention_times[earlier_start] > later_start + _MIN_OVERLAP


def have_similar_contexts(mentions: Sequence[Evidence], other_mentions: Sequence[Evidence]) -> bool:
    """Return False only if both groups have enough context to show that different speech surrounds them."""
    smaller, larger = sorted(map(_collect_bigrams, (mentions, other_mentions)), key=len)
    return len(smaller) < _MIN_BIGRAM_COUNT or len(smaller & larger) >= _MIN_SHARED_BIGRAMS * len(smaller)


def _get_recording_start(mention: Evidence) -> AirTime | None:
    """Return None for an `audio_offset` of 0, which is what a mention with no known recording has."""
    return mention.aired_at - round(mention.audio_offset * SECOND) if mention.audio_offset else None


def _collect_bigrams(mentions: Iterable[Evidence]) -> set[tuple[str, str]]:
    contexts = ([token for word in mention.context.split() for token in split_tokens(word)] for mention in mentions)
    return {bigram for context in contexts for bigram in pairwise(context)}
