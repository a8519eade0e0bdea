"""Mask feature groups during training, as they can be missing at inference.

Without masking, a model learns to use the absence of confidences to identify the recogniser.
"""

from collections.abc import Sequence

import numpy as np

from airproof.models.lookup import Array

_STATION_PREFIXES = ("metadata.station", "history.on_station", "heard.on_station")
_KEYWORD_PREFIXES = (
    "metadata.keyword",
    "history.on_station",
    "history.after_word",
    "history.before_word",
    "scorers.flag",
)

MASK_PROBABILITIES = {
    ("confidence.",): 0.5,
    ("case.",): 0.4,
    ("timing.",): 0.25,
    ("english.",): 0.05,
    ("memory.earlier", "memory.recency"): 0.15,
    ("watchlist.", "longer_name."): 0.3,
    _STATION_PREFIXES: 0.5,
    _KEYWORD_PREFIXES: 0.4,
    ("corpus.", "heard.", "history.", "metadata.", "scorers."): 0.2,
}
"""The probability that the features with these name prefixes are masked in an augmented copy."""

RESCALED_SHARE = 0.6
"""The share of copies whose confidences are rescaled, because confidence scales differ between recognisers."""

_COUNT_PREFIXES = ("watchlist.", "longer_name.", "corpus.", "heard.", "history.", "metadata.")


def get_missing_value(name: str) -> float:
    """Return the value of the feature `name` when missing: 0 for counts, and otherwise NaN."""
    return 0.0 if name.startswith(_COUNT_PREFIXES) else np.nan


class FeatureMasker:
    def __init__(self, names: Sequence[str]) -> None:
        self._group_membership = np.array(
            [[name.startswith(group) for group in MASK_PROBABILITIES] for name in names], np.float32
        )
        self._confidence_rows = {name: row for row, name in enumerate(names) if name.startswith("confidence.")}
        self._missing_values = np.array([[get_missing_value(name)] for name in names], np.float32)

    def __call__(self, inputs: Array, generator: np.random.Generator, share: float = 1.0) -> Array:
        """Return a copy of `inputs` (one row per feature) in which `share` of the columns are subject to masking."""
        column_count = inputs.shape[1]
        masked = (
            generator.random((len(MASK_PROBABILITIES), column_count))
            < np.array([*MASK_PROBABILITIES.values()])[:, None]
        )
        masked &= generator.random(column_count) < share
        inputs = self._rescale_confidences(inputs, generator, share * RESCALED_SHARE)
        return np.where(self._group_membership @ masked.astype(np.float32) > 0, self._missing_values, inputs)

    def _rescale_confidences(self, inputs: Array, generator: np.random.Generator, share: float) -> Array:
        """Return a copy of `inputs` that simulates an equally accurate recogniser with lower, noisier confidences."""
        selected = np.flatnonzero(generator.random(inputs.shape[1]) < share)
        scale, floor = generator.uniform(0.7, 2, len(selected)), generator.uniform(0, 0.55, len(selected))
        inputs = inputs.copy()
        for name, row in self._confidence_rows.items():
            noise = floor * generator.normal(0, 0.15 if name.endswith(("near", "wide")) else 0.5, len(selected))
            doubt = inputs[row, selected] * scale + noise
            inputs[row, selected] = doubt.clip(-1, 1) if "unusual" in name else (doubt + floor).clip(0, 1)
        return inputs
