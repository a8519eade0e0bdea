"""Spelling correction by the Jaccard similarity of two words' sets of letters."""

from collections.abc import Sequence

import numpy as np

from airproof.text.tokens import cache_by_word, split_tokens


class SpellingCorrector:
    """Replaces each unknown token by the most similar dictionary word. A tie selects the earliest word."""

    def __init__(self, dictionary: Sequence[str]) -> None:
        self._dictionary, self._known = dictionary, frozenset(dictionary)
        indices_by_letter: dict[str, list[int]] = {}
        for index, word in enumerate(dictionary):
            for letter in set(word):
                indices_by_letter.setdefault(letter, []).append(index)
        self._indices_by_letter = {letter: np.array(indices) for letter, indices in indices_by_letter.items()}
        self._letter_counts = np.array([len(set(word)) for word in dictionary])
        self._get_nearest = cache_by_word(self._find_nearest)

    def __call__(self, words: Sequence[str]) -> list[str]:
        return [
            token if token in self._known else self._get_nearest(token)
            for word in words
            for token in split_tokens(word)
        ]

    def _find_nearest(self, token: str) -> str:
        letters = set(token)
        indices = [self._indices_by_letter[letter] for letter in letters if letter in self._indices_by_letter]
        if not indices:
            return token
        intersection_sizes = np.bincount(np.concatenate(indices), minlength=len(self._letter_counts))
        return self._dictionary[
            int(np.argmax(intersection_sizes / (self._letter_counts + len(letters) - intersection_sizes)))
        ]
