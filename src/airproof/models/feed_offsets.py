"""The offset that a feed's own words give to a model's log odds, with no labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airproof.models.lookup import Array, Columns
from airproof.models.recipe import FeedSpec
from airproof.models.token_batches import SCORE_UNIT
from airproof.schemas.windows import Window

_PRIOR_WORD_COUNT = 100
"""A feed is assumed to have begun with this many words of a good feed's fluency."""


class FeedOffsets(NamedTuple):
    """One value for each hit."""

    offsets: Array
    good_offsets: Array
    """What the hit would get on a feed of good fluency."""
    trust: Array
    """From 0 to 1: how far the probabilities on the hit's feed may be relied on before reviews have checked them."""


def compute_feed_offsets(spec: FeedSpec | None, windows: Sequence[Window], columns: Columns) -> FeedOffsets:
    """Return the offsets of `windows`, whose features are `columns`. A window that is not English gets 0."""
    if spec is None:
        return FeedOffsets(np.zeros(len(windows)), np.zeros(len(windows)), np.ones(len(windows)))
    is_uncased, fluency = np.isnan(columns["case.capital_first"]), _estimate_fluency(spec, windows, columns)
    good_offsets = np.where(is_uncased, spec.uncased_offset, spec.good_offset)
    trust = np.where(is_uncased, np.interp(fluency, (spec.uncased_min_fluency, spec.good_fluency), (0, 1)), 1)
    quality = np.interp(fluency, (spec.poor_fluency, spec.good_fluency), (0, 1))
    offsets = spec.poor_offset + quality * (good_offsets - spec.poor_offset)
    return FeedOffsets(np.nan_to_num(offsets).round(2), good_offsets, np.nan_to_num(trust, nan=1))


def _estimate_fluency(spec: FeedSpec, windows: Sequence[Window], columns: Columns) -> Array:
    """Return each feed's mean word-pair score, over its recent minutes and the hit's own window."""
    counts = [(window.fluency.word_count, window.fluency.score_sum, len(window.words)) for window in windows]
    word_counts, score_sums, window_sizes = np.array(counts, float).T
    window_sums = window_sizes * columns["english.mean_fit_wide"]
    totals = score_sums / SCORE_UNIT + window_sums + _PRIOR_WORD_COUNT * spec.good_fluency
    fluency: Array = totals / (word_counts + window_sizes + _PRIOR_WORD_COUNT)
    return fluency
