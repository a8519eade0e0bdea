"""Array types of the text scorers, and operations whose results do not depend on the batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from airproof.errors import ConfigurationError
from airproof.text.documents import Indices

Arrays: TypeAlias = dict[str, NDArray[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]

_CHUNK_ROW_COUNT = 256
"""Bounds the memory of a product, which copies a row of the matrix for every entry."""


class SparseMatrix(NamedTuple):
    """A matrix in coordinate format, sorted by row."""

    rows: Indices
    columns: Indices
    values: Floats
    row_count: int

    def multiply_dense(self, matrix: Floats) -> Floats:
        product = np.zeros((self.row_count, matrix.shape[1]), np.result_type(self.values, matrix))
        bounds = np.flatnonzero(np.diff(self.rows, prepend=-1, append=self.row_count))
        for first in range(0, len(bounds) - 1, _CHUNK_ROW_COUNT):
            chunk = bounds[first : first + _CHUNK_ROW_COUNT + 1]
            terms = matrix[self.columns[chunk[0] : chunk[-1]]] * self.values[chunk[0] : chunk[-1], None]
            product[self.rows[chunk[:-1]]] = np.add.reduceat(terms, chunk[:-1] - chunk[0])
        return product

    def to_scipy(self, width: int) -> Any:
        with require_extra("train", "a kernel SVM"):
            from scipy.sparse import csr_matrix
        return csr_matrix((self.values, (self.rows, self.columns)), (self.row_count, width))


def multiply_matrices(inputs: Floats | SparseMatrix, matrix: Floats) -> Floats:
    """Return the matrix product. BLAS is avoided because its rounding depends on the number of rows."""
    if isinstance(inputs, SparseMatrix):
        return inputs.multiply_dense(matrix)
    product: Floats = np.einsum("ij,jk->ik", inputs, matrix)
    return product


def normalise_rows(vectors: Floats) -> Floats:
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    normalised: Floats = vectors / np.where(norms > 0, norms, 1)
    return normalised


def sigmoid(log_odds: Floats) -> Floats:
    probabilities: Floats = 0.5 + 0.5 * np.tanh(0.5 * log_odds.astype(np.float64))
    return probabilities


@contextmanager
def require_extra(extra: str, purpose: str) -> Iterator[None]:
    """Convert a failed import of `extra` to `ConfigurationError`, so that a running monitor can reject the model."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f"in airproof's directory, run pip install '.[{extra}]'"
        raise ConfigurationError(f"{purpose} needs {error.name}: {remedy}") from error
