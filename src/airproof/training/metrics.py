"""Classification metrics. The positive class is the genuine mention.

An undefined metric, such as the AUC of hits that are all genuine, is None.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

BoolArray: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
MetricValues: TypeAlias = dict[str, float | None]

CALIBRATION_BINS = 10


class ConfusionCounts(NamedTuple):
    """Hit counts by ground truth and verdict."""

    false_rejected: float
    false_accepted: float
    genuine_rejected: float
    genuine_accepted: float


@dataclass(frozen=True)
class Outcomes:
    """Verdicts and their ground truth, as columns."""

    truths: BoolArray
    genuine: BoolArray
    probability: Floats
    needs_review: BoolArray

    def __len__(self) -> int:
        return len(self.truths)

    def select_rows(self, mask: BoolArray) -> Outcomes:
        return Outcomes(self.truths[mask], self.genuine[mask], self.probability[mask], self.needs_review[mask])

    def compute_confusion(self, weights: Floats | None = None) -> ConfusionCounts:
        return ConfusionCounts(*np.bincount(2 * self.truths + self.genuine, weights, minlength=4).tolist())

    def compute_agreement(self, weights: Floats | None = None) -> MetricValues:
        """Return kappa, AUC, precision, recall and F1, with `weights` as sample weights."""
        tn, fp, fn, tp = self.compute_confusion(weights)
        both_classes = tn + fp > 0 and fn + tp > 0
        chance_disagreement = (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)
        return {
            "kappa": divide_or_none(2 * (tp * tn - fn * fp), chance_disagreement) if both_classes else None,
            "auc": _compute_auc_from_ranks(self.truths, self._ranks, weights),
            "precision": divide_or_none(tp, tp + fp),
            "recall": divide_or_none(tp, tp + fn),
            "f1": divide_or_none(2 * tp, 2 * tp + fp + fn),
        }

    def compute_metrics(self) -> MetricValues:
        """Return the `compute_agreement` metrics, with the calibration and review queue metrics."""
        tn, fp, fn, _ = self.compute_confusion()
        decided = ~self.needs_review
        counts, predicted, observed = self.compute_calibration_curve()
        return {
            "hits": len(self),
            "false_share": divide_or_none(tn + fp, len(self)),
            "error": divide_or_none(fp + fn, len(self)),
            "mean_probability": divide_or_none(self.probability.sum(), len(self)),
            **self.compute_agreement(),
            "best_kappa": self.compute_best_kappa(),
            "false_caught": divide_or_none(tn, tn + fp),
            "calibration_error": divide_or_none((counts * np.abs(predicted - observed)).sum(), len(self)),
            "decided": divide_or_none(decided.sum(), len(self)),
            "decided_error": divide_or_none((decided & (self.truths != self.genuine)).sum(), decided.sum()),
        }

    def compute_best_kappa(self) -> float | None:
        """Return kappa at the probability threshold that is best in hindsight."""
        genuine_share = self.truths.mean() if len(self) else 0.0
        if not 0 < genuine_share < 1:
            return None
        false_rates, genuine_rates = self.compute_roc_curve()
        accepted = genuine_share * genuine_rates + (1 - genuine_share) * false_rates
        chance_disagreement = accepted * (1 - genuine_share) + (1 - accepted) * genuine_share
        gains = 2 * genuine_share * (1 - genuine_share) * (genuine_rates - false_rates)
        return float((gains / chance_disagreement).max())

    def compute_calibration_curve(self) -> tuple[NDArray[np.intp], Floats, Floats]:
        """Return the hit count, mean probability and genuine share of each non-empty probability bin."""
        bins = (self.probability * CALIBRATION_BINS).astype(int).clip(0, CALIBRATION_BINS - 1)
        counts, predicted, genuine = (np.bincount(bins, weights) for weights in (None, self.probability, self.truths))
        used = counts > 0
        return counts[used], predicted[used] / counts[used], genuine[used] / counts[used]

    def compute_roc_curve(self) -> tuple[Floats, Floats]:
        """Return the false positive and true positive rates, in order of decreasing threshold."""
        false, genuine = (
            np.cumsum([0, *np.bincount(self._ranks, class_mask)[::-1]]) for class_mask in (~self.truths, self.truths)
        )
        return false / max(false[-1], 1), genuine / max(genuine[-1], 1)

    @cached_property
    def _ranks(self) -> NDArray[np.intp]:
        return np.unique(self.probability, return_inverse=True)[1]


def divide_or_none(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None


def compute_auc(truths: BoolArray, scores: Floats) -> float | None:
    """Return the chance that a genuine hit outscores a false one, a tie counting half. NaN scores are left out."""
    defined = ~np.isnan(scores)
    return _compute_auc_from_ranks(truths[defined], np.unique(scores[defined], return_inverse=True)[1], None)


def compute_mean(values: Sequence[float | None]) -> float | None:
    """Return the mean of the `values` that are not None."""
    defined = [value for value in values if value is not None]
    return divide_or_none(sum(defined), len(defined))


def _compute_auc_from_ranks(truths: BoolArray, ranks: NDArray[np.intp], weights: Floats | None) -> float | None:
    false, genuine = (
        np.bincount(ranks, class_mask if weights is None else class_mask * weights) for class_mask in (~truths, truths)
    )
    return divide_or_none((genuine * (np.cumsum(false) - false / 2)).sum(), genuine.sum() * false.sum())
