"""The exported trees against CatBoost itself."""

import numpy as np
import pytest
from catboost import Pool

from airproof.models.recipe import StackSpec
from airproof.training.boosting import BoostingData, export_trees, fit_catboost, fit_trees

SPEC = StackSpec(("confidence",), trees=30, depth=4, learning_rate=0.2)


@pytest.fixture(scope="module")
def data():
    generator = np.random.default_rng(0)
    inputs = generator.normal(size=(5, 700)).astype(np.float32)
    truths = inputs[0] * inputs[1] + inputs[2] + generator.normal(size=700) > 0
    inputs[2, truths & (generator.random(700) < 0.3)] = np.nan
    return BoostingData(inputs, truths, np.ones(700))


@pytest.mark.parametrize("depth", [4, 6])
def test_scores_and_shap_values_match_catboost(data, depth):
    booster = fit_catboost(SPEC, data, None, 1)
    trees, inputs = export_trees(booster, depth), data[0]
    assert trees(inputs) == pytest.approx(booster.predict(inputs.T, prediction_type="RawFormulaVal"), abs=1e-4)
    expected = booster.get_feature_importance(Pool(inputs.T), type="ShapValues", thread_count=1)
    assert pytest.approx(expected[:, :-1], abs=1e-4) == trees.compute_shap_values(inputs).T


def test_continued_boosting_reduces_loss(data):
    inputs, truths, weights = data
    first = fit_trees(SPEC, data)
    both = fit_trees(SPEC, data, base_trees=first)
    loss = [np.logaddexp(0, np.where(truths, -1, 1) * trees(inputs)).mean() for trees in (first, both)]
    assert loss[1] < loss[0]
    assert (
        fit_trees(SPEC, BoostingData(inputs, truths | True, weights), base_trees=first)(inputs) == first(inputs)
    ).all()
