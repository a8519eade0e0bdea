"""Document representations: TF-IDF and word vectors, from tables sorted by key."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from airproof.models.text.arrays import Arrays, Floats, SparseMatrix, require_extra
from airproof.models.text.spec import TextSpec
from airproof.text.documents import Documents, Indices, find_keys

DocumentEncoder: TypeAlias = Callable[[Documents], Floats | SparseMatrix]
"""Gives one row per document."""

SUBWORD_LENGTHS = (3, 6)


class Tfidf:
    """Counts times inverse document frequency, scaled to unit length."""

    def __init__(self, arrays: Arrays) -> None:
        self._keys, self._idf = arrays["keys"], arrays["idf"].astype(np.float32)

    def __call__(self, documents: Documents) -> SparseMatrix:
        indices, known = find_keys(self._keys, documents.keys)
        cells, counts = np.unique(documents.rows[known] * len(self._keys) + indices[known], return_counts=True)
        rows, columns = np.divmod(cells, len(self._keys))
        values = counts * self._idf[columns]
        values /= np.sqrt(np.bincount(rows, values * values, documents.size))[rows]
        return SparseMatrix(rows, columns, values.astype(np.float32), documents.size)


class WordVectors:
    """A vector for each known token. A document is the mean of its tokens' vectors."""

    def __init__(self, arrays: Arrays) -> None:
        self.keys, self.vectors = arrays["keys"], arrays["vectors"].astype(np.float32)

    def look_up_tokens(self, documents: Documents) -> tuple[Documents, Floats, Indices]:
        """Return the tokens that have a vector, a table of vectors, and each token's row in it."""
        indices, known = find_keys(self.keys, documents.keys)
        return documents.filter_tokens(known), self.vectors, indices[known]

    def __call__(self, documents: Documents) -> Floats:
        known, table, indices = self.look_up_tokens(documents)
        weights = 1 / np.bincount(known.rows).astype(np.float32)[known.rows]
        return SparseMatrix(known.rows, indices, weights, documents.size).multiply_dense(table)


class SubwordVectors(WordVectors):
    """fastText vectors: an out-of-vocabulary token is the mean of its character n-gram vectors."""

    def __init__(self, arrays: Arrays) -> None:
        with require_extra("train", "a fastText model"):
            from gensim.models.fasttext import ft_ngram_hashes
        super().__init__(arrays)
        self._subwords, self._hash_subwords = arrays["subwords"], ft_ngram_hashes

    def look_up_tokens(self, documents: Documents) -> tuple[Documents, Floats, Indices]:
        keys, rows = np.unique(documents.keys, return_inverse=True)
        indices, known = find_keys(self.keys, keys)
        table = self.vectors[indices]
        spellings = {} if known.all() else documents.spellings()
        for row in np.flatnonzero(~known):
            if spelling := spellings.get(int(keys[row])):
                buckets = self._hash_subwords(spelling, *SUBWORD_LENGTHS, len(self._subwords))
                table[row], known[row] = self._subwords[buckets].mean(axis=0, dtype=np.float32), True
        return documents.filter_tokens(known[rows]), table, rows[known[rows]]


def build_word_vectors(spec: TextSpec, arrays: Arrays) -> WordVectors:
    return SubwordVectors(arrays) if spec.representation == "fasttext" else WordVectors(arrays)


def build_encoder(spec: TextSpec, arrays: Arrays) -> DocumentEncoder:
    if spec.representation == "doc2vec":
        with require_extra("train", "a doc2vec model"):
            from airproof.models.text.doc2vec import DocumentVectors
        return DocumentVectors(spec, arrays)
    return Tfidf(arrays) if spec.representation == "tfidf" else build_word_vectors(spec, arrays)
