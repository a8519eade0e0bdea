"""The exported arrays score as the gensim, scikit-learn and torch models that they came from."""

import numpy as np
import pytest
import torch
from gensim.models.phrases import Phrases
from scipy.sparse import random as random_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from airproof.models.text import TextSpec
from airproof.models.text.arrays import SparseMatrix
from airproof.models.text.classifiers import DenseLayers
from airproof.text.documents import hash_flags, hash_token
from airproof.training.text import fit_scorer
from airproof.training.text.networks import train_network
from airproof.training.text.preprocessing import fit_preprocessor
from airproof.training.text.representations import train_embedding

SMALL_SETTINGS = {"window": 9, "dimensions": 16, "sample": 0, "buckets": 500, "phrases": False, "lemmas": False}


def build_documents(scorer, windows):
    return scorer.preprocessor.encode_windows(windows, scorer.spec.context_word_count).truncate_context(
        scorer.spec.window
    )


def test_tfidf_logistic_regression_matches_scikit_learn(training_hits, held_out_hits):
    scorer = fit_scorer(TextSpec(window=9), *training_hits)
    original = make_pipeline(
        TfidfVectorizer(analyzer=list), LogisticRegression(solver="liblinear", class_weight="balanced")
    ).fit(build_documents(scorer, training_hits.windows).to_lists(), training_hits.truths)
    expected = original.predict_proba(build_documents(scorer, held_out_hits.windows).to_lists())[:, 1]
    np.testing.assert_allclose(scorer.score_windows(held_out_hits.windows), expected, atol=1e-3)


@pytest.mark.parametrize("side", ["input", "output"])
@pytest.mark.parametrize("representation", ["word2vec", "fasttext"])
def test_flag_cosine_matches_gensim(training_hits, held_out_hits, parse_window, representation, side):
    spec = TextSpec(**SMALL_SETTINGS, representation=representation, classifier="cosine", flag_side=side)
    scorer = fit_scorer(spec, *training_hits)
    windows = [*held_out_hits.windows, parse_window("film [disney] cartoonish")]
    training_documents, held_out_documents = (
        build_documents(scorer, training_hits.windows),
        build_documents(scorer, windows),
    )
    names = training_documents.spellings() | held_out_documents.spellings()
    for keyword in ("disney", "warner_bros"):
        for flag, suffix in ((True, ".t"), (False, ".f")):
            names[hash_flags(np.array([hash_token(keyword)], np.uint32), flag).item()] = keyword + suffix
    original = train_embedding(spec, training_documents.flag_keywords(training_hits.truths), names)

    def compute_similarity(flag, words):
        vector = original.wv[flag] if side == "input" else original.syn1neg[original.wv.key_to_index[flag]]
        return original.wv.cosine_similarities(vector, original.wv[words]).mean()

    expected = []
    for window, context in zip(
        windows, held_out_documents.filter_tokens(held_out_documents.distances != 0).to_lists(), strict=True
    ):
        keyword, words = (
            window.keyword.replace(" ", "_"),
            [names[token_key] for token_key in context if names[token_key] in original.wv],
        )
        expected.append(
            0.5 + (compute_similarity(f"{keyword}.t", words) - compute_similarity(f"{keyword}.f", words)) / 4
        )
    np.testing.assert_allclose(scorer.score_windows(windows), expected, atol=1e-3)


@pytest.mark.parametrize("sparse", [True, False])
def test_network_matches_torch(sparse):
    matrix = random_matrix(600, 40, 0.1, "csr", np.float32, random_state=0)
    truths, entries = np.arange(600) % 2 == 0, matrix.tocoo()
    inputs = matrix if sparse else matrix.toarray()
    network = train_network(TextSpec(width=100), inputs, truths, np.arange(600) < 100, threads=1)
    with torch.inference_mode():
        expected = network(inputs).numpy()
    served = DenseLayers(network.to_arrays())(
        SparseMatrix(entries.row, entries.col, entries.data, 600) if sparse else inputs
    )
    np.testing.assert_allclose(served, expected, atol=1e-3)


def test_phrases_match_gensim():
    generator = np.random.default_rng(0)
    parts = [
        "new york",
        "york times",
        "new york times square",
        "bye bye",
        "bye bye bye",
        *(f"w{n}" for n in range(400)),
    ]
    passages = [" ".join(generator.choice(parts, 30)).split() for _ in range(300)]
    passages += [part.split() for part in parts[:5]]
    preprocessor, spellings = fit_preprocessor(TextSpec(stop_words=False, lemmas=False), passages, [None] * 305)
    original = Phrases(passages, min_count=5, threshold=10)
    joined = [
        [spellings[token_key] for token_key in keys] for keys in preprocessor.encode_passages(passages).to_lists()
    ]
    assert joined == [original[passage] for passage in passages]
    assert joined[-3:] == [["new_york", "times_square"], ["bye_bye"], ["bye_bye", "bye"]]
