"""Features that compare a hit with the watchlist's other keywords.

"Tom" before "Brady" is more probably genuine if the watchlist has Tom Brady, and less if it has Todd Brady instead.
"Colombia" is less certain where "Columbia" is also a keyword.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Set
from functools import lru_cache, partial
from itertools import pairwise

from rapidfuzz.fuzz import ratio
from rapidfuzz.process import extractOne

from airproof.schemas.windows import WatchlistFeatures
from airproof.text.matcher import Matcher
from airproof.text.tokens import split_tokens

_SPELLING_PATTERN = re.compile(r"ph|d?g(?=[eiy])|c(?=[eiy])|x|\b[aeiouy]")
_SPELLING_SOUNDS = {"ph": "f", "dg": "j", "g": "j", "c": "s", "x": "ks"}
_CONSONANTS = str.maketrans("cqgdzbvm", "kkktspfn", "aeiouyhw' ")
_NO_TOKENS: frozenset[str] = frozenset()
_DOUBLED = re.compile(r"(.)(?=\1)")


class WatchlistIndex:
    """A watchlist's keywords, indexed by adjacent tokens and by phonetic key."""

    def __init__(self, keywords: Collection[str]) -> None:
        self._successors: defaultdict[str, set[str]] = defaultdict(set)
        self._predecessors: defaultdict[str, set[str]] = defaultdict(set)
        for keyword in keywords:
            for left, right in pairwise(split_tokens(keyword)):
                self._successors[left].add(right)
                self._predecessors[right].add(left)
        phonetic_keys = _compute_phonetic_keys(keywords)
        key_counts = Counter(phonetic_keys)
        self._sound_alike_counts = {
            keyword: key_counts[key] - 1 for keyword, key in zip(keywords, phonetic_keys, strict=True)
        }
        # Each side has its own cache, because word pairs repeat far more often than triples.
        self._score_left = lru_cache(maxsize=20_000)(partial(_score_neighbour, self._predecessors, self._successors))
        self._score_right = lru_cache(maxsize=20_000)(partial(_score_neighbour, self._successors, self._predecessors))

    def compute_features(self, before: str, keyword: str, after: str) -> WatchlistFeatures:
        keyword_tokens = split_tokens(keyword) or ("",)
        (left, left_alternative), (right, right_alternative) = (
            self._score_left(keyword_tokens[0], before),
            self._score_right(keyword_tokens[-1], after),
        )
        continuations = len(self._successors.get(keyword_tokens[-1], ()))
        return WatchlistFeatures(
            left,
            right,
            max(left_alternative, right_alternative),
            continuations,
            self._sound_alike_counts.get(keyword, 0),
        )


@lru_cache(maxsize=4)
def get_watchlist_index(matcher: Matcher) -> WatchlistIndex:
    return WatchlistIndex({entry.keyword for entry in matcher.entries})


def _score_neighbour(
    neighbours: Mapping[str, set[str]], reverse_neighbours: Mapping[str, set[str]], token: str, neighbour: str
) -> tuple[int, int]:
    """Return the best similarity of `neighbour` to a neighbour of `token` in a keyword, and the converse."""
    expected_tokens, alternatives = neighbours.get(token, _NO_TOKENS), reverse_neighbours.get(neighbour, _NO_TOKENS)
    similarity = 100 if neighbour in expected_tokens else _get_max_similarity(neighbour, expected_tokens)
    return similarity, _get_max_similarity(token, alternatives - {token} if token in alternatives else alternatives)


def _get_max_similarity(token: str, others: Set[str]) -> int:
    """Return the highest similarity of `token` to one of `others`, from 0 to 100."""
    best = extractOne(token, list(others), scorer=ratio) if others else None
    return round(best[1]) if best else 0


def _compute_phonetic_keys(keywords: Collection[str]) -> list[str]:
    """Return each keyword's consonants, with similar ones merged. One pass serves a large watchlist."""
    if not keywords:
        return []
    text = _SPELLING_PATTERN.sub(
        lambda match: _SPELLING_SOUNDS.get(match[0], "A"), "\n".join(" ".join(split_tokens(k)) for k in keywords)
    )
    return [key.removesuffix("s") for key in _DOUBLED.sub("", text.translate(_CONSONANTS)).split("\n")]
