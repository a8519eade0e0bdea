"""The contract of every combination of representation and classifier."""

import msgspec
import numpy as np
import pytest

from airproof.models.model_directory import pack_arrays, read_arrays
from airproof.models.text import TextScorer, TextSpec, apply_scorers
from airproof.training.metrics import compute_auc
from airproof.training.text import fit_scorer, fit_scorers

SMALL_SETTINGS = {"window": 9, "dimensions": 16, "sample": 0, "epochs": 10, "buckets": 500, "width": 32}
METHODS = {
    "tfidf": {},
    "tfidf-network": {"classifier": "network", "width": 200},
    "word2vec": {"representation": "word2vec"},
    "cbow-network": {"representation": "word2vec", "architecture": "cbow", "classifier": "network", "width": 200},
    "fasttext": {"representation": "fasttext"},
    "dbow": {"representation": "doc2vec"},
    "dm": {"representation": "doc2vec", "architecture": "dm", "context": 1, "epochs": 20},
    "cosine": {"representation": "word2vec", "classifier": "cosine"},
    "cosine-output": {"representation": "word2vec", "classifier": "cosine", "flag_side": "output"},
    "fasttext-cosine": {"representation": "fasttext", "classifier": "cosine", "flag_side": "output"},
    "flag-network": {"representation": "word2vec", "classifier": "flag-network", "width": 200},
    "flag-reading": {
        "representation": "word2vec",
        "classifier": "flag-network",
        "flag_side": "output",
        "flag_target": "reading",
        "batch": 64,
        "passes": 20,
        "width": 200,
    },
    "bilstm": {"representation": "word2vec", "classifier": "bilstm"},
}
FLAG_METHODS = ["cosine", "cosine-output", "fasttext-cosine", "flag-network", "flag-reading"]
EDGE_CASE_TEXTS = [
    "[disney]",
    "the [disney] and",
    "mouse [yeti] film",
    "фильм 映画 [disney] فيلم",
    "cartoonz [disney] \ud800 ?!",
]


@pytest.fixture(scope="module")
def scorers(training_hits):
    return fit_scorers(
        {name: TextSpec(**SMALL_SETTINGS | settings) for name, settings in METHODS.items()}, *training_hits
    )


@pytest.mark.parametrize("name", METHODS)
def test_scorer_separates_distinct_contexts(scorers, held_out_hits, name):
    scores = scorers[name].score_windows(held_out_hits.windows)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert compute_auc(held_out_hits.truths, scores) > 0.95


@pytest.mark.parametrize("name", METHODS)
def test_loaded_scorer_is_batch_independent(scorers, held_out_hits, parse_window, tmp_path, name):
    windows = [*map(parse_window, EDGE_CASE_TEXTS), *held_out_hits.windows[:20]]
    ((file, content),) = pack_arrays({"scorer": scorers[name].arrays})[1].items()
    (tmp_path / file).write_bytes(content)
    loaded = TextScorer(scorers[name].spec, read_arrays(tmp_path / file))
    np.testing.assert_array_equal(
        [loaded.score_windows([window])[0] for window in windows], scorers[name].score_windows(windows)
    )
    assert len(loaded.score_windows([])) == 0


def test_shared_preprocessing_does_not_change_scores(scorers, held_out_hits):
    for name, scores in apply_scorers(scorers, held_out_hits.windows).items():
        np.testing.assert_array_equal(scores, scorers[name].score_windows(held_out_hits.windows))


def test_pruned_lemma_score_is_batch_independent(training_hits, parse_window):
    windows, truths = (
        [*training_hits.windows, parse_window("geese [disney]", 10**6)],
        np.append(training_hits.truths, True),
    )
    scorer = fit_scorer(TextSpec(**SMALL_SETTINGS, representation="fasttext"), windows, truths, np.arange(len(truths)))
    geese, goose = parse_window("geese [disney] film"), parse_window("goose [disney]", language="af")
    assert scorer.score_windows([geese, goose])[0] == scorer.score_windows([geese])[0]


@pytest.mark.parametrize("name", FLAG_METHODS)
def test_flag_method_abstains_without_both_flags(training_hits, parse_window, name):
    only_true = [parse_window("film castle [pixar] mouse studio", 10**6 + 100 * row) for row in range(10)]
    windows, truths = [*training_hits.windows, *only_true], np.append(training_hits.truths, [True] * 10)
    scorer = fit_scorer(TextSpec(**SMALL_SETTINGS | METHODS[name]), windows, truths, np.arange(len(truths)) // 10)
    scores = scorer.score_windows([parse_window(f"film [{keyword}] mouse") for keyword in ("pixar", "yeti", "disney")])
    assert np.isnan(scores).tolist() == [True, True, False]
    assert set(scorer.get_flag_vectors(["pixar", "yeti", "disney"])) == {("disney", True), ("disney", False)}


def test_cosine_abstains_without_known_context(scorers, parse_window):
    assert np.isnan(
        scorers["cosine"].score_windows([parse_window("[disney]"), parse_window("zebra [disney] the")])
    ).all()


@pytest.mark.parametrize("name", ["tfidf", "cosine", "flag-network", "dbow"])
def test_scorer_abstains_after_single_class_training(training_hits, held_out_hits, name):
    scorer = fit_scorer(
        TextSpec(**SMALL_SETTINGS | METHODS[name]), training_hits.windows, np.ones(300, bool), training_hits.groups
    )
    assert np.isnan(scorer.score_windows(held_out_hits.windows)).all()


def test_fitting_is_deterministic(scorers, training_hits):
    for name in ("cosine-output", "tfidf-network", "dbow"):
        refitted = fit_scorer(scorers[name].spec, *training_hits)
        np.testing.assert_equal(refitted.arrays, scorers[name].arrays)


def test_scorer_arrays_are_numeric(scorers):
    assert {array.dtype.kind for scorer in scorers.values() for array in scorer.arrays.values()} <= set("fiu")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": 10}, "must be odd"),
        ({"classifier": "cosine"}, "needs word vectors"),
        ({"representation": "word2vec", "architecture": "dbow"}, "no architecture dbow"),
        ({"windows": 5}, "unknown field"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(settings, TextSpec)
