"""Compare a new model with the current one, on hits that neither was trained on."""

from typing import NamedTuple

import numpy as np

from airproof.models.lookup import Array
from airproof.models.model import MentionModel
from airproof.schemas.verdicts import MentionClassifier
from airproof.training.evaluation import build_outcomes, get_prediction
from airproof.training.examples import TrainingExamples
from airproof.training.fitting import TrainingResult, compute_summary_metrics
from airproof.training.metrics import MetricValues, Outcomes

MIN_HIT_COUNT = 30
MIN_CLASS_COUNT = 10
"""The minimum count of genuine hits, and of false hits, for a significant difference."""
CONFIDENCE_LEVEL = 0.975
_RESAMPLE_COUNT = 1000


class ModelComparison(NamedTuple):
    rows: list[tuple[str, MetricValues]]
    conclusion: str
    is_worse: bool = False


def compare_models(
    fitted: TrainingResult, examples: TrainingExamples, current_model: MentionClassifier
) -> ModelComparison:
    """Compare Brier scores by a bootstrap over groups, using the new model's held-out verdicts."""
    windows = [examples.windows[row] for row in fitted.rows]
    is_unseen = (
        ~current_model.find_training_windows(windows)
        if isinstance(current_model, MentionModel)
        else np.ones(len(windows), np.bool_)
    )
    if is_unseen.sum() < MIN_HIT_COUNT:
        reason = "too few hits were held out" if is_unseen.all() else "it was trained on these same hits"
        conclusion = (
            f"There is no fair comparison with {current_model.name}: {reason}. Evaluate both on other recordings."
        )
        return ModelComparison([(fitted.model.name, dict(fitted.model.metrics))], conclusion)

    windows = [window for window, selected in zip(windows, is_unseen, strict=True) if selected]
    new = fitted.held_out.select_rows(is_unseen)
    old = build_outcomes(
        new.truths.tolist(), [get_prediction(verdict) for verdict in current_model.score_windows(windows)]
    )
    groups = np.unique(examples.groups[fitted.rows][is_unseen], return_inverse=True)[1]
    gains = np.bincount(groups, _compute_squared_errors(old) - _compute_squared_errors(new))
    totals = np.random.default_rng(0).choice(gains, (_RESAMPLE_COUNT, len(gains))).sum(axis=1)
    has_enough_data = len(gains) > 2 and min(new.truths.sum(), (~new.truths).sum()) >= MIN_CLASS_COUNT
    is_worse = bool(has_enough_data and (totals < 0).mean() >= CONFIDENCE_LEVEL)
    if has_enough_data and (totals > 0).mean() >= CONFIDENCE_LEVEL:
        verdict = "beats"
    elif is_worse:
        verdict = "is worse than"
    else:
        verdict = "is not clearly better or worse than"
    errors = " against ".join(f"{_compute_squared_errors(outcomes).mean():.3f}" for outcomes in (new, old))
    return ModelComparison(
        [
            (fitted.model.name, compute_summary_metrics(windows, new)),
            (current_model.name, compute_summary_metrics(windows, old)),
        ],
        f"It {verdict} the model in use, {current_model.name}: Brier score {errors}, on {len(new):,} hits new to both.",
        is_worse,
    )


def _compute_squared_errors(outcomes: Outcomes) -> Array:
    errors: Array = (outcomes.probability - outcomes.truths) ** 2
    return errors
