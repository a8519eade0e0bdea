"""Invariants of the verdicts of a trained model and of the starter model."""

import math
import random
import subprocess
import sys
from array import array

import numpy as np
import pytest
from msgspec.structs import replace

from airproof.models.storage import STARTER_DIRECTORY, load_model, save_model
from airproof.schemas.messages import Word
from airproof.schemas.recordings import Recording
from airproof.stream.monitor import extract_windows
from airproof.text.matcher import Matcher
from airproof.training.fitting import fit_model
from tests.broadcasts import STARTED_AT, WATCHLIST, build_recording
from tests.mishearings import FULL_RECIPE, generate_examples


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return fit_model(FULL_RECIPE, generate_examples(tmp_path_factory.mktemp("train"))).model


@pytest.fixture(scope="module")
def held_out(tmp_path_factory):
    return generate_examples(tmp_path_factory.mktemp("fresh"), seed=1, days=2)


@pytest.fixture(scope="module")
def starter():
    return load_model(None)


@pytest.fixture(params=["trained", "starter"])
def model(request):
    return request.getfixturevalue(request.param)


def create_window(text, keyword, language=None, confidences=None):
    confidences = confidences or {}
    words, start = [], 0.0
    for word in text.split():
        words.append(Word(word, start, 0.05 + 0.07 * len(word), confidences.get(word, confidences.get("*"))))
        start += words[-1].duration
    return next(extract_windows([Recording("5FM", STARTED_AT, words, language)], Matcher([keyword])))


def test_trained_model_classifies_held_out_recordings(trained, held_out):
    assert [verdict.genuine for verdict in trained.score_windows(held_out.windows)] == held_out.truths.tolist()
    assert trained.is_known_keyword("disney")
    assert not trained.is_known_keyword("pixar")


def test_model_classifies_without_confidences(trained, held_out):
    without_confidences = [
        replace(window, confidences=array("f", [math.nan] * len(window.words))) for window in held_out.windows
    ]
    assert (
        np.mean([verdict.genuine for verdict in trained.score_windows(without_confidences)] == held_out.truths) > 0.95
    )


def test_saved_model_gives_same_verdicts(trained, held_out, tmp_path):
    save_model(trained, tmp_path)
    before, after = (model.score_windows(held_out.windows) for model in (trained, load_model(tmp_path)))
    assert [(verdict.probability, verdict.scores, verdict.features, verdict.model) for verdict in before] == [
        (verdict.probability, verdict.scores, verdict.features, verdict.model) for verdict in after
    ]


def test_verdict_is_batch_independent(model, held_out):
    def score_windows(windows):
        return [
            (verdict.probability, verdict.needs_review, verdict.scores, verdict.features)
            for verdict in model.score_windows(windows)
        ]

    synthetic_windows = list(extract_windows([build_recording("5FM", 900)], Matcher(WATCHLIST)))
    windows = [
        *synthetic_windows,
        *held_out.windows[:20],
        create_window("Visit Disney, today.", "disney"),
        create_window("disney", "disney", "af"),
    ]
    random.Random(0).shuffle(windows)
    single_results = [score_windows([window])[0] for window in windows]
    assert score_windows(windows) == single_results
    assert score_windows(windows * 15) == single_results * 15
    assert score_windows([]) == []


@pytest.mark.parametrize(
    ("text", "keyword", "language"),
    [
        ("disney", "disney", None),
        ("ek dink dis nie waar nie disney sal kom", "disney", "af"),
        ("اشترِ من كارفور اليوم", "كارفور", None),
        ("今日は トヨタ の 新車", "トヨタ", "ja"),
        ("… -- Disney's <unk> 99% 🙂", "disney", None),
    ],
)
def test_any_text_gets_probability_reasons_and_word_errors(model, text, keyword, language):
    window = create_window(text, keyword, language)
    (verdict,) = model.score_windows([window])
    assert 0 < verdict.probability < 1
    assert {"flag", "tfidf", "words"} <= verdict.scores.keys()
    assert verdict.window.context == text
    assert model.explain_window(window)
    assert [0 <= probability <= 1 for probability in model.estimate_word_errors(window)] == [True] * len(window.words)


def test_english_features_are_missing_for_other_languages(starter):
    for window in (
        create_window("ek dink disney sal kom", "disney", "af"),
        create_window("купите Яндекс сегодня", "яндекс"),
    ):
        english = [
            value for name, value in starter.extract_stack_inputs([window]).items() if name.startswith("english.")
        ]
        assert english
        assert np.isnan(english).all()
        assert starter.score_windows([window])[0].genuine


def test_constant_confidence_is_treated_as_missing(starter):
    text = "and the new film from disney opens on friday"
    given, missing = starter.score_windows(
        [create_window(text, "disney", confidences={"*": 1.0}), create_window(text, "disney")]
    )
    assert given.probability == missing.probability


def test_starter_scores_sound_alike_of_common_words_lower(starter):
    misrecognised = create_window("we had a good year andi think that we will do better", "andi")
    spoken = create_window("we had a good year in canada and we think that we will do better", "canada")
    low, high = (verdict.probability for verdict in starter.score_windows([misrecognised, spoken]))
    assert low < 0.6 < 0.95 < high
    assert [verdict.needs_review for verdict in starter.score_windows([misrecognised, spoken])] == [True, False]
    assert any(reason.startswith("Against: “and") for reason in starter.explain_window(misrecognised))


def test_explanation_identifies_low_confidence_word(starter):
    window = create_window(
        "and the new film from disney opens on friday", "disney", confidences={"disney": 0.2, "*": 0.99}
    )
    assert "Against: the recogniser's confidence in “disney” was 0.20." in starter.explain_window(window)
    assert np.argmax(starter.estimate_word_errors(window)) == window.first


def test_shap_values_sum_to_log_odds(trained, held_out):
    probabilities = np.array([verdict.probability for verdict in trained.score_windows(held_out.windows)])
    residuals = np.log(probabilities / (1 - probabilities)) - sum(
        trained.compute_shap_values(held_out.windows).values()
    )
    assert np.ptp(residuals) < 0.01


def test_lower_accepted_error_only_adds_reviews():
    windows = list(extract_windows([build_recording("5FM", 900)], Matcher(WATCHLIST)))
    queues = [
        {i for i, verdict in enumerate(load_model(None, error).score_windows(windows)) if verdict.needs_review}
        for error in (0, 0.1, 1)
    ]
    assert set(range(len(windows))) == queues[0] > queues[1] > queues[2] == set()


def test_starter_is_small_and_imports_no_training_library():
    assert sum(path.stat().st_size for path in STARTER_DIRECTORY.iterdir()) <= 5_000_000
    program = "import sys; from airproof.models.storage import load_model; load_model(None); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "catboost", "gensim", "sklearn", "scipy", "spacy"}.intersection(loaded)
