"""Apply case folding, stop words, lemmas and phrase detection with NumPy alone.

Training learns the tables. The packed keys of each distinct word are cached, so one `bytes.join` converts a run of
words to an array. Phrases are then joined per batch. The words before a hit, its keyword and the words after it are
three separate runs, so no phrase can include the keyword.
"""

from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airproof.schemas.windows import Window
from airproof.text.documents import Documents, Indices, Keys, find_keys, hash_pairs, hash_token
from airproof.text.tokens import cache_by_word, split_tokens

TABLES = ("stop_words", "forms", "lemmas", "phrases")


@lru_cache(maxsize=256)
def is_english(language: str | None) -> bool:
    """Return True if `language` is English or missing. The stop words and lemmas apply only to English."""
    return not language or language.casefold().replace("_", "-").partition("-")[0] in ("en", "eng", "english")


def get_keyword_token(keyword: str) -> str:
    """Return `keyword` as one token, whatever its length and however it was recognised."""
    return "_".join(split_tokens(keyword)) or keyword


def _pack_keys(keys: list[int]) -> bytes:
    return array("I", keys).tobytes()


class Preprocessor:
    """Converts words to documents. `tables` has the arrays named in `TABLES`; `forms[n]` has the lemma `lemmas[n]`."""

    def __init__(self, tables: Mapping[str, NDArray[Any]]) -> None:
        self.tables = {name: tables[name] for name in TABLES}
        self.fingerprint = sha256(b"|".join(table.tobytes() for table in self.tables.values())).digest()
        stop_words = frozenset(tables["stop_words"].tolist())
        lemmas = dict(zip(tables["forms"].tolist(), tables["lemmas"].tolist(), strict=True))
        self._lemma_keys = frozenset(lemmas.values())

        def encode_english(word: str) -> bytes:
            return _pack_keys(
                [
                    lemmas.get(token_key, token_key)
                    for token_key in map(hash_token, split_tokens(word))
                    if token_key not in stop_words
                ]
            )

        self._encode_english = cache_by_word(encode_english)
        self._encode_foreign = cache_by_word(
            lambda word: _pack_keys([hash_token(token) for token in split_tokens(word)])
        )
        self._encode_keyword = cache_by_word(lambda keyword: _pack_keys([hash_token(get_keyword_token(keyword))]))

    def encode_windows(self, windows: Sequence[Window], context_word_count: int) -> Documents:
        """Return one document per window: its keyword, and the tokens of `context_word_count` words on each side."""
        runs: list[bytes] = []
        join, encode_keyword = b"".join, self._encode_keyword
        for window in windows:
            encode_word, words, first, last = (
                self._get_encoder(window.language),
                window.words,
                window.first,
                window.last,
            )
            before = words[first - context_word_count if first > context_word_count else 0 : first]
            runs += (
                join(map(encode_word, before)),
                encode_keyword(window.keyword),
                join(map(encode_word, words[last : last + context_word_count])),
            )
        keys, run_indexes = self._join_phrases(runs)
        rows = run_indexes // 3
        keyword_indexes = np.flatnonzero(run_indexes - 3 * rows == 1)

        def get_spellings() -> dict[int, str]:
            keyword_tokens = {get_keyword_token(window.keyword) for window in windows}
            return self._get_spellings((window.words for window in windows), keyword_tokens)

        return Documents(keys, rows, np.arange(len(keys)) - keyword_indexes[rows], len(windows), get_spellings)

    def encode_passages(
        self, passages: Sequence[Sequence[str]], languages: Sequence[str | None] | None = None
    ) -> Documents:
        """Return one document, without a keyword, for each of `passages`."""
        pairs = zip(passages, languages or [None] * len(passages), strict=True)
        keys, rows = self._join_phrases(
            [b"".join(map(self._get_encoder(language), words)) for words, language in pairs]
        )
        distances = np.arange(len(keys)) - np.searchsorted(rows, rows) + 1
        return Documents(keys, rows, distances, len(passages), lambda: self._get_spellings(passages))

    def _get_encoder(self, language: str | None) -> Callable[[str], bytes]:
        return self._encode_english if is_english(language) else self._encode_foreign

    def _join_phrases(self, runs: list[bytes]) -> tuple[Keys, Indices]:
        """Return each token's key and run index.

        Known bigrams within a run are joined from the left, as gensim does.
        """
        keys = np.frombuffer(b"".join(runs), np.uint32).copy()
        run_indexes = np.repeat(np.arange(len(runs)), np.fromiter(map(len, runs), np.intp, len(runs)) // 4)
        pairs = hash_pairs(keys[:-1], keys[1:])
        starts = np.flatnonzero(find_keys(self.tables["phrases"], pairs)[1] & (run_indexes[:-1] == run_indexes[1:]))
        # Of pairs that overlap in a chain, the first, third, ... are taken.
        chain_starts = np.maximum.accumulate(np.where(np.diff(starts, prepend=-2) > 1, starts, 0))
        starts = starts[(starts - chain_starts) % 2 == 0]
        keys[starts] = pairs[starts]
        token_mask = np.ones(len(keys), np.bool_)
        token_mask[starts + 1] = False
        return keys[token_mask], run_indexes[token_mask]

    def _get_spellings(self, passages: Iterable[Sequence[str]], keywords: Iterable[str] = ()) -> dict[int, str]:
        """Return each token by its key. Lemmas are omitted, since their text would depend on the rest of the batch."""
        recognised = chain(*map(split_tokens, set(chain.from_iterable(passages))), keywords)
        return {
            token_key: token for token in sorted(recognised) if (token_key := hash_token(token)) not in self._lemma_keys
        }
