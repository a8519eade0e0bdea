"""Find a watchlist's queries in a station's words in one pass."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from operator import attrgetter

import msgspec
from msgspec import Struct

from airproof.schemas.airtime import AirTime
from airproof.schemas.watchlists import WatchlistEntry
from airproof.schemas.windows import MAX_CONTEXT_WORD_COUNT, WINDOW_SPAN
from airproof.text.names import fold_name
from airproof.text.phrases import PhraseIndex, PhraseMatch
from airproof.text.queries import MAX_PHRASE_WORDS, WatchlistQuery, parse_query
from airproof.text.timing import NEIGHBOUR_COUNT
from airproof.text.tokens import split_tokens


class Hit(Struct, frozen=True, gc=False):
    """A match of a query. It ends before the word at index `last`."""

    keyword: str
    last: int
    loose: bool
    advertiser: str | None


class _Rule(Struct, gc=False):
    """A watchlist entry, with the conditions that apply in addition to matching an anchor."""

    entry: WatchlistEntry
    is_restricted: bool
    """True if the entry is restricted to some stations or dates."""
    is_conditional: bool = False
    required: tuple[tuple[str, ...], ...] = ()
    excluded: tuple[str, ...] = ()
    """Phrases that must not occur within 30 s."""
    enclosing: tuple[str, ...] = ()
    """Excluded phrases that contain an anchor, as `apple pie` contains `apple`. They exclude only their own words."""


class Matcher:
    """A compiled watchlist. It keeps no per-station state.

    Call `append_words` as words arrive (`PhraseIndex.append_words` states its contract), and `match_candidate` once for
    each candidate when its window has closed. `entries` may map each entry to its parsed query.
    """

    def __init__(self, entries: Iterable[WatchlistEntry | str] | Mapping[WatchlistEntry, WatchlistQuery]) -> None:
        parsed = entries if isinstance(entries, Mapping) else dict(map(_parse_entry, entries))
        self.entries: tuple[WatchlistEntry, ...] = tuple(parsed)
        by_keyword = sorted(parsed, key=attrgetter("keyword"))
        self.fingerprint = sha256(msgspec.json.encode(by_keyword)).hexdigest()[:12]

        self._rules: dict[str, list[_Rule]] = {}
        self._aliased_keywords: set[str] = set()
        first_anchors: dict[str, str] = {}
        condition_terms: list[str] = []
        conditional_anchors: list[str] = []
        for entry, query in parsed.items():
            rule = _build_rule(entry, query)
            for anchor in query.anchors:
                self._rules.setdefault(anchor, []).append(rule)
                if first_anchors.setdefault(entry.keyword, anchor) != anchor:
                    self._aliased_keywords.add(entry.keyword)
            if rule.is_conditional:
                condition_terms += chain(query.excluded, *query.required)
                if rule.required or rule.excluded:
                    conditional_anchors += query.anchors
        self._anchor_index = PhraseIndex(self._rules)
        self._condition_terms = PhraseIndex(condition_terms)
        self._conditional_anchors = PhraseIndex(conditional_anchors) if conditional_anchors else None
        self.has_spans = bool(conditional_anchors)
        self.append_words = (
            self._anchor_index.append_words
        )  # Bound directly: a wrapper method would double the cost per call.

    def needs_span(self, word: str) -> bool:
        """Return True if a query that may start at `word` has other terms, which need the 30 s on each side."""
        return self._conditional_anchors is not None and self._conditional_anchors.may_start(word)

    def get_phrase_limit(self, words: Sequence[str], position: int, high: int) -> int:
        """Return the index up to which `match_candidate` needs words, if a far timestamp at `high` cuts the window.

        That is `high`, unless a phrase is unfinished there: then later words show whether the timestamp is garbled.
        """
        limit = position + MAX_PHRASE_WORDS + NEIGHBOUR_COUNT
        return limit if high < limit and self._anchor_index.may_continue(words, position, high) else high

    def match_candidate(
        self, station: str, words: Sequence[str], starts: Sequence[AirTime], position: int, low: int, high: int
    ) -> list[Hit]:
        """Return the hits that start at `position`, at most one per keyword, using only `words[low:high]`."""
        matches = self._anchor_index.find_phrases(words, starts, position, low, high)
        if not matches:
            return []
        hits = self._apply_rules(matches, station, words, starts, position, low, high)
        if self._aliased_keywords and not self._aliased_keywords.isdisjoint(hits):
            # With `"Walt Disney" OR Disney`, "Walt Disney" is one mention and not two.
            first = max(low, position - MAX_PHRASE_WORDS)
            for offset in self._anchor_index.find_candidates(words[first : position + 1]):
                if (before := first + offset) < position:
                    matches = self._anchor_index.find_phrases(words, starts, before, low, high)
                    for earlier in self._apply_rules(matches, station, words, starts, before, low, high).values():
                        if earlier.last > position and earlier.keyword in self._aliased_keywords:
                            hits.pop(earlier.keyword, None)
        return [*hits.values()]

    def find_hits(self, station: str, words: Sequence[str], starts: Sequence[AirTime]) -> Iterator[tuple[int, Hit]]:
        """Yield each hit in `words`, with the position of its first word."""
        for position in self._anchor_index.find_candidates(words):
            low, high = (
                max(0, position - MAX_CONTEXT_WORD_COUNT),
                min(len(words), position + 1 + MAX_CONTEXT_WORD_COUNT),
            )
            for hit in self.match_candidate(station, words, starts, position, low, high):
                yield position, hit

    def _apply_rules(
        self,
        matches: list[PhraseMatch],
        station: str,
        words: Sequence[str],
        starts: Sequence[AirTime],
        position: int,
        low: int,
        high: int,
    ) -> dict[str, Hit]:
        hits: dict[str, Hit] = {}
        nearby_terms = None
        for phrase, last, loose in matches:
            for rule in self._rules[phrase]:
                entry = rule.entry
                if rule.is_restricted and not is_entry_active(entry, station, starts[position]):
                    continue
                if rule.is_conditional:
                    if nearby_terms is None:
                        nearby_terms = self._find_nearby_terms(words, starts, position, low, high)
                    if not _satisfies_rule(rule, nearby_terms, position):
                        continue
                # Prefer an exact match, then the longest alias, then the first row.
                best = hits.get(entry.keyword)
                if best is None or (not loose, last) > (not best.loose, best.last):
                    hits[entry.keyword] = Hit(entry.keyword, last, loose, entry.advertiser)
        return hits

    def _find_nearby_terms(
        self, words: Sequence[str], starts: Sequence[AirTime], position: int, low: int, high: int
    ) -> list[tuple[str, int, int]]:
        """Return each required or excluded term within 30 s of `position`, with its start and stop positions."""
        return [
            (phrase, low + offset, last)
            for offset in self._condition_terms.find_candidates(words[low:high])
            if abs(starts[low + offset] - starts[position]) <= WINDOW_SPAN
            for phrase, last, _ in self._condition_terms.find_phrases(words, starts, low + offset, low, high)
        ]


def applies_to_station(entry: WatchlistEntry, station: str) -> bool:
    return not entry.stations or fold_name(station) in map(fold_name, entry.stations)


def is_entry_active(entry: WatchlistEntry, station: str, aired_at: AirTime) -> bool:
    """Return True if `entry` applies to `station` at `aired_at`."""
    is_in_period = (entry.since is None or entry.since <= aired_at) and (entry.until is None or aired_at < entry.until)
    return is_in_period and applies_to_station(entry, station)


def find_phrase(phrase: str, words: Sequence[str], starts: Sequence[AirTime] | None = None) -> list[int]:
    """Return the positions where `phrase` starts in `words`, by the rules of a watchlist.

    `phrase` is not a query, and has any length. Without `starts`, the words are taken to have no pauses.
    """
    if not split_tokens(phrase):
        return []
    index, starts = get_phrase_index(phrase), starts or [0] * len(words)
    return [
        position
        for position in index.find_candidates(words)
        if index.find_phrases(words, starts, position, 0, len(words))
    ]


@lru_cache(maxsize=64)
def get_phrase_index(phrase: str) -> PhraseIndex:
    """Return a cached index that contains only `phrase`."""
    return PhraseIndex([phrase])


def _parse_entry(entry: WatchlistEntry | str) -> tuple[WatchlistEntry, WatchlistQuery]:
    if isinstance(entry, str):
        query = parse_query(entry)
        return WatchlistEntry(query.name, entry), query
    return entry, parse_query(entry.query)


def _build_rule(entry: WatchlistEntry, query: WatchlistQuery) -> _Rule:
    is_restricted = bool(entry.stations) or entry.since is not None or entry.until is not None
    if not (query.required or query.excluded):
        return _Rule(entry, is_restricted)
    enclosing = tuple(
        phrase for phrase in query.excluded if any(find_phrase(anchor, phrase.split()) for anchor in query.anchors)
    )
    excluded = tuple(phrase for phrase in query.excluded if phrase not in enclosing)
    return _Rule(entry, is_restricted, True, query.required, excluded, enclosing)


def _satisfies_rule(rule: _Rule, nearby_terms: list[tuple[str, int, int]], position: int) -> bool:
    phrases = {phrase for phrase, _, _ in nearby_terms}
    return (
        phrases.isdisjoint(rule.excluded)
        and not any(phrases.isdisjoint(group) for group in rule.required)
        and not any(first <= position < last and phrase in rule.enclosing for phrase, first, last in nearby_terms)
    )
