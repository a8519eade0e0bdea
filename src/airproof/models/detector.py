"""Word-level error detectors: the log odds that a span of words was recognised correctly.

`bayes`, `network` and `cart` are those of Errattahi and others (2016), on their six features. `context` is a network
over every feature and the classes of the words around; it also scores the neighbouring words in the same pass.
"""

from collections.abc import Sequence

import numpy as np

from airproof.models.features import get_context_positions, stack_columns
from airproof.models.lexicon import Lexicon
from airproof.models.lookup import Array, Arrays, Columns
from airproof.models.text.arrays import multiply_matrices
from airproof.models.token_batches import TokenBatch, TokenSpans

PUBLISHED_FEATURES = (
    "confidence.doubt",
    "confidence.doubt_before",
    "confidence.doubt_after",
    "english.left_bigram",
    "english.right_bigram",
    "english.oddity",
)
OUTPUT_NAMES = ("words.hit", "words.before", "words.after", "words.near")

COMMON_WORD_COUNT = 300
"""Each word with an ID below this is its own class."""

_MAX_Z_SCORE = 6.0


def get_word_classes(lexicon: Lexicon, batch: TokenBatch, spans: TokenSpans) -> Array:
    """Return the word class at each context position of each span."""
    word_ids = batch.word_ids.take(get_context_positions(spans))
    return np.where(word_ids < COMMON_WORD_COUNT, word_ids, lexicon.classes.take(word_ids) + COMMON_WORD_COUNT)


def standardise_inputs(inputs: Array, arrays: Arrays) -> Array:
    """Return one row per span: mean-imputed z-scores, followed by an indicator for each missing feature group."""
    scaled = np.clip((inputs - arrays["mean"][:, None]) / arrays["spread"][:, None], -_MAX_Z_SCORE, _MAX_Z_SCORE)
    missing = np.isnan(scaled)
    scaled[missing] = 0
    return np.concatenate([scaled, missing[arrays["flagged"]]]).T


class WordErrorDetector:
    def __init__(self, inputs: Sequence[str], arrays: Arrays) -> None:
        self.inputs, self.arrays = inputs, arrays
        self._arrays: Arrays = {
            name: array.astype(np.float32) if array.dtype == np.float16 else array for name, array in arrays.items()
        }

    def __call__(self, columns: Columns, classes: Array) -> Columns:
        """Return `words.hit`, and the rest of `OUTPUT_NAMES` if the detector computes them."""
        return dict(
            zip(OUTPUT_NAMES, self.compute_log_odds(stack_columns(columns, self.inputs), classes), strict=False)
        )

    def compute_log_odds(self, inputs: Array, classes: Array) -> Array:
        arrays, rows = self._arrays, standardise_inputs(inputs, self._arrays)
        if "centres" in arrays:
            return self._score_bayes(rows)[None]
        if "children" in arrays:
            return self._score_cart(rows)[None]
        if "embedding" in arrays:
            classes = np.where(np.isnan(inputs[self.inputs.index("english.written")]), 0, classes)
            rows = np.concatenate([rows, arrays["embedding"].take(classes.T, axis=0).reshape(len(rows), -1)], axis=1)
        rows, layer = np.ascontiguousarray(rows), 0
        while f"weights{layer}" in arrays:
            rows = (
                multiply_matrices(np.maximum(rows, 0) if layer else rows, arrays[f"weights{layer}"])
                + arrays[f"bias{layer}"]
            )
            layer += 1
        return rows.T

    def _score_bayes(self, rows: Array) -> Array:
        centres, variances = self._arrays["centres"], self._arrays["variances"]
        negative_log_likelihood = ((rows[:, None, :] - centres) ** 2 / variances + np.log(variances)) / 2
        log_odds: Array = np.cumsum(negative_log_likelihood[:, 0] - negative_log_likelihood[:, 1], axis=1)[:, -1]
        return log_odds

    def _score_cart(self, rows: Array) -> Array:
        children, split_features, thresholds = (self._arrays[name] for name in ("children", "asks", "borders"))
        nodes = np.zeros(len(rows), np.intp)
        while len(active_rows := np.flatnonzero(children[nodes, 0] >= 0)):
            current_nodes = nodes[active_rows]
            nodes[active_rows] = children[
                current_nodes,
                (rows[active_rows, split_features[current_nodes]] > thresholds[current_nodes]).astype(np.intp),
            ]
        log_odds: Array = self._arrays["log_odds"][nodes]
        return log_odds
