"""Classifiers of documents. Each gives a score from 0 to 1, higher for a genuine hit, or NaN to abstain."""

from collections.abc import Callable
from itertools import count, takewhile
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from airproof.models.text.arrays import (
    Arrays,
    Floats,
    SparseMatrix,
    multiply_matrices,
    normalise_rows,
    require_extra,
    sigmoid,
)
from airproof.models.text.representations import WordVectors, build_encoder, build_word_vectors
from airproof.models.text.spec import TextSpec
from airproof.text.documents import Documents, Indices, Keys, find_keys, hash_flags

DocumentClassifier: TypeAlias = Callable[[Documents], Floats]


class DenseLayers:
    """Linear layers with a ReLU between. One layer is logistic regression."""

    def __init__(self, arrays: Arrays) -> None:
        hidden = takewhile(lambda name: f"{name}_weights" in arrays, map(format_hidden_layer_name, count()))
        names = (*hidden, "output")
        self._layers = [(arrays[f"{name}_weights"].astype(np.float32), arrays[f"{name}_bias"]) for name in names]

    def __call__(self, inputs: Floats | SparseMatrix) -> Floats:
        """Return the log odds of a classifier with one output."""
        return self.compute_outputs(inputs)[:, 0]

    def compute_outputs(self, inputs: Floats | SparseMatrix) -> Floats:
        for weights, bias in self._layers:
            outputs: Floats = multiply_matrices(inputs, weights) + bias
            inputs = np.maximum(outputs, 0)
        return outputs


def format_hidden_layer_name(depth: int) -> str:
    return f"hidden{depth or ''}"


def find_flags(vectors: WordVectors, keywords: Keys) -> tuple[Indices, Indices, NDArray[np.bool_]]:
    """Return the rows of each keyword's true and false vector, and whether it has both."""
    (true, has_true), (false, has_false) = (
        find_keys(vectors.keys, hash_flags(keywords, flag)) for flag in (True, False)
    )
    return true, false, has_true & has_false


def encode_with_both_flags(vectors: WordVectors, documents: Documents) -> list[Floats]:
    """Return each document's mean vector with its keyword flagged true, and with it flagged false."""
    return [vectors(documents.flag_keywords(np.full(documents.size, flag))) for flag in (True, False)]


class FlagCosine:
    """The context's mean cosine to the true flag, less that to the false flag. One half is a tie."""

    def __init__(self, vectors: WordVectors) -> None:
        self._vectors, self._unit_vectors = vectors, normalise_rows(vectors.vectors)

    def __call__(self, documents: Documents) -> Floats:
        is_keyword = documents.distances == 0
        true, false, flagged = find_flags(self._vectors, documents.keys[is_keyword])
        context, table, indices = self._vectors.look_up_tokens(
            documents.filter_tokens(~is_keyword & flagged[documents.rows])
        )
        unit_vectors = self._unit_vectors if table is self._vectors.vectors else normalise_rows(table)
        flag_difference = self._unit_vectors.take(true[context.rows], axis=0) - self._unit_vectors.take(
            false[context.rows], axis=0
        )
        cosines = np.einsum("ij,ij->i", unit_vectors.take(indices, axis=0), flag_difference)
        counts = np.bincount(context.rows, minlength=documents.size)
        means = np.bincount(context.rows, cosines, documents.size) / np.where(counts, counts, np.nan)
        scores: Floats = 0.5 + means / 4
        return scores


class FlagNetwork:
    """Scores the document with each flag, and multiplies the two odds as independent evidence."""

    def __init__(self, vectors: WordVectors, layers: DenseLayers, spec: TextSpec) -> None:
        self._vectors, self._layers = vectors, layers
        self._sign = 1 if spec.flag_target == "hit" else -1

    def __call__(self, documents: Documents) -> Floats:
        *_, flagged = find_flags(self._vectors, documents.keys[documents.distances == 0])
        as_true, as_false = encode_with_both_flags(self._vectors, documents.select_documents(flagged))
        scores = np.full(documents.size, np.nan)
        scores[flagged] = sigmoid(self._layers(as_true) + self._sign * self._layers(as_false))
        return scores


def build_classifier(spec: TextSpec, arrays: Arrays) -> DocumentClassifier:
    """Return the classifier stored in `arrays`. If `arrays` holds no weights, the classifier always abstains."""
    if "keys" not in arrays:
        return lambda documents: np.full(documents.size, np.nan)
    if spec.classifier == "cosine":
        return FlagCosine(build_word_vectors(spec, arrays))
    if spec.classifier == "flag-network":
        return FlagNetwork(build_word_vectors(spec, arrays), DenseLayers(arrays), spec)
    if spec.classifier == "bilstm":
        with require_extra("train", "a Bi-LSTM model"):
            from airproof.models.text.bilstm import BiLstmClassifier
        return BiLstmClassifier(spec, build_word_vectors(spec, arrays), arrays)
    encode, layers = build_encoder(spec, arrays), DenseLayers(arrays)
    return lambda documents: sigmoid(layers(encode(documents)))
