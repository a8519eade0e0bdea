"""General English statistics: word frequencies, n-gram likelihoods and sound-alike readings.

They are independent of the training corpus, station and recogniser. Word IDs are in frequency order, and ID 0 is any
out-of-vocabulary word. `airproof.training.lexicon` builds the arrays.
"""

import numpy as np

from airproof.models.lookup import Array, Arrays, LookupTable
from airproof.text.documents import hash_pairs

WORD_PROPERTIES = ("written", "spoken", "backoff", "name", "acronym", "phones", "rivals", "homophones")
"""The rows of `Lexicon.properties`. Frequencies are Zipf values: log10 of uses in a billion words."""

PROPERTY_STEP = 1 / 8
"""The quantisation step of the stored word properties."""

PAIR_STEP = 1 / 4
PAIR_FLOOR = -3.0


def pack_word_pairs(left: Array, right: Array) -> Array:
    pair_ids: Array = left.astype(np.uint32) << 16 | right
    return pair_ids


def compute_trigram_keys(first: Array, second: Array, third: Array) -> Array:
    """Return 28-bit hashes. One unlisted trigram in several hundred collides, and the table is a fifth smaller."""
    keys: Array = hash_pairs(hash_pairs(pack_word_pairs(first, second), third.astype(np.uint32)), np.uint32(0)) >> 4
    return keys


class Lexicon:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.words = arrays["words"].tobytes().decode().split("\n")
        self.word_ids = dict(zip(self.words, range(len(self.words)), strict=True))
        self.properties: Array = arrays["facts"] * np.float32(PROPERTY_STEP)
        self.classes: Array = arrays["classes"]
        """The Brown cluster of each word."""
        self._backoff = self.properties[WORD_PROPERTIES.index("backoff")]
        self._bigrams, self._trigrams = (
            LookupTable.from_arrays(arrays, "pairs"),
            LookupTable.from_arrays(arrays, "triples"),
        )

    def score_bigrams(self, left: Array, right: Array) -> tuple[Array, Array]:
        """Return log10(P(right | left) / P(right)) for each bigram, and a mask of the listed bigrams."""
        codes = self._bigrams.get_values(pack_word_pairs(left, right))
        listed = codes > 0
        fit = np.where(listed, codes * np.float32(PAIR_STEP) + np.float32(PAIR_FLOOR), self._backoff.take(left))
        return fit, listed

    def score_trigrams(self, first: Array, second: Array, third: Array) -> Array:
        """Return log10(P(third | first, second) / P(third | second)) for each trigram."""
        gain: Array = self._trigrams.get_values(compute_trigram_keys(first, second, third)) * np.float32(PAIR_STEP)
        return gain

    def score_sound_alikes(self, before: Array, word: Array, after: Array) -> Array:
        """Return the log10 odds of each sound-alike reading between `before` and `after`, against `word` alone.

        A reading is one word or two ("and I" for "Andi"). Its odds include a penalty for phonetic distance.
        """
        first, last, odds = (self.arrays[f"rival_{part}"].take(word, axis=1) for part in ("first", "last", "odds"))
        left, right = np.empty((2, 2, *first.shape), np.uint16)
        left[0], right[0], left[1], right[1] = before, first, last, after
        fit = self.score_bigrams(left, right)[0]
        log_odds: Array = fit[0] + fit[1] + odds * np.float32(PAIR_STEP)
        return log_odds

    def get_sound_alike(self, word: int, rank: int) -> str:
        first, last = (self.words[self.arrays[f"rival_{part}"][rank, word]] for part in ("first", "last"))
        return first if first == last else f"{first} {last}"
