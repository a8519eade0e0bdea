from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from airproof.models.passages import PassageRecipe
from airproof.models.passages.ngrams import BOUNDARY_NGRAM_SHAPES, MAX_NGRAM_LENGTH, NgramScorer
from airproof.training.passages.classifiers import fit_classifier
from airproof.training.passages.ngrams import NgramFeatures, count_ngrams


def count_text_ngrams(words):
    """Count the n-grams as strings: a reference implementation with no hashing."""
    ngrams = Counter(("word", word) for word in set(words))
    for padded in (f" {word} " for word in set(words)):
        ngrams.update(
            padded[index : index + n] for n in range(1, MAX_NGRAM_LENGTH + 1) for index in range(len(padded) - n + 1)
        )
    for left, right in zip(words, words[1:]):  # noqa: B905, RUF007
        ngrams[left, right] += 1
        shapes = [(i, j) for i, j in BOUNDARY_NGRAM_SHAPES if i <= len(left) + 1 and j <= len(right) + 1]
        ngrams.update(f" {left}"[-i:] + f"{right} "[:j] for i, j in shapes)
    del ngrams[" "]
    return ngrams


@given(st.lists(st.lists(st.text("abд", min_size=1, max_size=6), max_size=5), min_size=1, max_size=3))
def test_hashed_ngrams_match_text_ngrams(passages):
    _, counts = count_ngrams(passages)
    expected = list(map(count_text_ngrams, passages))
    products = [[sum(counter[ngram] * other[ngram] for ngram in counter) for other in expected] for counter in expected]
    assert (counts @ counts.T).toarray().tolist() == products


def test_ngrams_ignore_case_accents_and_punctuation():
    _, counts = count_ngrams([["Café,", "-", "OPEN!"], ["cafe", "open"]])
    assert (counts[0] != counts[1]).nnz == 0


def test_quantised_weights_match_scikit_learn_svm(utterances):
    words, targets = [passage.words for passage in utterances[:120]], np.arange(120) % 6
    features = NgramFeatures(words, targets, vocabulary=3000)
    original = fit_classifier(PassageRecipe(), features.matrix, targets, 1.0)
    assert features.matrix.shape == (120, 3000)
    served = NgramScorer(features.export_classifier(original))(words)
    np.testing.assert_allclose(served, original.decision_function(features.matrix), atol=1e-3)
