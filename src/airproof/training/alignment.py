"""Align recognised words with a reference transcript of the same audio.

Both sides are tokenised, and an edit-distance alignment maps each recognised token to a reference index. Edit distance
is quadratic, so a long recording is first split at anchors: n-grams that occur once on each side.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from airproof.text.tokens import split_tokens

POSITION_TOLERANCE = 3
"""A hit is genuine when its letters occur within this many tokens of its aligned position in the reference."""

MIN_UNTRANSCRIBED_TOKENS = 50
"""A region with this many more recognised tokens than reference tokens is treated as untranscribed audio."""

_SEGMENT_LENGTH = 2000
_ANCHOR_LENGTH = 5
_MIN_MATCH_LENGTH = 3
_ANNOTATION = re.compile(r"(<[^<>\n]{1,40}>|\[[^\[\]\n]{1,40}\])")
_UNCLEAR_ANNOTATION = re.compile(
    r"inaudible|unintelligible|indistinct|unclear|cross ?talk|foreign|unk\b|\?", re.IGNORECASE
)
_UNCLEAR = "<unclear>"
_NUMBER_WORDS = frozenset(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion trillion
    first second third fourth fifth sixth seventh eighth ninth tenth twentieth thirtieth
    point percent dollar dollars cent cents pound pounds euro euros""".split()  # noqa: SIM905
)


def tokenise_reference(reference: str) -> list[str]:
    """Return the tokens of `reference`. <inaudible> becomes a placeholder token; [laughter] is dropped."""
    return [token for _, parts in _split_reference(reference) for token in parts]


def _split_reference(reference: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    for index, part in enumerate(_ANNOTATION.split(reference)):
        if index % 2 == 0:
            yield from ((word, split_tokens(word)) for word in part.split())
        elif _UNCLEAR_ANNOTATION.search(part):
            yield "", (_UNCLEAR,)


class ReferenceAlignment:
    """Recognised words against their reference. The three arrays have one entry per recognised word.

    `is_correct`: every token of the word is matched. `is_unclear`: the word is bare punctuation, or is aligned with
    unclear or untranscribed audio. `is_numeric`: the word is a number or is aligned with one, so a mismatch may be
    spelling alone.
    """

    def __init__(self, words: Sequence[str], reference: str) -> None:
        split = [split_tokens(word) for word in words]
        self._recognised_tokens = [token for word in split for token in word]
        self._reference_words = list(_split_reference(reference))
        self._reference_tokens = [token for _, parts in self._reference_words for token in parts]
        self._first_token = np.cumsum([0, *map(len, split)])
        self._reference_indices = np.zeros(len(self._recognised_tokens), dtype=np.int64)
        matched, unclear = np.zeros((2, len(self._recognised_tokens)), dtype=bool)
        is_numeric = np.fromiter(
            map(_is_number, self._recognised_tokens), dtype=bool, count=len(self._recognised_tokens)
        )

        recognised_end = spoken_end = 0
        last_match_end = (0, 0)
        for recognised, spoken, size in _find_matching_blocks(self._recognised_tokens, self._reference_tokens):
            gap_tokens = self._reference_tokens[spoken_end:spoken]
            if gap := recognised - recognised_end:
                self._reference_indices[recognised_end:recognised] = (
                    spoken_end + np.arange(gap) * len(gap_tokens) // gap
                )
                unclear[recognised_end:recognised] = _UNCLEAR in gap_tokens
                is_numeric[recognised_end:recognised] |= len(gap_tokens) <= POSITION_TOLERANCE and any(
                    map(_has_digit, gap_tokens)
                )
            self._reference_indices[recognised : recognised + size] = np.arange(spoken, spoken + size)
            matched[recognised : recognised + size] = True
            recognised_end, spoken_end = recognised + size, spoken + size
            # Common words match by chance, so only a run of matches ends an untranscribed region.
            if size >= _MIN_MATCH_LENGTH or size == 0:
                surplus = (recognised - last_match_end[0]) - (spoken - last_match_end[1])
                if surplus >= max(MIN_UNTRANSCRIBED_TOKENS, spoken - last_match_end[1]):
                    unclear[last_match_end[0] : recognised] = True
                last_match_end = (recognised_end, spoken_end)

        empty = np.diff(self._first_token) == 0
        self.is_correct: NDArray[np.bool_] = ~self._reduce_to_words(~matched) & ~empty
        self.is_unclear: NDArray[np.bool_] = self._reduce_to_words(unclear) | empty
        self.is_numeric: NDArray[np.bool_] = self._reduce_to_words(is_numeric)

    @property
    def is_scorable(self) -> NDArray[np.bool_]:
        """A mask of the words for which `is_correct` is reliable."""
        return ~(self.is_unclear | self.is_numeric)

    @property
    def reference_tokens(self) -> Sequence[str]:
        """The reference's tokens."""
        return self._reference_tokens

    def iter_reference_words(self) -> Iterator[tuple[str, int, int]]:
        """Yield each reference word as written, its index in `tokenise_reference`, and the aligned word's index."""
        indices = np.cumsum([0, *(len(parts) for _, parts in self._reference_words)])[:-1]
        recognised = np.searchsorted(self._reference_indices, indices).clip(max=len(self._recognised_tokens) - 1)
        words = np.searchsorted(self._first_token, recognised, side="right") - 1
        return zip((word for word, _ in self._reference_words), indices.tolist(), words.tolist(), strict=True)

    def get_nearby_positions(self, first: int, last: int) -> range:
        """Return the positions in `tokenise_reference` where the speech recognised as `words[first:last]` may lie."""
        indices = self._reference_indices[self._first_token[first] : self._first_token[last]]
        if not len(indices):
            return range(0)
        return range(
            max(0, indices[0] - POSITION_TOLERANCE),
            min(len(self._reference_tokens), indices[-1] + POSITION_TOLERANCE + 1),
        )

    def was_spoken(self, first: int, last: int, phrase: Sequence[str]) -> bool | None:
        """Return whether `phrase`, recognised at `words[first:last]`, was spoken, or None if that is ambiguous."""
        near = [self._reference_tokens[index] for index in self.get_nearby_positions(first, last)]
        letters, spellings = _join_letters(phrase), _list_subsequence_spellings(near)
        if letters in spellings:
            return True
        # `Conoco` of `Conoco Phillips` against `ConocoPhillips`: only the word boundary differs: ambiguous.
        recognised = self._recognised_tokens[max(0, self._first_token[first] - 1) : self._first_token[last] + 1]
        split = any(letters in run for run in _list_subsequence_spellings(recognised) & spellings)
        return None if split or self.is_unclear[first:last].any() else False

    def _reduce_to_words(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray(np.diff(np.concatenate(([0], np.cumsum(flags)))[self._first_token]) > 0)


def align_words(words: Sequence[str], reference: str) -> ReferenceAlignment:
    """Return the alignment of the recognised `words` with the transcript `reference`."""
    return ReferenceAlignment(words, reference)


def _join_letters(phrase: Sequence[str]) -> str:
    return "".join(phrase).replace("'", "")


def _list_subsequence_spellings(phrase: Sequence[str]) -> set[str]:
    return {_join_letters(phrase[begin:end]) for begin, end in combinations(range(len(phrase) + 1), 2)}


def _has_digit(token: str) -> bool:
    return not token.isalpha() and any(map(str.isdigit, token))


def _is_number(token: str) -> bool:
    return token in _NUMBER_WORDS or _has_digit(token)


def _find_matching_blocks(recognised: Sequence[str], spoken: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Yield each matching block as (recognised index, reference index, length), then an empty block at the end."""
    token_ids: dict[str, int] = {}
    left, right = ([token_ids.setdefault(token, len(token_ids)) for token in side] for side in (recognised, spoken))
    for (a, b), (a_end, b_end) in pairwise([(0, 0), *_find_anchors(left, right), (len(left), len(right))]):
        for block in Levenshtein.editops(left[a:a_end], right[b:b_end]).as_matching_blocks():
            if block.size:
                yield a + block.a, b + block.b, block.size
    yield len(left), len(right), 0


def _find_anchors(recognised: list[int], spoken: list[int]) -> list[tuple[int, int]]:
    """Return the index pairs of the first and last anchor, and of one per `_SEGMENT_LENGTH` tokens between."""
    if min(len(recognised), len(spoken)) < _ANCHOR_LENGTH:
        return []
    (left_hashes, left), (right_hashes, right) = _find_unique_ngrams(recognised), _find_unique_ngrams(spoken)
    _, left_indices, right_indices = np.intersect1d(left_hashes, right_hashes, assume_unique=True, return_indices=True)
    chain = _find_longest_increasing(
        sorted(zip(left[left_indices].tolist(), right[right_indices].tolist(), strict=True))
    )
    anchors = chain[:1]
    for pair in chain:
        if pair[0] - anchors[-1][0] >= _SEGMENT_LENGTH:
            anchors.append(pair)
    return [*anchors, *((a + _ANCHOR_LENGTH, b + _ANCHOR_LENGTH) for a, b in chain[-1:])]


def _find_unique_ngrams(token_ids: list[int]) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Return the hash and index of each token n-gram that occurs once."""
    ngrams = zip(*(token_ids[offset:] for offset in range(_ANCHOR_LENGTH)), strict=False)
    hashes, positions, counts = np.unique(
        np.fromiter(map(hash, ngrams), np.int64), return_index=True, return_counts=True
    )
    return hashes[counts == 1], positions[counts == 1]


def _find_longest_increasing(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the longest subsequence of `pairs` whose second members are increasing."""
    tails: list[int] = []
    lengths = []
    for _, value in pairs:
        length = bisect_left(tails, value)
        tails[length : length + 1] = [value]
        lengths.append(length)
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(tails) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]
