"""Token lists as arrays of stable hashes: the output of preprocessing and the input of every text representation."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, TypeAlias
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Keys: TypeAlias = NDArray[np.uint32]
Indices: TypeAlias = NDArray[np.intp]


def hash_token(token: str) -> int:
    """Return a 32-bit hash of `token` that is the same in every process, so that a model stores no text."""
    return crc32(token.encode(errors="replace"))


def hash_pairs(first: Keys, second: Keys | np.uint32) -> Keys:
    """Return the keys of the bigrams `first`, `second`. The result depends on their order."""
    mixed = first * np.uint32(0x9E3779B1)
    keys: Keys = (mixed ^ (mixed >> np.uint32(15))) + second
    return keys


def find_keys(table: Keys, keys: Keys) -> tuple[Indices, NDArray[np.bool_]]:
    """Return the index of each of `keys` in the sorted `table`, and a mask of the keys that are present."""
    if not len(table):
        return np.zeros(len(keys), np.intp), np.zeros(len(keys), np.bool_)
    indexes = np.minimum(np.searchsorted(table, keys), len(table) - 1)
    return indexes, table[indexes] == keys


class Documents(NamedTuple):
    """A batch of concatenated token lists. Each array has one element per token."""

    keys: Keys
    rows: Indices
    """The index of each token's document, ascending."""
    distances: Indices
    """The offset from the keyword in tokens: negative before it, and 0 for the keyword itself."""
    size: int
    """The number of documents, empty ones included."""
    spellings: Callable[[], dict[int, str]]
    """Returns the text of each key that is a recognised token. It is slow, so only subword methods call it."""

    def filter_tokens(self, token_mask: NDArray[np.bool_]) -> "Documents":
        """Return the same documents with only the tokens that `token_mask` selects."""
        return self._replace(
            keys=self.keys[token_mask], rows=self.rows[token_mask], distances=self.distances[token_mask]
        )

    def select_documents(self, document_mask: NDArray[np.bool_]) -> "Documents":
        """Return the documents that `document_mask` selects, renumbered from 0."""
        selected = self.filter_tokens(document_mask[self.rows])
        return selected._replace(rows=(np.cumsum(document_mask) - 1)[selected.rows], size=int(document_mask.sum()))

    def truncate_context(self, window: int) -> "Documents":
        """Return the documents truncated to at most `window` tokens centred on the keyword."""
        return self.filter_tokens(np.abs(self.distances) <= window // 2)

    def flag_keywords(self, genuine: NDArray[np.bool_]) -> "Documents":
        """Return the documents with each keyword replaced by its true or false flag, according to `genuine`."""
        keys, is_keyword = self.keys.copy(), self.distances == 0
        keys[is_keyword] = hash_flags(keys[is_keyword], genuine[self.rows[is_keyword]])
        return self._replace(keys=keys)

    def get_bounds(self) -> Indices:
        """Return the offsets of the documents: document `n` is the tokens `bounds[n]:bounds[n + 1]`."""
        return np.searchsorted(self.rows, np.arange(self.size + 1))

    def to_lists(self) -> list[list[int]]:
        keys = self.keys.tolist()
        return [keys[start:stop] for start, stop in pairwise(self.get_bounds().tolist())]


def hash_flags(keywords: Keys, genuine: NDArray[np.bool_] | bool) -> Keys:
    """Return the keys of `keywords` flagged true or false. No recognised token has the spelling of a flag."""
    return hash_pairs(keywords, np.where(genuine, hash_token("<true>"), hash_token("<false>")).astype(np.uint32))
