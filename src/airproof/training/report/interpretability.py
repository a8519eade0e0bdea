"""Model interpretation: the SHAP values of features, and a t-SNE projection of flagged keywords."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from airproof.training.metrics import BoolArray, Floats

SHAP_HIT_COUNT = 300
"""The number of evenly spaced hits for which SHAP values are computed."""
MAX_FEATURE_COUNT = 14
MAX_PROJECTED_KEYWORDS = 120
_MIN_PROJECTED_KEYWORDS = 3


class FeatureImportance(NamedTuple):
    """One feature's SHAP values in log odds, and the ground truth of the corresponding hits."""

    name: str
    mean: float
    """Of the absolute values."""
    values: Floats
    truths: BoolArray


class FlagProjection(NamedTuple):
    """Each keyword's two flags on a plane, both axes from 0 to 1."""

    keywords: list[str]
    genuine: Floats
    false: Floats


def rank_features(shap_values: Mapping[str, NDArray[Any]], truths: BoolArray) -> list[FeatureImportance]:
    """Return the features with the largest mean absolute SHAP value."""
    importances = [
        FeatureImportance(name, float(np.abs(values).mean()), values, truths) for name, values in shap_values.items()
    ]
    return sorted(
        (importance for importance in importances if importance.mean > 0), key=lambda importance: -importance.mean
    )[:MAX_FEATURE_COUNT]


def project_flag_vectors(
    vectors: Mapping[tuple[str, bool], NDArray[Any]], keywords: Sequence[str]
) -> FlagProjection | None:
    """Return the t-SNE projection of the first `keywords` that have both flags, or None if there are too few."""
    keywords = [keyword for keyword in keywords if (keyword, True) in vectors][:MAX_PROJECTED_KEYWORDS]
    if len(keywords) < _MIN_PROJECTED_KEYWORDS:
        return None
    from sklearn.manifold import TSNE

    table = np.array([vectors[keyword, genuine] for genuine in (True, False) for keyword in keywords], dtype=float)
    tsne = TSNE(perplexity=min(20.0, (len(table) - 1) / 3), metric="cosine", init="random", random_state=0)
    points = tsne.fit_transform(table)
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    return FlagProjection(keywords, points[: len(keywords)], points[len(keywords) :])
