"""Find the airings that contain a booking's required phrases."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from airproof.reconciliation.airings import Airing
from airproof.reconciliation.assignment import solve_assignment
from airproof.reconciliation.coverage import Period
from airproof.schemas.airtime import AirTime
from airproof.schemas.coverage import SPAN_GAP, Passage
from airproof.text.matcher import find_phrase

PassageLoader: TypeAlias = Callable[[Sequence[Period]], Iterable[Passage]]
"""Returns the station's passages that may contain words of the given periods. Both are in time order."""
PhraseRequirement: TypeAlias = tuple[str, int]
"""A phrase, and the length of the spot that must hold it."""

_CONFIRMED_GAIN, _DOUBTFUL_GAIN = 1 << 112, 1 << 56


def find_airings_with_phrases(
    requirements: dict[PhraseRequirement, list[Airing]], load_passages: PassageLoader
) -> dict[PhraseRequirement, set[Airing]]:
    """Return the airings whose spot can contain each phrase, before or after the keyword.

    One occurrence of a phrase counts for one airing.
    """
    periods = {_get_spot_bounds(airing, length) for (_, length), airings in requirements.items() for airing in airings}
    times: dict[str, list[AirTime]] = {phrase: [] for phrase, _ in requirements}
    for words, starts in _join_passages(load_passages(sorted(periods)) if periods else ()):
        for phrase, occurrences in times.items():
            occurrences += [starts[index] for index in find_phrase(phrase, words, starts)]
    for occurrences in times.values():
        occurrences.sort()
    return {
        (phrase, length): _assign_occurrences(times[phrase], length, airings)
        for (phrase, length), airings in requirements.items()
    }


def _get_spot_bounds(airing: Airing, length: int) -> Period:
    """Return the earliest and latest air time of a spot of `length` that contains the airing's mentions."""
    last = max(hit.aired_at for hit in airing.mentions if hit.aired_at <= airing.at + length)
    return last - length, airing.at + length


def _join_passages(passages: Iterable[Passage]) -> Iterator[tuple[list[str], list[AirTime]]]:
    """Yield the words and starts of each sequence of contiguous passages, since a phrase may span two."""
    words: list[str] = []
    starts: list[AirTime] = []
    for passage in passages:
        if starts and passage.started_at - starts[-1] > SPAN_GAP:
            yield words, starts
            words, starts = [], []
        words += passage.words
        starts += passage.starts
    yield words, starts


def _assign_occurrences(times: Sequence[AirTime], length: int, airings: Sequence[Airing]) -> set[Airing]:
    gains = []
    for airing in airings:
        since, until = _get_spot_bounds(airing, length)
        gain = _DOUBTFUL_GAIN if airing.doubtful else _CONFIRMED_GAIN
        columns = range(bisect_left(times, since), bisect_right(times, until))
        gains.append({column: gain - abs(times[column] - airing.at) for column in columns})
    assignment = solve_assignment(gains, [1] * len(times))
    return {airing for airing, column in zip(airings, assignment, strict=True) if column is not None}
