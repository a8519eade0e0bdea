"""Fit the linear classifier on character n-grams, and export it for `NgramScorer`."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, diags

from airproof.models.lookup import Array, Arrays
from airproof.models.passages.ngrams import NO_SLOT, SLOT_BITS, Passages, hash_ngrams

SMOOTHING = 0.3
"""The pseudo-count of passages per class that is added to every feature."""
_MAX_WEIGHT = np.iinfo(np.int16).max


class NgramFeatures:
    """The feature `matrix` of the training passages, scaled by IDF and by each feature's class divergence."""

    def __init__(self, passages: Passages, targets: Array, vocabulary: int) -> None:
        slots, counts = count_ngrams(passages)
        class_counts = (counts.sign().T @ np.eye(targets.max() + 1)[targets]).T
        document_frequency = class_counts.sum(axis=0)
        idf = np.log((1 + len(targets)) / (1 + document_frequency)) + 1
        scales = idf * np.sqrt(_compute_divergence(class_counts, np.bincount(targets)[:, None] / len(targets)))
        if not scales.any():
            scales = idf
        squares = np.round(_MAX_WEIGHT * (scales / scales.max()) ** 2)
        selected = np.sort(
            np.argsort(-squares * document_frequency, kind="stable")[: min(vocabulary, (squares > 0).sum())]
        )
        self._slots, self._squares, counts = slots[selected], squares[selected], counts[:, selected]
        lengths = np.sqrt(np.maximum(counts @ self._squares, 1))
        self.matrix = (diags(1 / lengths) @ counts @ diags(np.sqrt(self._squares))).tocsr()

    def export_classifier(self, classifier: Any) -> Arrays:
        weights = classifier.coef_.T * np.sqrt(self._squares)[:, None]
        step = np.abs(weights).max() / _MAX_WEIGHT or 1.0
        table = np.column_stack([np.round(weights / step), self._squares]).astype(np.int16)
        return {"slots": self._slots, "weights": table, "step": np.array(step), "bias": classifier.intercept_}


def count_ngrams(passages: Passages) -> tuple[Array, Any]:
    """Return the occupied hash slots, and a matrix of their counts per passage."""
    ngrams, size = hash_ngrams(passages), len(passages)
    filled = np.zeros(1 << SLOT_BITS, np.bool_)
    filled[ngrams.word_slots] = filled[ngrams.boundary_slots] = True
    filled[NO_SLOT] = False
    slots, column_by_slot = np.flatnonzero(filled).astype(np.uint32), np.cumsum(filled, dtype=np.int32) - 1

    def count_slots(slot_matrix: Array, rows: Array, row_count: int) -> Any:
        is_valid = slot_matrix != NO_SLOT
        cells = np.broadcast_to(rows, slot_matrix.shape)[is_valid], column_by_slot[slot_matrix[is_valid]]
        return csr_matrix((np.ones(is_valid.sum()), cells), (row_count, len(slots)))

    words = len(ngrams.word_starts)
    word_indices = np.searchsorted(ngrams.word_starts, np.arange(ngrams.word_slots.shape[1]), side="right") - 1
    word_counts = csr_matrix((np.ones(len(ngrams.word_ids)), (ngrams.word_rows, ngrams.word_ids)), (size, words))
    return slots, word_counts @ count_slots(ngrams.word_slots, word_indices, words) + count_slots(
        ngrams.boundary_slots, ngrams.boundary_rows, size
    )


def _compute_divergence(class_counts: Array, priors: Array) -> Array:
    """Return the Kullback-Leibler divergence of each feature's class distribution from `priors`."""
    pseudo_count = SMOOTHING * len(priors)
    conditional = (class_counts + pseudo_count * priors) / (class_counts.sum(axis=0) + pseudo_count)
    divergence: Array = (conditional * np.log(conditional / priors)).sum(axis=0).clip(min=0)
    return divergence
