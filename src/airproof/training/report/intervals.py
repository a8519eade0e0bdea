"""Bootstrap confidence intervals, from resampling recordings.

Hits of one recording share speakers, subject and sound, so it is recordings that are drawn, with replacement, and
never single hits. Every model uses the same draws, which gives the difference between two models its own interval.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from airproof.training.metrics import Floats, Outcomes

RESAMPLE_COUNT = 1000
MIN_GROUP_COUNT = 3
"""Fewer recordings than this have too few distinct draws to give an interval."""

BootstrapSamples: TypeAlias = dict[str, Floats]
"""Each metric's value in every draw; NaN where the draw cannot give it."""


class ConfidenceInterval(NamedTuple):
    low: float
    high: float


def draw_bootstrap_counts(group_count: int) -> Floats:
    """Return how many times each group is drawn: one row per resample."""
    if group_count < MIN_GROUP_COUNT:
        return np.zeros((0, group_count))
    return (
        np.random.default_rng(0)
        .multinomial(group_count, np.full(group_count, 1 / group_count), RESAMPLE_COUNT)
        .astype(float)
    )


def resample_metrics(outcomes: Outcomes, groups: NDArray[np.intp], draws: Floats) -> BootstrapSamples:
    """Return the metrics of `Outcomes.compute_agreement` in each draw. `groups` gives each hit's column of `draws`."""
    rows = [outcomes.compute_agreement(draw_counts[groups]) for draw_counts in draws]
    return {name: np.array([row[name] for row in rows], dtype=float) for name in outcomes.compute_agreement()}


def average_samples(samples: list[Floats]) -> Floats:
    """Return the mean of `samples` in each draw, ignoring NaN."""
    defined_counts = np.sum(~np.isnan(samples), axis=0)
    return np.asarray(np.nansum(samples, axis=0) / np.where(defined_counts, defined_counts, np.nan))


def compute_interval(samples: Floats | None) -> ConfidenceInterval | None:
    """Return the middle 95% of a metric's values, if most draws give one."""
    if samples is None or 2 * np.isfinite(samples).sum() <= len(samples):
        return None
    return ConfidenceInterval(*np.nanquantile(samples, [0.025, 0.975]).tolist())
