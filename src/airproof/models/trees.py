"""CatBoost's symmetric trees, evaluated and explained with NumPy alone.

All nodes on one level of a tree share a split, so a leaf index is the split results as bits. Each distinct split is
evaluated once per batch. Leaf values are integers, so their sum does not depend on the batch.
"""

from functools import cached_property
from math import factorial

import numpy as np

from airproof.models.lookup import Array, Arrays

LEAF_STEP = 2.0**-20
_BATCH_SIZE = 256


class TreeEnsemble:
    """`inputs` and `borders` are (trees, depth); `leaves` and their training `weights` are (trees, 2 ** depth)."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        tree_count, self._depth = arrays["inputs"].shape
        splits, split_indices = np.unique(arrays["inputs"] + 1j * arrays["borders"].astype(float), return_inverse=True)
        self._inputs, self._thresholds = splits.real.astype(np.intp), splits.imag.astype(np.float32)[:, None]
        self._split_indices = split_indices.reshape(tree_count, self._depth).T[::-1].copy()
        self._leaves = arrays["leaves"].ravel()
        self._offsets = (np.arange(tree_count) << self._depth)[:, None]

    def __call__(self, inputs: Array) -> Array:
        """Return the log odds of each column of `inputs`. NaN is below every border."""
        totals = np.empty(inputs.shape[1], np.int64)
        for first in range(0, len(totals), _BATCH_SIZE):
            batch = slice(first, first + _BATCH_SIZE)
            totals[batch] = self._leaves.take(self._find_leaves(inputs[:, batch])).sum(axis=0, dtype=np.int64)
        return totals * LEAF_STEP

    def compute_shap_values(self, inputs: Array) -> Array:
        """Return each input's Shapley value, in log odds, shaped like `inputs`."""
        values = np.zeros(inputs.shape)
        for shares, rows, leaves in zip(
            self._leaf_shap_values, self.arrays["inputs"], self._find_leaves(inputs), strict=True
        ):
            for row, share in zip(rows, shares, strict=True):
                values[row] += share.take(leaves % len(share))
        return values

    def concatenate_trees(self, other: "TreeEnsemble") -> "TreeEnsemble":
        """Return an ensemble of these trees followed by those of `other`, which must have the same depth."""
        return TreeEnsemble({name: np.concatenate([array, other.arrays[name]]) for name, array in self.arrays.items()})

    def _find_leaves(self, inputs: Array) -> Array:
        split_results = (inputs[self._inputs] > self._thresholds).view(np.uint8)
        leaves = split_results.take(self._split_indices[0], axis=0)
        for split_indices in self._split_indices[1:]:
            leaves += leaves
            leaves += split_results.take(split_indices, axis=0)
        leaf_indices: Array = leaves + self._offsets
        return leaf_indices

    @cached_property
    def _leaf_shap_values(self) -> Array:
        """The Shapley value of each level of each tree, for each leaf."""
        depth, inputs = self._depth, self.arrays["inputs"]
        subsets = np.arange(1 << depth)
        # expected[tree, set, leaf]: the output when only that set of levels is known. The last level is the root.
        expected = (self.arrays["leaves"] * LEAF_STEP)[:, None, :]
        weights = self.arrays["weights"].astype(float)[:, None, :] + 1e-9
        for level in range(depth):
            siblings = subsets ^ (1 << level)
            merged_weights = weights + weights[..., siblings]
            marginalised = (expected * weights + (expected * weights)[..., siblings]) / merged_weights
            expected, weights = np.concatenate([marginalised, expected], axis=1), merged_weights
        # Levels that split on the same feature form one player, whose value is assigned to the first such level.
        first_level = (inputs[:, :, None] == inputs[:, None, :]).argmax(axis=2)
        known = ((subsets[None, :, None] >> first_level[:, None, :] & 1) << np.arange(depth)).sum(axis=2)
        expected = np.take_along_axis(expected, known[:, :, None], axis=1)
        shares = np.zeros((len(inputs), depth, len(subsets)))
        for level in range(depth):
            for subset in subsets[subsets >> level & 1 == 0].tolist():
                size = subset.bit_count()
                shapley_weight = factorial(size) * factorial(depth - size - 1) / factorial(depth)
                shares[:, level] += shapley_weight * (expected[:, subset | 1 << level] - expected[:, subset])
        return shares
