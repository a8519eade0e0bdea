import numpy as np
import pytest

from airproof.training.metrics import Outcomes, compute_auc


def generate_outcomes(seed, count=400):
    rng = np.random.default_rng(seed)
    truths = rng.random(count) < 0.75
    probability = (0.25 * truths + 0.75 * rng.random(count)).round(2)
    return Outcomes(truths, probability > 0.4, probability, abs(probability - 0.4) < 0.2)


@pytest.mark.parametrize("seed", range(4))
def test_weighted_metrics_match_scikit_learn(seed):
    metrics = pytest.importorskip("sklearn.metrics")
    outcomes = generate_outcomes(seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(outcomes)).astype(float) if seed else None
    function_names = {"kappa": "cohen_kappa", "precision": "precision", "recall": "recall", "f1": "f1"}
    expected = {
        name: getattr(metrics, f"{function_name}_score")(outcomes.truths, outcomes.genuine, sample_weight=weights)
        for name, function_name in function_names.items()
    }
    expected["auc"] = metrics.roc_auc_score(outcomes.truths, outcomes.probability, sample_weight=weights)
    assert outcomes.compute_agreement(weights) == pytest.approx(expected)


def test_roc_curve_area_equals_auc():
    outcomes = generate_outcomes(9)
    false, genuine = outcomes.compute_roc_curve()
    assert np.diff(false) @ (genuine[1:] + genuine[:-1]) / 2 == pytest.approx(outcomes.compute_agreement()["auc"])


def test_calibration_and_review_metrics_match_worked_example():
    truths, review = np.array([1, 1, 1, 0, 0], bool), np.array([0, 0, 0, 0, 1], bool)
    probability = np.array([1.0, 0.9, 0.9, 1.0, 0.25])
    metrics = Outcomes(truths, probability > 0.5, probability, review).compute_metrics()
    assert metrics["calibration_error"] == pytest.approx((4 * (0.95 - 0.75) + 0.25) / 5)
    assert (metrics["decided"], metrics["decided_error"], metrics["false_caught"]) == (0.8, 0.25, 0.5)


def test_undefined_metrics_are_none():
    outcomes = generate_outcomes(1)
    genuine = outcomes.select_rows(outcomes.truths).compute_metrics()
    assert (genuine["kappa"], genuine["auc"], genuine["precision"]) == (None, None, 1.0)
    assert set(outcomes.select_rows(np.zeros(len(outcomes), bool)).compute_metrics().values()) == {0, None}


def test_auc_ignores_abstentions():
    assert compute_auc(np.array([1, 0, 1, 0], bool), np.array([0.9, 0.2, np.nan, np.nan])) == 1.0
