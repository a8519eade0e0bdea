"""Search recognised words for a phrase by pronunciation.

The search has three stages. A vectorised upper bound on the score discards nearly every token sequence; the edit
distance between phone classes discards most of the rest; and a logistic model scores the remainder. The model weighs
the phone distance against the sequence's frequency in ordinary speech, so a rare word may be two phones off where a
common word must be almost a homophone. `benchmarks.sound_alikes` fits it, and `benchmarks.candidates` measures it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, count, islice
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq, Levenshtein
from rapidfuzz.process import cdist

from airproof.text.pronunciation import (
    MIN_CLASS_EDIT_COST,
    apply_rules,
    classify_phones,
    estimate_frequency,
    join_phones,
    load_english,
    measure_distance,
    pronounce_token,
    simplify_spelling,
)
from airproof.text.spellings import get_spellings
from airproof.text.tokens import SYMBOLS, split_pieces

Indices: TypeAlias = NDArray[np.intp]

_EXTRA_TOKEN_COUNT = 2
"""A recogniser may split a phrase into this many more tokens than it has."""
_MAX_EDIT_COUNT = 4
_MAX_READING_COUNT = 2
_LANGUAGE_CONTEXT = 15
_RARE_FREQUENCY, _COMMON_FREQUENCY = 3.0, 4.5
_MIN_COMMON_SHARE = 0.35
"""Text with a smaller share of common English words is treated as another language."""
_CACHED_WORD_COUNT = 100_000
_ROUNDING_ERROR = 1e-4
_MAX_SPOKEN_DIGITS = 4
_MIN_REPEAT_LENGTH = 6
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MIN_HOURS = 0.6
"""A shorter search has the threshold of one this long. Below it, two common words pass too easily."""
_INITIALISM = re.compile(r"[A-Z]{1,5}|[b-df-hj-np-tv-xz]{2,5}")
_NUMBER = re.compile(r"[0-9]+")


class SoundFeatures(NamedTuple):
    """The inputs of the logistic model, for one token sequence and one phrase."""

    distance: float
    relative_distance: float
    """`distance` per phone of the phrase."""
    letter_distance: float
    """The edit distance between the simplified spellings, from 0 to 1."""
    frequency: float
    """The Zipf frequency of the sequence, at least 0."""
    token_difference: float
    different_onset: float
    capitalised: float


WEIGHTS = SoundFeatures(-0.32, -8.63, -5.34, -0.94, -0.61, -0.46, 1.29)
MIN_SCORE = -5.28
"""The score that makes a match plausible in one hour of speech."""


class SoundMatch(NamedTuple):
    """`words[first:last]` sounds like `phrase`."""

    first: int
    last: int
    phrase: str
    features: SoundFeatures

    @property
    def score(self) -> float:
        """The log odds that the phrase was said, up to a constant."""
        return sum(weight * value for weight, value in zip(WEIGHTS, self.features, strict=True))

    def is_plausible(self, min_score: float) -> bool:
        return self.features.distance == 0 or self.score >= min_score


def get_min_score(hours: float) -> float:
    """Return the score that merits a review in a search of `hours`. Chance matches grow with the time searched."""
    return MIN_SCORE + math.log(max(hours, _MIN_HOURS))


@lru_cache(maxsize=_CACHED_WORD_COUNT)
def _split_word(word: str) -> tuple[str, ...]:
    """Return the folded tokens of a word, with any possessive."""
    return tuple(piece.text + "'s" * (piece.suffix == "s") for piece in split_pieces(word) if piece.text not in SYMBOLS)


@lru_cache(maxsize=_CACHED_WORD_COUNT)
def _get_phones(token: str) -> str:
    if token.isalpha() or not _NUMBER.search(token):
        return pronounce_token(token)
    spoken = (spelling.words for spelling in get_spellings(token) if spelling.text.isalpha())
    is_short = max(map(len, _NUMBER.findall(token))) <= _MAX_SPOKEN_DIGITS
    return _pronounce_tokens(words) if is_short and (words := next(spoken, None)) else pronounce_token(token)


@lru_cache(maxsize=_CACHED_WORD_COUNT)
def _describe_token(token: str) -> tuple[str, str, float]:
    """Return a token's phone classes, simplified spelling and Zipf frequency."""
    return classify_phones(_get_phones(token)), simplify_spelling(token), estimate_frequency([token])


def _pronounce_tokens(tokens: Iterable[str]) -> str:
    return join_phones([_get_phones(token) for token in tokens])


class _PhrasePronunciations:
    """The pronunciations of a phrase."""

    def __init__(self, phrase: str) -> None:
        words = phrase.split()
        self.tokens = tuple(chain.from_iterable(map(_split_word, words)))
        self._letters = "".join(self.tokens).replace("'", "")
        self.simple_spelling = "".join(map(simplify_spelling, self.tokens))
        self.numbers = _NUMBER.findall(self._letters)
        readings = [self.tokens]
        if "'" not in phrase.replace("’", "'"):  # Without its possessive, `Lowe's` would be a homophone of "low".
            spoken = (spelling.words for spelling in get_spellings(phrase) if spelling.text.isalpha())
            readings += islice(spoken, _MAX_READING_COUNT)
        if any(map(_is_initialism, words)):
            spelled = (_split_word(" ".join(word) if _is_initialism(word) else word) for word in words)
            readings.append(tuple("ay" if token == "a" else token for token in chain.from_iterable(spelled)))
        self.max_token_count = max(map(len, readings)) + _EXTRA_TOKEN_COUNT
        self.pronunciations = {_pronounce_tokens(reading) for reading in readings}
        is_word = self._letters.isascii() and self._letters.isalpha() and not any(map(_is_initialism, words))
        if is_word and any(estimate_frequency([token]) < _RARE_FREQUENCY for token in self.tokens):
            # Speakers read a rare name by its spelling, whatever the dictionary says.
            self.pronunciations.add(join_phones([apply_rules(token, load_english().rules) for token in self.tokens]))
        self.pronunciations.discard("")
        self.edit_limits = {
            classify_phones(phones): min((len(phones) + 1) // 3, _MAX_EDIT_COUNT) for phones in self.pronunciations
        }

    def compare_tokens(self, tokens: Sequence[str]) -> SoundFeatures | None:
        """Return the features of a token sequence in English text, or None if it is too far from the phrase."""
        letters = "".join(tokens).replace("'", "")
        recognised = [_pronounce_tokens(tokens)]
        if tokens[-1].endswith("'s"):
            recognised.append(recognised[0][:-1])
        classes = classify_phones(recognised[0])
        if all(Levenshtein.distance(classes, expected) > limit for expected, limit in self.edit_limits.items()):
            return None
        distance, expected = min(
            (measure_distance(expected, phones), expected) for expected in self.pronunciations for phones in recognised
        )
        distance *= letters != self._letters
        return SoundFeatures(
            distance,
            distance / len(expected),
            Levenshtein.normalized_distance(
                "".join(_describe_token(token)[1] for token in tokens), self.simple_spelling
            ),
            max(estimate_frequency(tokens), 0.0),
            abs(len(tokens) - len(self.tokens)),
            classes[:1] != classify_phones(expected[0]),
            False,
        )


_compile_phrase = lru_cache(maxsize=4096)(_PhrasePronunciations)
_compare_tokens = lru_cache(maxsize=_CACHED_WORD_COUNT)(_PhrasePronunciations.compare_tokens)


def _is_initialism(word: str) -> bool:
    return _INITIALISM.fullmatch(word) is not None


class SoundIndex:
    """A sequence of words, prepared for searches by pronunciation."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self._originals: dict[int, Indices] = {}
        word_ids: dict[str, int] = defaultdict(count().__next__)
        sequence = np.fromiter(map(word_ids.__getitem__, words), np.intp, len(words))
        token_ids: dict[str, int] = defaultdict(count().__next__)
        split = list(map(_split_word, word_ids))
        flattened = np.fromiter(map(token_ids.__getitem__, chain.from_iterable(split)), np.intp)
        lengths = np.fromiter(map(len, split), np.intp, len(split))
        ends = np.cumsum(lengths)
        self._token_ids = flattened[_expand_ranges((ends - lengths)[sequence], ends[sequence])]
        self._first_tokens = np.concatenate(([0], np.cumsum(lengths[sequence])))
        """The position of each word's first token, then the token count."""
        self._vocabulary = list(token_ids)
        descriptions = list(map(_describe_token, self._vocabulary))
        self._classes = np.array([classes for classes, _, _ in descriptions], object)
        self._spellings = np.array([spelling for _, spelling, _ in descriptions], object)
        self._first_classes = np.array([classes[:1] for classes in self._classes], "U1").view(np.uint32)
        self._last_classes = np.array([classes[-1:] for classes in self._classes], "U1").view(np.uint32)
        self._is_possessive = np.array([token.endswith("'s") for token in self._vocabulary], bool)
        self._phone_counts = np.fromiter(map(len, self._classes), np.int16) - self._is_possessive
        self._frequencies = np.array([frequency for _, _, frequency in descriptions])

    def search_phrase(
        self,
        phrase: str,
        min_score: float,
        ranges: Sequence[tuple[int, int]] | None = None,
        skipped: Sequence[int] = (),
    ) -> Iterator[SoundMatch]:
        """Yield the homophones of `phrase` and the matches that reach `min_score`, within `ranges` of word indices.

        Matches may overlap. None includes the first token of a word whose index is in `skipped`.
        """
        compiled = _compile_phrase(phrase)
        starts, stops = self._first_tokens[np.array(ranges or [(0, len(self._words))], np.intp).T]
        positions = _expand_ranges(starts, stops)
        positions = positions[np.isin(positions, self._first_tokens[list(skipped)], invert=True)]
        originals = self._get_originals(max(compiled.max_token_count, _MIN_REPEAT_LENGTH))[positions]
        distinct = np.flatnonzero(np.bincount(originals))
        for length, candidates in self._filter_sequences(compiled, distinct, min_score):
            offsets = np.flatnonzero(np.isin(originals[: max(len(positions) - length + 1, 0)], candidates))
            firsts = positions[offsets[positions[offsets + length - 1] - positions[offsets] == length - 1]]
            groups = defaultdict(list)
            sequences = zip(*(self._token_ids[firsts + step].tolist() for step in range(length)), strict=True)
            for sequence, position in zip(sequences, firsts.tolist(), strict=True):
                groups[sequence].append(position)
            for sequence, occurrences in groups.items():
                tokens = tuple(self._vocabulary[token_id] for token_id in sequence)
                if features := _compare_tokens(compiled, tokens):
                    matches = (self._build_match(position, tokens, phrase, features) for position in occurrences)
                    yield from (match for match in matches if match.is_plausible(min_score))

    def _get_originals(self, length: int) -> Indices:
        """Return, for each token position, the first position where the same `length` tokens start.

        Broadcasts repeat adverts and bulletins, and each repeated sequence needs only one comparison.
        """
        if length not in self._originals:
            padded = np.concatenate((self._token_ids + 1, np.zeros(length, np.intp))).astype(np.uint64)
            hashes = np.zeros(len(self._token_ids), np.uint64)
            for step in range(length):
                hashes = hashes * _HASH_MULTIPLIER + padded[step : step + len(hashes)]
            _, first_positions, inverse = np.unique(hashes, return_index=True, return_inverse=True)
            self._originals[length] = first_positions[inverse]
        return self._originals[length]

    def _filter_sequences(
        self, phrase: _PhrasePronunciations, starts: Indices, min_score: float
    ) -> Iterator[tuple[int, Indices]]:
        """Yield each sequence length, with those of the token positions `starts` whose sequence may reach `min_score`.

        A token can match no more phones than its longest common subsequence with the phrase. Its other phones each
        cost an edit, and so does each phone of the phrase that no token of the sequence can match.
        """
        candidates, token_ids = defaultdict(list), self._token_ids
        digits = "".join(phrase.numbers)  # `Channel 4` is not a mishearing of `Channel 5`.
        excluded = (
            [token_id for token_id, token_digits in self._digits.items() if token_digits not in digits]
            if digits
            else []
        )
        for expected, limit in phrase.edit_limits.items():
            common = cdist([expected], self._classes.tolist(), scorer=LCSseq.similarity, dtype=np.int16).ravel()
            excess = np.maximum(self._phone_counts - common, 0)
            excess[excluded] = limit + 1
            offsets = starts[(excess <= limit)[token_ids[starts]]]
            matched = unmatched = np.zeros(len(offsets), np.int16)
            for length in range(1, phrase.max_token_count + 1):
                offsets = offsets[: offsets.searchsorted(len(token_ids) - length, side="right")]
                last_ids = token_ids[offsets + length - 1]
                matched = matched[: len(offsets)] + common[last_ids]
                unmatched = unmatched[: len(offsets)] + excess[last_ids]
                indexes = np.flatnonzero((unmatched <= limit) & (matched + unmatched < len(expected) + limit + length))
                offsets, matched, unmatched = offsets[indexes], matched[indexes], unmatched[indexes]
                if not len(offsets):
                    break
                if len(complete := offsets[matched >= len(expected) - limit]):
                    sequences = token_ids[np.arange(length)[:, None] + complete]
                    candidates[length].append(
                        complete[self._filter_by_score_bound(phrase, expected, sequences, min_score)]
                    )
        return ((length, np.concatenate(found)) for length, found in candidates.items() if any(map(len, found)))

    def _filter_by_score_bound(
        self, phrase: _PhrasePronunciations, expected: str, sequences: Indices, min_score: float
    ) -> Indices:
        """Return the indices of the columns of `sequences` that may be homophones or reach `min_score`.

        The score's upper bound prices every edit of the phone classes `expected` at the minimum, and takes the
        tokens to be independent, which gives the lowest frequency.
        """
        joined = self._classes[sequences].sum(axis=0).tolist()
        edit_counts = cdist([expected], joined, scorer=Levenshtein.distance, dtype=np.int16).ravel()
        edit_counts -= (self._last_classes[sequences[:-1]] == self._first_classes[sequences[1:]]).sum(0, np.int16)
        edit_counts = np.maximum(edit_counts - self._is_possessive[sequences[-1]], 0)
        near = np.flatnonzero(edit_counts <= phrase.edit_limits[expected])
        sequences, edit_counts = sequences[:, near], edit_counts[near]
        joined = self._spellings[sequences].sum(axis=0).tolist()
        letter_distances = cdist([phrase.simple_spelling], joined, scorer=Levenshtein.normalized_distance).ravel()
        best_scores = (
            MIN_CLASS_EDIT_COST * (WEIGHTS.distance + WEIGHTS.relative_distance / len(expected)) * edit_counts
            + WEIGHTS.letter_distance * letter_distances
            + WEIGHTS.frequency * np.maximum((self._frequencies[sequences] - 9).sum(axis=0) + 9, 0)
            + WEIGHTS.token_difference * abs(len(sequences) - len(phrase.tokens))
            + WEIGHTS.capitalised
        )
        is_candidate: NDArray[np.bool_] = (best_scores >= min_score - _ROUNDING_ERROR) | (edit_counts == 0)
        return near[is_candidate]

    def _build_match(self, position: int, tokens: Sequence[str], phrase: str, features: SoundFeatures) -> SoundMatch:
        first, last = self._first_tokens.searchsorted((position + 1, position + len(tokens))).tolist()
        first -= 1
        if not self._is_english(position):
            # In any language, shorter words are commoner.
            frequency = 8 + sum(-0.8 - 0.6 * len(token) for token in tokens)
            features = features._replace(frequency=max(frequency, features.frequency))
        if all(word[:1].isupper() and not word.isupper() for word in self._words[first:last]):
            features = features._replace(capitalised=True)
        return SoundMatch(first, last, phrase, features)

    def _is_english(self, position: int) -> bool:
        is_common = self._is_common[max(position - _LANGUAGE_CONTEXT, 0) : position + _LANGUAGE_CONTEXT]
        return is_common.count(1) >= _MIN_COMMON_SHARE * len(is_common)

    @cached_property
    def _digits(self) -> dict[int, str]:
        """The digits of each token that has some, by token id."""
        numbers = enumerate(map(_NUMBER.findall, self._vocabulary))
        return {token_id: "".join(token_digits) for token_id, token_digits in numbers if token_digits}

    @cached_property
    def _is_common(self) -> bytes:
        """For each token position, 1 if the token is a common English word, else 0."""
        return (self._frequencies >= _COMMON_FREQUENCY)[self._token_ids].tobytes()


def select_matches(matches: Iterable[SoundMatch]) -> list[SoundMatch]:
    """Return the matches that no better match overlaps, best first."""
    selected, used_indexes = [], set[int]()
    for match in sorted(matches, key=lambda match: (match.features.distance > 0, -match.score, match.first)):
        if used_indexes.isdisjoint(indices := range(match.first, match.last)):
            used_indexes.update(indices)
            selected.append(match)
    return selected


def _expand_ranges(starts: Indices, stops: Indices) -> Indices:
    """Return the concatenation of `range(start, stop)` for each pair."""
    lengths = stops - starts
    return np.repeat(stops - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
