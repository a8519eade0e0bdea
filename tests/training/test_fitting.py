"""Folds, out-of-fold inputs, the accepted error bound, and the word detectors."""

import random
from array import array
from dataclasses import replace as replace_field

import numpy as np
import pytest
from msgspec.structs import replace

from airproof.errors import AirproofError
from airproof.models.recipe import ModelRecipe, StackSpec
from airproof.models.storage import load_model, save_model
from airproof.schemas.airtime import HOUR, MINUTE
from airproof.schemas.windows import Window
from airproof.training.calibration import fit_decision
from airproof.training.examples import TrainingExamples
from airproof.training.fitting import PipelineTrainer, fit_model
from airproof.training.folds import MAX_GROUP_DURATION
from airproof.training.recipes import list_recipe_names, load_recipe
from tests.mishearings import FULL_RECIPE, generate_examples


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return generate_examples(tmp_path_factory.mktemp("corpus"))


def create_examples(*hits):
    blank = ["a"], array("q", [0]), array("f", [0]), array("f", [0]), 0, 1
    windows = [
        Window(station, air_time, "a", *blank, audio_offset=(air_time - start_time) / 1000)
        for station, start_time, air_time in hits
    ]
    return TrainingExamples.from_windows(windows, [index % 2 == 0 for index in range(len(windows))])


def test_overlapping_recordings_share_a_group():
    times = [(day * 24 * HOUR, minute * MINUTE) for day in range(6) for minute in (1, 20, 50)]
    hits = [("A", day, day + air_time) for day, air_time in times] + [
        ("B", day + 40 * MINUTE, day + HOUR + air_time) for day, air_time in times
    ]
    assert create_examples(*hits).groups.tolist() == [day for day in range(6) for _ in range(3)] * 2


@pytest.mark.parametrize("minutes", [10, 72 * 60])
def test_continuous_recording_splits_identically_on_every_station(minutes):
    times = np.array(sorted(random.Random(0).sample(range(minutes * MINUTE), 400)))
    first, second = create_examples(
        *((station, 0, air_time) for station in "AB" for air_time in times.tolist())
    ).groups.reshape(2, -1)
    assert (first == second).all()
    assert first.max() >= 4
    assert max(np.ptp(times[first == group]) for group in set(first)) <= MAX_GROUP_DURATION


def test_fold_inputs_are_independent_of_fold_truths(examples):
    def build_inputs(examples):
        rows = PipelineTrainer(FULL_RECIPE, examples).build_stack_data(FULL_RECIPE.stack)
        return rows.inputs, rows.folds == 0

    inputs, held_out = build_inputs(examples)
    in_fold = PipelineTrainer(FULL_RECIPE, examples).folds == 0
    changed, _ = build_inputs(replace_field(examples, truths=examples.truths ^ in_fold))
    assert np.array_equal(inputs[:, held_out], changed[:, held_out], equal_nan=True)
    assert not np.array_equal(inputs[:, ~held_out], changed[:, ~held_out], equal_nan=True)


def test_random_truths_do_not_leak_across_stations(examples):
    truths = [random.Random(window.aired_at).random() < 0.6 for window in examples.windows]
    metrics = fit_model(
        replace(FULL_RECIPE, words=None, stack=StackSpec(("scorers", "history", "english"), 60)),
        TrainingExamples.from_windows(examples.windows, truths),
    ).model.metrics
    assert metrics["auc"] < 0.62
    assert metrics["decided"] == 0


@pytest.mark.parametrize("accepted_error", [0.01, 0.03, 0.1])
def test_calibration_meets_accepted_error_on_held_out_hits(accepted_error):
    generator = np.random.default_rng(0)
    log_odds = generator.normal(2, 2.5, (2, 20_000))
    truths = generator.random(log_odds.shape) < 1 / (1 + np.exp(-log_odds))
    indices = np.arange(20_000)
    decision = fit_decision(FULL_RECIPE, 3 * log_odds[0] + 1, truths[0], indices % 40)
    probability = decision.compute_probability(3 * log_odds[1] + 1)
    assert np.abs(probability - 1 / (1 + np.exp(-log_odds[1]))).max() < 0.03
    decided = ~decision.needs_review(probability, accepted_error)
    assert 0.6 * accepted_error < ((probability >= 0.5) != truths[1])[decided].mean() <= accepted_error


@pytest.mark.parametrize("name", ["words-bayes", "words-network", "words-cart", "words-context"])
def test_saved_detector_identifies_misrecognised_words(name, examples, tmp_path):
    save_model(fit_model(load_recipe(name), examples).model, tmp_path)
    model = load_model(tmp_path)
    error_probabilities = np.array(
        [model.estimate_word_errors(window)[window.first] for window in examples.windows[::7]]
    )
    assert np.mean((error_probabilities < 0.5) == examples.truths[::7]) > 0.9


def test_detector_without_stack_requires_references(examples):
    with pytest.raises(AirproofError, match="learns from references"):
        fit_model(load_recipe("words-cart"), TrainingExamples.from_windows(examples.windows, examples.truths))


def test_fine_tuning_on_few_hits_improves_on_starter(examples, tmp_path):
    recipe = replace(FULL_RECIPE, stack=replace(FULL_RECIPE.stack, starter_below=1000))
    fitted = fit_model(recipe, TrainingExamples.from_windows(examples.windows[::2], examples.truths[::2]))
    held_out = generate_examples(tmp_path, seed=1, days=2)
    trained, starter = (
        np.mean(
            (np.array([verdict.probability for verdict in model.score_windows(held_out.windows)]) - held_out.truths)
            ** 2
        )
        for model in (fitted.model, load_model(None))
    )
    assert fitted.built_on_starter
    assert trained < starter / 2


def test_training_succeeds_with_two_hits(examples):
    pair = [examples.windows[int(np.argmax(examples.truths == truth))] for truth in (True, False)]
    model = fit_model(
        ModelRecipe(stack=StackSpec(("confidence", "metadata"), 5)), TrainingExamples.from_windows(pair, [True, False])
    ).model
    assert all(verdict.needs_review for verdict in model.score_windows(pair))


def test_every_shipped_recipe_loads():
    assert all(load_recipe(name).description for name in list_recipe_names())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[stack]\nfeatures = ['confidance']", "'confidance' - at `.*features"),
        ("[stack]\nfeatures = ['scorers']", "has no \\[scorers\\]"),
        ("[scorers.a]\n[scorers.b]", "exactly one"),
        ("[scorers.a]\nwindwo = 5", "unknown field `windwo`"),
        ("outliers = 0.15\n[words]", "unknown field `outliers`"),
        ("[stack", "line 1|end of document"),
    ],
)
def test_invalid_recipe_error_names_the_cause(text, message, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(AirproofError, match=f"mine.toml: .*({message})"):
        load_recipe(tmp_path / "mine.toml")


@pytest.mark.parametrize(("recipe", "expected"), [(FULL_RECIPE, False), (load_recipe("words-cart"), True)])
def test_a_model_calibrated_on_one_fold_decides_only_what_that_fold_proves(recipe, expected):
    log_odds, truths = np.array([6.0, -6.0] * 5), np.array([True, False] * 5)
    decision = fit_decision(recipe, log_odds, truths, np.arange(10))
    assert decision.needs_review(np.array([0.99]), 0.03).tolist() == [expected]
    assert decision.needs_review(np.array([0.6]), 1.0).tolist() == [False]
