"""Identify a mention in another version of its transcript, in which times and some words may differ."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from statistics import median_low
from typing import NamedTuple

from airproof.schemas.airtime import SECOND, AirTime
from airproof.schemas.windows import Window
from airproof.text.tokens import split_tokens

MAX_SHIFT = 5 * SECOND
"""The largest change of a mention's time that is recognised, when the words around it agree."""
MAX_SHIFT_WITHOUT_CONTEXT = SECOND

_SAME_WORD_TOLERANCE = 150
"""In milliseconds: less than the time between the starts of two spoken words."""
_MIN_CONTEXT_WORDS = 3
_SHIFT_SAMPLE_SIZE = 5
_AMBIGUITY_RATIO = 5


class EarlierMention(NamedTuple):
    aired_at: AirTime
    window: Window | None
    """None if its verdict has been deleted."""


class _Distance(NamedTuple):
    """Orders candidates: a match by context sorts before any match by time alone."""

    by_time_alone: bool
    shift: int


def find_counterpart(
    earlier: EarlierMention, neighbours: Sequence[Window], candidates: Sequence[Window]
) -> Window | None:
    """Return the one of `candidates` that is the same utterance as `earlier`, or None if that is in doubt.

    `neighbours` are the keyword's other mentions in the earlier version. A candidate that is closer to one of them is
    never returned.
    """
    ranked = [(distance, window) for window in candidates if (distance := _measure_distance(earlier, window))]
    if not ranked:
        return None
    distance, best = min(ranked, key=lambda item: item[0])
    competitors = [
        _measure_distance(EarlierMention(window.aired_at, window), best)
        for window in neighbours
        if _is_distinct(earlier, window)
    ]
    if any(competitor is not None and competitor <= distance for competitor in competitors):
        return None
    if distance.by_time_alone:
        others = [other for other, window in ranked if window is not best] + [
            competitor for competitor in competitors if competitor
        ]
        if any(other.shift < _AMBIGUITY_RATIO * distance.shift for other in others):
            return None
    return best


def is_other_utterance(earlier: EarlierMention, candidate: Window) -> bool:
    """Return True if the time of `candidate`, or the words around it, rule out that it is `earlier`."""
    return _measure_distance(earlier, candidate) is None


def _is_distinct(earlier: EarlierMention, neighbour: Window) -> bool:
    """Return False if `neighbour` is from another recording or version, and so may be the same utterance."""
    return earlier.window is None or neighbour.aired_at in earlier.window.starts


def _measure_distance(earlier: EarlierMention, candidate: Window) -> _Distance | None:
    """Return None if `candidate` cannot be the same utterance as `earlier`."""
    shift, window = abs(candidate.aired_at - earlier.aired_at), earlier.window
    if shift > MAX_SHIFT:
        return None
    if window is not None:
        words = [split_tokens(word) for word in window.words]
        pairs = _align_words(words, [split_tokens(word) for word in candidate.words])
        context_pairs = [
            (index, other)
            for index, other in pairs
            if not window.first <= index < window.last
            and abs(candidate.starts[other] - window.starts[index]) <= MAX_SHIFT
        ]
        if len({words[index] for index, _ in context_pairs}) >= _MIN_CONTEXT_WORDS:
            return _Distance(False, shift) if _is_same_hit(window, candidate, context_pairs) else None
    return _Distance(True, shift) if shift <= MAX_SHIFT_WITHOUT_CONTEXT else None


def _align_words(words: Sequence[object], other_words: Sequence[object]) -> list[tuple[int, int]]:
    """Return the indexes of equal words, as pairs in order."""
    blocks = SequenceMatcher(None, words, other_words, autojunk=False).get_matching_blocks()
    return [(block.a + offset, block.b + offset) for block in blocks for offset in range(block.size)]


def _is_same_hit(window: Window, candidate: Window, context_pairs: Sequence[tuple[int, int]]) -> bool:
    """Return True if the hits lie between the same words, or overlap in time once the nearest pairs coincide."""
    if (window.first - 1, candidate.first - 1) in context_pairs and (window.last, candidate.last) in context_pairs:
        return True
    nearest = sorted(context_pairs, key=lambda pair: abs(pair[0] - window.first))[:_SHIFT_SAMPLE_SIZE]
    shift = median_low(candidate.starts[other] - window.starts[index] for index, other in nearest)
    latest_start = max(window.aired_at + shift, candidate.aired_at)
    earliest_end = min(window.starts[window.last - 1] + shift, candidate.starts[candidate.last - 1])
    return latest_start - earliest_end <= _SAME_WORD_TOLERANCE
