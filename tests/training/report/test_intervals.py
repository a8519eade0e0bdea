import numpy as np
import pytest

from airproof.training.metrics import Outcomes
from airproof.training.report import charts
from airproof.training.report.intervals import (
    average_samples,
    compute_interval,
    draw_bootstrap_counts,
    resample_metrics,
)


def create_outcomes(truths, probability):
    return Outcomes(truths, probability > 0.5, probability, np.zeros(len(truths), bool))


def test_weighted_resample_matches_concatenated_recordings():
    rng = np.random.default_rng(1)
    truths, groups = rng.random(300) < 0.7, rng.integers(0, 6, 300)
    probability, draws = (0.3 * truths + 0.7 * rng.random(300)).round(2), draw_bootstrap_counts(6)[:5]
    samples = resample_metrics(create_outcomes(truths, probability), groups, draws)
    for row, draw_counts in enumerate(draws):
        rows = np.repeat(np.arange(300), draw_counts[groups].astype(int))
        expected = create_outcomes(truths[rows], probability[rows]).compute_agreement()
        assert {name: values[row] for name, values in samples.items()} == pytest.approx(expected)


def test_duplicated_hits_do_not_narrow_interval():
    rng = np.random.default_rng(2)
    truths, groups = rng.random(80) < 0.6, np.arange(80) % 8
    probability = 0.3 * truths + 0.7 * rng.random(80)
    few, many = (
        compute_interval(
            resample_metrics(
                create_outcomes(truths.repeat(n), probability.repeat(n)), groups.repeat(n), draw_bootstrap_counts(8)
            )["kappa"]
        )
        for n in (1, 10)
    )
    assert few.high - few.low > 0.1
    assert many == pytest.approx(few)


def test_interval_is_none_with_too_few_groups_or_defined_draws():
    truths = np.array([True, False])
    assert (
        compute_interval(
            resample_metrics(create_outcomes(truths, truths * 1.0), np.arange(2), draw_bootstrap_counts(2))["auc"]
        )
        is None
    )
    assert compute_interval(np.array([0.5, np.nan, np.nan])) is None
    assert average_samples([np.array([0.5, np.nan]), np.array([1.0, 0.7])]).tolist() == [0.75, 0.7]


@pytest.mark.parametrize("tied", [0, 0.5])
def test_downsampled_roc_curve_preserves_area(tied):
    rng = np.random.default_rng(3)
    truths = rng.random(5000) < 0.8
    scored = create_outcomes(truths, np.where(rng.random(5000) < tied, 0.6, 0.3 * truths + 0.7 * rng.random(5000)))
    false, genuine = np.array(charts.build_roc_plot([("", scored)]).series[0].points).T
    assert len(false) < 200
    assert np.diff(false) @ (genuine[1:] + genuine[:-1]) / 2 == pytest.approx(
        scored.compute_agreement()["auc"], abs=0.002
    )


def test_confusion_matrix_accepts_arbitrary_classes():
    cases = [("news", "news"), ("news", "advert"), ("talk", "advert"), ("news", "news")]
    assert charts.build_confusion_matrix(cases) == (["advert", "news", "talk"], [[0, 0, 0], [1, 2, 0], [1, 0, 0]])
