"""Inference for a passage recipe's representation and classifier. A scorer returns one score per passage label."""

from collections.abc import Callable
from itertools import combinations
from typing import TypeAlias

import numpy as np

from airproof.models.passages.correction import SpellingCorrector
from airproof.models.passages.ngrams import NgramScorer, Passages
from airproof.models.passages.recipe import PassageRecipe
from airproof.models.text.arrays import Arrays, Floats, SparseMatrix, multiply_matrices, require_extra
from airproof.models.text.classifiers import DenseLayers
from airproof.models.text.representations import build_encoder
from airproof.text.preprocessing import Preprocessor

FeatureMatrix: TypeAlias = Floats | SparseMatrix
PassageScorer: TypeAlias = Callable[[Passages], Floats]


def build_passage_scorer(recipe: PassageRecipe, arrays: Arrays) -> PassageScorer:
    correct = build_corrector(arrays)
    if recipe.representation == "ngrams":
        score_ngrams = NgramScorer(arrays)
        return lambda passages: _expand_binary_scores(score_ngrams(correct(passages)))
    encode, classify = build_passage_encoder(recipe, arrays), _build_classifier(recipe, arrays)
    return lambda passages: _expand_binary_scores(classify(encode(correct(passages))))


def build_corrector(arrays: Arrays) -> Callable[[Passages], Passages]:
    if "dictionary" not in arrays:
        return lambda passages: passages
    correct = SpellingCorrector(arrays["dictionary"].tobytes().decode().split())
    return lambda passages: list(map(correct, passages))


def build_passage_encoder(recipe: PassageRecipe, arrays: Arrays) -> Callable[[Passages], FeatureMatrix]:
    encode_passages: Callable[[Passages], FeatureMatrix]
    if recipe.representation == "bert":
        with require_extra("bert", "a BERT model"):
            from airproof.models.passages.bert import load_bert
        encode_passages = load_bert(recipe.pretrained)
    else:
        preprocessor, represent = Preprocessor(arrays), build_encoder(recipe.text_spec, arrays)

        def encode_passages(passages: Passages) -> FeatureMatrix:
            return represent(preprocessor.encode_passages(passages))

    if "centre" not in arrays:
        return encode_passages
    return lambda passages: (encode_passages(passages) - arrays["centre"]) / arrays["spread"]


def _build_classifier(recipe: PassageRecipe, arrays: Arrays) -> Callable[[FeatureMatrix], Floats]:
    if recipe.classifier == "svm":
        return KernelSvm(arrays)
    return GaussianBayes(arrays) if recipe.classifier == "bayes" else DenseLayers(arrays).compute_outputs


class GaussianBayes:
    """The log likelihood of each label, as a quadratic in the inputs."""

    def __init__(self, arrays: Arrays) -> None:
        means, variances = arrays["means"], arrays["variances"]
        self._squared, self._linear = -0.5 / variances.T, (means / variances).T
        self._constant = np.log(arrays["priors"]) - 0.5 * (np.log(2 * np.pi * variances) + means**2 / variances).sum(1)

    def __call__(self, inputs: FeatureMatrix) -> Floats:
        scores: Floats = (
            multiply_matrices(_square_values(inputs), self._squared)
            + multiply_matrices(inputs, self._linear)
            + self._constant
        )
        return scores


class KernelSvm:
    """An SVM with a radial kernel for each pair of labels. A label's score is its votes, with ties broken by margin."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self._width = arrays, int(arrays["width"])
        self._support: FeatureMatrix = (
            arrays["support"]
            if "support" in arrays
            else SparseMatrix(
                arrays["support_rows"], arrays["support_columns"], arrays["support_values"], len(arrays["duals"])
            )
        )
        self._support_norms = self._compute_squared_norms(self._support)
        one_hot = np.eye(int(arrays["labels"]))
        self._first, self._second = np.array(list(combinations(one_hot, 2))).transpose(1, 0, 2)

    def __call__(self, inputs: FeatureMatrix) -> Floats:
        arrays, support = self._arrays, self._support
        if isinstance(inputs, SparseMatrix) and isinstance(support, SparseMatrix):
            products = (inputs.to_scipy(self._width) @ support.to_scipy(self._width).T).toarray()
        else:
            products = multiply_matrices(inputs, arrays["support"].T)
        kernel = np.exp(-arrays["gamma"] * (self._compute_squared_norms(inputs) + self._support_norms.T - 2 * products))
        margins = multiply_matrices(kernel, arrays["duals"]) + arrays["intercepts"]
        if margins.shape[1] == 1:
            return np.negative(margins)
        votes = (margins >= 0) @ self._first + (margins < 0) @ self._second
        sums = multiply_matrices(margins, self._first - self._second)
        scores: Floats = votes + sums / (3 * (np.abs(sums) + 1))
        return scores

    def _compute_squared_norms(self, inputs: FeatureMatrix) -> Floats:
        return multiply_matrices(_square_values(inputs), np.ones((self._width, 1)))


def _square_values(inputs: FeatureMatrix) -> FeatureMatrix:
    if isinstance(inputs, SparseMatrix):
        return inputs._replace(values=inputs.values.astype(np.float64) ** 2)
    return inputs.astype(np.float64) ** 2


def _expand_binary_scores(scores: Floats) -> Floats:
    """Return one column per passage label. A binary classifier scores only the second, so the first is zero."""
    return np.pad(scores, ((0, 0), (int(scores.shape[1] == 1), 0))).astype(np.float64)
