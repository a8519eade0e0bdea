"""Vectorised lookup of hashed keys."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
Columns: TypeAlias = dict[str, Array]
"""Named features, each with one value per hit or word. NaN is a missing value."""


class LookupTable:
    """Maps sorted uint32 keys to rows of values. An absent key maps to zeros."""

    def __init__(self, keys: Array, values: Array) -> None:
        self.keys, self.values = keys, values
        self._keys = np.append(keys, np.uint32(0xFFFFFFFF))
        self._values = np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])

    def get_values(self, keys: Array) -> Array:
        """Return the row of each element of `keys`."""
        queries, indices = keys.ravel(), np.empty(keys.size, np.intp)
        order = queries.argsort()  # Sorted queries have better cache locality.
        indices[order] = self.keys.searchsorted(queries[order])
        indices[self._keys.take(indices) != queries] = -1
        return self._values.take(indices.reshape(keys.shape), axis=0)

    def to_arrays(self, name: str) -> Arrays:
        """Return the delta-encoded keys, transposed to byte planes, and the values.

        This halves their compressed size.
        """
        gaps = np.diff(self.keys, prepend=np.uint32(0)).astype("<u4")
        return {f"{name}_gaps": gaps.view(np.uint8).reshape(-1, 4).T.copy(), f"{name}_values": self.values}

    @classmethod
    def from_arrays(cls, arrays: Arrays, name: str) -> "LookupTable":
        gaps = np.stack(list(arrays[f"{name}_gaps"]), axis=1).view("<u4").ravel()
        return cls(gaps.cumsum(dtype=np.uint32), arrays[f"{name}_values"])
