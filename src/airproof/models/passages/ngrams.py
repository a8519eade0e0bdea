"""Character n-grams, which tolerate misspellings: `turn of the ight` shares most with `turn off the light`.

A word's features are itself and its n-grams of one to five characters, with a space at each end. Adjacent words add
short n-grams across their boundary, without the space, so that `kit chen` and `kitchen` share `tc` and `itch`.

A passage's score is a sum over its distinct words and its boundaries, so each distinct word is hashed and summed once
per batch. Weights are integers, so every sum is exact and independent of the batch.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple, TypeAlias

import numpy as np

from airproof.models.lookup import Array, Arrays
from airproof.text.documents import Indices, Keys, hash_pairs, hash_token
from airproof.text.tokens import split_tokens

Passages: TypeAlias = Sequence[Sequence[str]]
"""Each passage as its unnormalised recognised words."""

MAX_NGRAM_LENGTH = 5
BOUNDARY_NGRAM_SHAPES = ((1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1))
"""Letters from the end of one word, and from the start of the next."""
SLOT_BITS = 22
NO_SLOT = 0

_HASH_BASE = 0x01000193
_HASH_MULTIPLIER = np.uint32(0x9E3779B1)


class HashedNgrams(NamedTuple):
    """The features of a batch of passages, each as its slot: a hash of `SLOT_BITS` bits."""

    word_slots: Array
    """One column per character of the concatenated distinct words: the n-grams that begin there."""
    word_starts: Indices
    word_ids: Indices
    """The distinct words of each passage, concatenated."""
    word_rows: Indices
    boundary_slots: Array
    """One column per pair of neighbouring words."""
    boundary_rows: Indices


def hash_ngrams(passages: Passages) -> HashedNgrams:
    word_ids, rows, spellings = _index_words(passages)
    lengths = np.fromiter(map(len, spellings), np.intp, len(spellings))
    ends = np.cumsum(lengths + 2)
    starts = ends - lengths - 2
    text = "".join([f" {spelling} " for spelling in spellings]) + " " * MAX_NGRAM_LENGTH
    codes = np.frombuffer(text.encode("utf-32-le"), "<u4")
    size = len(codes) - MAX_NGRAM_LENGTH
    remaining_lengths = np.repeat(ends, lengths + 2) - np.arange(size)

    # A polynomial hash, so that the hash of a boundary n-gram can be computed from those of its two halves.
    hashes = [codes[:size]]
    for length in range(1, MAX_NGRAM_LENGTH):
        hashes.append(hashes[-1] * np.uint32(_HASH_BASE) + codes[length : length + size])
    word_slots = np.stack(
        [
            _hash_to_slots(ngram_hashes) * (remaining_lengths > extra_length)
            for extra_length, ngram_hashes in enumerate(hashes)
        ]
    )
    word_keys = np.fromiter(map(hash_token, spellings), np.uint32, len(spellings))
    word_slots[0, starts], word_slots[0, ends - 1] = _hash_to_slots(word_keys), NO_SLOT  # Exclude the space unigram.

    boundaries = np.flatnonzero(rows[:-1] == rows[1:])
    left, right = word_ids[boundaries], word_ids[boundaries + 1]
    boundary_slots = [_hash_to_slots(hash_pairs(word_keys[left], word_keys[right]))]
    for before, after in BOUNDARY_NGRAM_SHAPES:
        # A word that is too short gives all its letters and the space beyond them.
        tails = hashes[before - 1][np.maximum(ends - 1 - before, starts)] * np.uint32(_HASH_BASE**after % 2**32)
        slots = _hash_to_slots(tails[left] + hashes[after - 1][starts + 1][right])
        if max(before, after) > 2:
            slots *= (lengths > 1)[left if before > after else right]
        boundary_slots.append(slots)

    cells = np.sort(rows << 32 | word_ids)
    cells = cells[np.diff(cells, prepend=-1) > 0]
    return HashedNgrams(word_slots, starts, cells & 0xFFFFFFFF, cells >> 32, np.stack(boundary_slots), rows[boundaries])


def _index_words(passages: Passages) -> tuple[Indices, Indices, list[str]]:
    """Return the ID and passage index of each alphanumeric word, and the spelling of each ID."""
    sizes = np.fromiter(map(len, passages), np.intp, len(passages))
    words, spellings = _create_id_map(), _create_id_map()
    word_ids = np.fromiter(map(words.__getitem__, chain.from_iterable(passages)), np.intp, sizes.sum())
    spelled = map("".join, map(split_tokens, ["", *words]))
    word_ids = np.fromiter(map(spellings.__getitem__, spelled), np.intp, len(words) + 1)[word_ids + 1] - 1
    return word_ids[word_ids >= 0], np.repeat(np.arange(len(passages)), sizes)[word_ids >= 0], list(spellings)[1:]


def _create_id_map() -> dict[str, int]:
    """Return a mapping that assigns the next integer ID to each new key."""
    return defaultdict(count().__next__)


def _hash_to_slots(keys: Keys) -> Keys:
    return (keys * _HASH_MULTIPLIER) >> np.uint32(32 - SLOT_BITS)


class NgramScorer:
    """A linear classifier on character n-gram vectors of unit length.

    Row `n` of `weights` belongs to `slots[n]`: each passage label's weight in units of `step`, then the squared feature
    value.
    """

    def __init__(self, arrays: Arrays) -> None:
        self._row_by_slot = np.zeros(1 << SLOT_BITS, np.int32)
        self._row_by_slot[arrays["slots"]] = np.arange(1, len(arrays["slots"]) + 1)
        self._weights = np.pad(arrays["weights"].astype(np.int32), ((1, 0), (0, 0)))
        self._step, self._bias = arrays["step"], arrays["bias"]

    def __call__(self, passages: Passages) -> Array:
        ngrams, size = hash_ngrams(passages), len(passages)
        words = np.add.reduceat(self._sum_weights(ngrams.word_slots), ngrams.word_starts, dtype=np.int64)
        sums = _sum_by_row(words.take(ngrams.word_ids, axis=0), ngrams.word_rows, size)
        sums += _sum_by_row(self._sum_weights(ngrams.boundary_slots), ngrams.boundary_rows, size)
        scores: Array = sums[:, :-1] * self._step / np.sqrt(np.maximum(sums[:, -1:], 1)) + self._bias
        return scores

    def _sum_weights(self, slots: Array) -> Array:
        total: Array = self._weights.take(self._row_by_slot.take(slots[0]), axis=0)
        for slot_row in slots[1:]:
            total += self._weights.take(self._row_by_slot.take(slot_row), axis=0)
        return total


def _sum_by_row(values: Array, rows: Indices, size: int) -> Array:
    sums, row_starts = np.zeros((size, values.shape[1]), np.int64), np.flatnonzero(np.diff(rows, prepend=-1))
    sums[rows[row_starts]] = np.add.reduceat(values, row_starts, dtype=np.int64)
    return sums
