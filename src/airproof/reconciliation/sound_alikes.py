"""Find the sound-alikes of a keyword's queries in a station's stored passages."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from airproof.schemas.airtime import HOUR, MINUTE, SECOND, AirTime
from airproof.schemas.coverage import AudioSource, Passage
from airproof.schemas.watchlists import WatchlistEntry
from airproof.schemas.windows import DEFAULT_CONTEXT_WORD_COUNT, MAX_CONTEXT_WORD_COUNT, WINDOW_SPAN, Window
from airproof.text.matcher import Matcher
from airproof.text.queries import parse_query
from airproof.text.sound_alikes import MIN_SCORE, SoundIndex, SoundMatch, get_min_score, select_matches

_MAX_PROBABILITY = 0.49


class SoundSearch(NamedTuple):
    """A search of one slot for one keyword. `station` is spelled as stored, and `since` and `until` are inclusive."""

    station: str
    since: AirTime
    until: AirTime
    keyword: str
    entries: tuple[tuple[str, WatchlistEntry], ...]
    """The keyword's watchlist entries, each after its watchlist's fingerprint."""
    short_count: int
    """The number of spots that the slot lacks."""
    spot_length: int

    @property
    def min_score(self) -> float:
        return get_min_score((self.until - self.since) / self.short_count / HOUR)


class SoundAlike(NamedTuple):
    window: Window
    probability: float
    """Orders the candidates. It is below 0.5, so that an unreviewed candidate is never a genuine mention."""


class PassageSearcher:
    """The words of some passages of one station, in order, indexed once for any number of keywords."""

    def __init__(self, passages: Iterable[Passage]) -> None:
        self._words: list[str] = []
        self._starts = array("q")
        self._passage_starts, self._first_indices = [], [0]
        self._sources: list[tuple[AudioSource, ...]] = []
        for passage in passages:
            self._sources.append(passage.sources)
            self._words += passage.words
            self._starts += passage.starts
            self._passage_starts.append(passage.started_at)
            self._first_indices.append(len(self._words))
        self._index = SoundIndex(self._words)
        self._order = np.argsort(self._starts, kind="stable")
        self._sorted_starts = np.asarray(self._starts)[self._order]

    def find_sound_alikes(
        self, searches: Sequence[SoundSearch], hit_times: Sequence[AirTime]
    ) -> Iterator[tuple[SoundSearch, list[SoundAlike]]]:
        """Yield each of one keyword's `searches` with its plausible matches, best first.

        `hit_times` are the sorted air times of the keyword's verdicts by a model. Their words are not searched, and
        the keyword's own spelling within a spot's length of one is not reported: the verdict stands for the airing.
        """
        entries = {entry: fingerprint for search in searches for fingerprint, entry in search.entries}
        ranges = [self._get_range(search) for search in searches]
        anchors = dict.fromkeys(anchor for entry in entries for anchor in parse_query(entry.query).anchors)
        merged, min_score = merge_ranges(ranges), min(search.min_score for search in searches)
        hit_indices = self._find_words(hit_times)
        matches = sorted(
            chain.from_iterable(self._index.search_phrase(anchor, min_score, merged, hit_indices) for anchor in anchors)
        )
        for search, (first, last) in zip(searches, ranges, strict=True):
            sound_alikes = []
            for match in select_matches(matches[bisect_left(matches, (first,)) : bisect_left(matches, (last,))]):
                aired_at = self._starts[match.first]
                has_verdict = match.features.letter_distance == 0 and is_near(hit_times, aired_at, search.spot_length)
                if has_verdict or not (
                    search.since <= aired_at <= search.until and match.is_plausible(search.min_score)
                ):
                    continue
                for fingerprint, entry in search.entries:
                    if self._satisfies_query(match, search.station, entry):
                        window = self._build_window(match, search.station, entry, fingerprint)
                        probability = _MAX_PROBABILITY / (1 + math.exp((MIN_SCORE - match.score) / 2))
                        sound_alikes.append(SoundAlike(window, probability))
                        break
            yield search, sound_alikes

    def _find_words(self, times: Sequence[AirTime]) -> list[int]:
        """Return the index of the first word that starts at each of `times`, where there is one."""
        first, last = self._sorted_starts.searchsorted(times), self._sorted_starts.searchsorted(times, "right")
        return list(self._order[first[first < last]].tolist())

    def _get_range(self, search: SoundSearch) -> tuple[int, int]:
        first = bisect_left(self._passage_starts, search.since - MINUTE)
        last = bisect_right(self._passage_starts, search.until + WINDOW_SPAN)
        return self._first_indices[first], self._first_indices[last]

    def _get_context(self, match: SoundMatch, word_count: int) -> tuple[int, int]:
        """Return the range of up to `word_count` words on each side of the match that are within `WINDOW_SPAN`."""
        aired_at, low, high = self._starts[match.first], match.first, match.last
        while low > max(match.first - word_count, 0) and abs(self._starts[low - 1] - aired_at) <= WINDOW_SPAN:
            low -= 1
        limit = min(match.first + 1 + word_count, len(self._words))
        while high < limit and abs(self._starts[high] - aired_at) <= WINDOW_SPAN:
            high += 1
        return low, high

    def _satisfies_query(self, match: SoundMatch, station: str, entry: WatchlistEntry) -> bool:
        """Return whether `entry` would have a hit here had its anchor and its required terms been recognised."""
        query = parse_query(entry.query)
        if match.phrase not in query.anchors or self._starts[match.last - 1] - self._starts[match.first] > WINDOW_SPAN:
            return False
        low, high = self._get_context(match, MAX_CONTEXT_WORD_COUNT if query.required or query.excluded else 0)
        terms = (
            term
            for phrase in chain.from_iterable(query.required)
            for term in self._index.search_phrase(phrase, get_min_score(0), [(low, match.first), (match.last, high)])
        )
        words, starts = self._words[low:high], self._starts[low:high].tolist()
        hit_index = match.first - low
        for corrected in sorted([match, *select_matches(terms)], reverse=True):
            span, spelled = slice(corrected.first - low, corrected.last - low), corrected.phrase.split()
            if corrected.first < match.first:
                hit_index += len(spelled) - (corrected.last - corrected.first)
            words[span], starts[span] = spelled, [starts[span.start]] * len(spelled)
        return bool(_compile_entry(entry).match_candidate(station, words, starts, hit_index, 0, len(words)))

    def _build_window(self, match: SoundMatch, station: str, entry: WatchlistEntry, fingerprint: str) -> Window:
        low, high = self._get_context(match, DEFAULT_CONTEXT_WORD_COUNT)
        unknown = array("f", [math.nan]) * (high - low)
        passage_index = bisect_right(self._first_indices, match.first) - 1
        word_index = match.first - self._first_indices[passage_index]
        source = max((each for each in self._sources[passage_index] if each.first_index <= word_index), default=None)
        return Window(
            *(station, self._starts[match.first], entry.keyword, self._words[low:high], self._starts[low:high]),
            *(unknown, unknown, match.first - low, match.last - low),
            loose=True,
            audio_url=source.audio_url if source else None,
            audio_offset=(self._starts[match.first] - source.started_at) / SECOND if source else 0.0,
            advertiser=entry.advertiser,
            watchlist=fingerprint,
        )


@lru_cache(maxsize=1024)
def _compile_entry(entry: WatchlistEntry) -> Matcher:
    return Matcher([entry])


def is_near(sorted_times: Sequence[AirTime], at: AirTime, distance: int) -> bool:
    return bisect_left(sorted_times, at - distance) < bisect_right(sorted_times, at + distance)


def merge_ranges(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the union of `ranges` as sorted, disjoint ranges."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
