"""Distinguish a pause between adjacent words from a corrupt timestamp.

Every word after a real pause starts later than every word before it. A corrupt timestamp breaks that order, so the
neighbouring words contradict the gap that it implies.
"""

from collections.abc import Sequence

from airproof.schemas.airtime import SECOND, AirTime

MAX_WORD_GAP = 3 * SECOND
"""The longest pause, from start to start, between two parts of one word or number."""

MAX_PHRASE_GAP = 10 * SECOND
"""The longest pause between two words of a phrase. Times that are spread over a caption can be seconds apart."""

NEIGHBOUR_COUNT = 3
"""The number of words on each side of a gap that must confirm it."""


def is_pause(starts: Sequence[AirTime], index: int, low: int, high: int, max_gap: int) -> bool:
    """Return True if more than `max_gap` passed before the word at `index`, using only `starts[low:high]`."""
    if starts[index] - starts[index - 1] <= max_gap:
        return False
    before = starts[max(low, index - NEIGHBOUR_COUNT) : index]
    after = starts[index : min(high, index + NEIGHBOUR_COUNT)]
    return min(after) - max(before) > max_gap
