"""Find the candidates of spots that are short: sound-alikes in the stored words, and hits that the model rejected.

Only the booked times of short spots are read, so the cost does not depend on the size of the watchlist.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from airproof.reconciliation.sound_alikes import PassageSearcher, SoundAlike, SoundSearch, is_near, merge_ranges
from airproof.schemas.airtime import HOUR, MINUTE, SECOND, AirTime
from airproof.schemas.bookings import SOUND_ALIKE_MODEL, Evidence, Slot, Terms, get_heard_text
from airproof.schemas.coverage import Passage
from airproof.schemas.watchlists import WatchlistEntry
from airproof.schemas.windows import Mention, Window
from airproof.store import evidence
from airproof.store.candidates import add_audio_source, save_candidates
from airproof.store.evidence import StationPeriod
from airproof.text.tokens import split_tokens

_READ_DURATION = 50 * HOUR
"""The air time that one query reads: about half a million words of continuous speech."""
_BATCH_WORD_COUNT = 300_000
_OVERLAP_MARGIN = SECOND

_get_air_time = attrgetter("aired_at")


class Shortfall(NamedTuple):
    """The slots of one station and keyword that need a search."""

    station_names: Sequence[str]
    keyword: str
    entries: tuple[tuple[str, WatchlistEntry], ...]
    short_counts: Mapping[Slot, int]
    mentions: Sequence[Evidence]
    """The keyword's genuine and doubtful mentions, in order."""


class SearchCache:
    """The results of earlier searches, for a process that reconciles the same bookings repeatedly."""

    def __init__(self) -> None:
        self._results: dict[str, dict[SoundSearch, list[SoundAlike]]] = defaultdict(dict)

    def get_results(self, station: str) -> dict[SoundSearch, list[SoundAlike]]:
        return self._results[station]

    def invalidate_station(self, station: str, since: AirTime) -> None:
        """Drop the results that depend on the station's words from `since` on."""
        results = self._results[station]
        for search in [search for search in results if search.until + MINUTE >= since]:
            del results[search]


class CandidateFinder:
    """Finds the candidates for one reconciliation, and stores those that it used."""

    def __init__(self, connection: Connection, run: str, terms: Terms, cache: SearchCache | None) -> None:
        self._connection, self._run, self._terms, self._cache = connection, run, terms, cache
        self._sound_alikes: dict[Mention, SoundAlike] = {}

    def find_candidates(self, shortfalls: Sequence[Shortfall]) -> list[list[Evidence]]:
        """Return the new evidence for each of one station's `shortfalls`."""
        cache = self._cache or SearchCache()
        searches = [self._build_searches(shortfall) for shortfall in shortfalls]
        ranges = [
            StationPeriod(
                name,
                min(each.since for each in searches_of_key) - MINUTE,
                max(each.until for each in searches_of_key),
                shortfall.keyword,
            )
            for shortfall, searches_of_key in zip(shortfalls, searches, strict=True)
            for name in shortfall.station_names
        ]
        rows = iter(evidence.read_rejections(self._connection, ranges, self._run))
        rejections = [[hit for _ in each.station_names for hit in next(rows)] for each in shortfalls]
        hit_times = {
            shortfall.keyword: sorted(
                hit.aired_at for hit in (*shortfall.mentions, *rejected) if hit.model != SOUND_ALIKE_MODEL
            )
            for shortfall, rejected in zip(shortfalls, rejections, strict=True)
        }
        for name in shortfalls[0].station_names:
            results = cache.get_results(name)
            missing = {
                search
                for searches_of_key in searches
                for search in searches_of_key
                if search.station == name and search not in results
            }
            results.update(self._search_words(name, missing, hit_times))
        candidates = []
        for shortfall, searches_of_key, rejected in zip(shortfalls, searches, rejections, strict=True):
            matches = {
                search: found for search in searches_of_key if (found := cache.get_results(search.station)[search])
            }
            referred = self._select_rejected_hits(shortfall, rejected)
            candidates.append(referred + self._select_sound_alikes(shortfall, matches, rejected))
        return candidates

    def save_candidates(self, candidates: Iterable[Evidence]) -> None:
        """Put `candidates`, which `find_candidates` returned, in the review queue."""
        mentions = {candidate.mention for candidate in candidates}
        sound_alikes = [self._sound_alikes[mention] for mention in mentions & self._sound_alikes.keys()]
        with self._connection.engine.begin() as connection:
            save_candidates(connection, sound_alikes, list(mentions - self._sound_alikes.keys()))

    def add_audio(self, candidate: Evidence) -> Evidence:
        """Return `candidate` with its recording, which may take a query."""
        if (sound_alike := self._sound_alikes.get(candidate.mention)) is None:
            return candidate
        if (window := sound_alike.window).audio_url is None:  # Passages of format 2 do not name their recording.
            window = add_audio_source(self._connection, window, self._run)
            self._sound_alikes[candidate.mention] = sound_alike._replace(window=window)
        return replace(candidate, audio_url=window.audio_url, audio_offset=window.audio_offset)

    def _build_searches(self, shortfall: Shortfall) -> list[SoundSearch]:
        tolerance = self._terms.tolerance
        return [
            SoundSearch(
                *(name, slot.starts_at - tolerance, slot.ends_at + tolerance, shortfall.keyword, shortfall.entries),
                *(short_count, slot.booking.length or self._terms.length),
            )
            for slot, short_count in shortfall.short_counts.items()
            for name in shortfall.station_names
        ]

    def _search_words(
        self, station: str, searches: Iterable[SoundSearch], hit_times: Mapping[str, Sequence[AirTime]]
    ) -> Iterator[tuple[SoundSearch, list[SoundAlike]]]:
        for batch, passages in self._read_batches(station, searches):
            searcher = PassageSearcher(passages)
            by_keyword = defaultdict(list)
            for search in batch:
                by_keyword[search.keyword].append(search)
            for keyword, searches_of_key in by_keyword.items():
                yield from searcher.find_sound_alikes(searches_of_key, hit_times[keyword])

    def _read_batches(
        self, station: str, searches: Iterable[SoundSearch]
    ) -> Iterator[tuple[list[SoundSearch], list[Passage]]]:
        """Yield groups of `searches` with their passages, in order. A group ends at `_BATCH_WORD_COUNT` words."""
        batch: list[SoundSearch] = []
        passages: dict[AirTime, Passage] = {}
        for group in _group_searches(searches):
            if sum(len(passage.words) for passage in passages.values()) >= _BATCH_WORD_COUNT:
                yield batch, [passages[aired_at] for aired_at in sorted(passages)]
                batch, passages = [], {}
            periods = merge_ranges((search.since - MINUTE, search.until + MINUTE) for search in group)
            batch += group
            for passage in evidence.read_passages(self._connection, station, periods, self._run):
                passages[passage.started_at] = passage
        if batch:
            yield batch, [passages[aired_at] for aired_at in sorted(passages)]

    def _select_rejected_hits(self, shortfall: Shortfall, rejections: Sequence[Evidence]) -> list[Evidence]:
        """Return the hits that only the model rejected, in slots that would otherwise be reported as missed."""
        tolerance = self._terms.tolerance
        unreviewed = sorted((hit for hit in rejections if hit.reviewer is None), key=_get_air_time)
        reviewed_times = {hit.aired_at for hit in rejections if hit.reviewer is not None}
        times = list(map(_get_air_time, unreviewed))
        selected = {
            hit.aired_at: replace(hit, doubtful=True, proposed=True)
            for slot in shortfall.short_counts
            if slot.listened
            for hit in unreviewed[
                bisect_left(times, slot.starts_at - tolerance) : bisect_right(times, slot.ends_at + tolerance)
            ]
            if hit.aired_at not in reviewed_times
        }
        return list(selected.values())

    def _select_sound_alikes(
        self, shortfall: Shortfall, matches: Mapping[SoundSearch, Sequence[SoundAlike]], rejections: Sequence[Evidence]
    ) -> list[Evidence]:
        """Return one sound-alike for each possible airing that has no doubtful hit and that no review rules out."""
        if not matches:
            return []
        ranges = [StationPeriod(search.station, search.since, search.until, shortfall.keyword) for search in matches]
        reviews = evidence.read_standing_reviews(self._connection, ranges)
        hit_times = sorted(map(_get_air_time, (*shortfall.mentions, *rejections)))
        doubtful_times = [mention.aired_at for mention in shortfall.mentions if mention.doubtful]
        selected: dict[AirTime, Evidence] = {}
        for search, sound_alikes in matches.items():
            # One review rules out the repeats of its spelling within the same spot.
            rejected_times: dict[str, list[AirTime]] = defaultdict(list)
            for window, _ in sound_alikes:
                if (review := reviews.get(window.aired_at)) and not review.genuine:
                    insort(rejected_times[_fold_spelling(window)], window.aired_at)
            for sound_alike in sorted(sound_alikes, key=lambda each: each.window.aired_at not in reviews):
                window = sound_alike.window
                aired_at, review = window.aired_at, reviews.get(window.aired_at)
                half_duration = (window.starts[window.last - 1] - aired_at) // 2
                if (
                    is_near(rejected_times[_fold_spelling(window)], aired_at, search.spot_length)
                    or is_near(hit_times, aired_at + half_duration, abs(half_duration) + _OVERLAP_MARGIN)
                    or (review is None and is_near(doubtful_times, aired_at, search.spot_length))
                ):
                    continue
                if review is None:
                    insort(doubtful_times, aired_at)
                self._sound_alikes[window.mention] = sound_alike
                selected[aired_at] = Evidence(
                    station=window.station,
                    aired_at=aired_at,
                    keyword=window.keyword,
                    doubtful=review is None,
                    probability=sound_alike.probability,
                    context=window.context,
                    model=SOUND_ALIKE_MODEL,
                    reviewer=review.reviewer if review else None,
                    reviewed_at=review.reviewed_at if review else None,
                    heard=get_heard_text(window),
                    proposed=True,
                )
        return list(selected.values())


def _fold_spelling(window: Window) -> str:
    return "".join(split_tokens(get_heard_text(window)))


def _group_searches(searches: Iterable[SoundSearch]) -> Iterator[list[SoundSearch]]:
    """Group `searches` in order of time, so that each group covers about `_READ_DURATION` at most."""
    batch: list[SoundSearch] = []
    duration = covered_until = 0
    for search in sorted(searches, key=attrgetter("since")):
        if duration >= _READ_DURATION and search.until > covered_until:
            yield batch
            batch, duration, covered_until = [], 0, 0
        batch.append(search)
        duration += max(search.until - max(search.since, covered_until), 0)
        covered_until = max(covered_until, search.until)
    if batch:
        yield batch
