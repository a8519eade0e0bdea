"""Fit scikit-learn's classifiers, and export each as the arrays of `models.passages.scorers`."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC, LinearSVC

from airproof.models.lookup import Array, Arrays
from airproof.models.passages.recipe import PassageRecipe
from airproof.models.text.classifiers import format_hidden_layer_name

_MAX_DENSE_CELLS = 10_000_000
_NETWORK_PENALTY = 1e-4
"""scikit-learn's default `alpha`, which corresponds to a C of 1."""


def fit_classifier(recipe: PassageRecipe, inputs: Any, targets: Array, inverse_penalty: float) -> Any:
    if recipe.classifier == "bayes":
        return _fit_bayes(inputs, targets)
    if recipe.classifier == "svm":
        classifier = SVC(C=inverse_penalty, gamma=_compute_gamma(inputs))
    elif recipe.classifier == "network":
        classifier = MLPClassifier(recipe.widths, alpha=_NETWORK_PENALTY / inverse_penalty, tol=1e-3, random_state=0)
    elif recipe.classifier == "logistic":
        classifier = LogisticRegression(C=inverse_penalty, max_iter=500)
    else:
        classifier = LinearSVC(C=inverse_penalty, tol=0.1, random_state=0)  # LIBLINEAR's own tolerance.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The held-out metrics report the fit's quality.
        return classifier.fit(inputs, targets)


def export_classifier(classifier: Any) -> Arrays:
    if isinstance(classifier, GaussianNB):
        return {"means": classifier.theta_, "variances": classifier.var_, "priors": classifier.class_prior_}
    if isinstance(classifier, SVC):
        return _export_svm(classifier)
    if isinstance(classifier, MLPClassifier):
        names = [*map(format_hidden_layer_name, range(len(classifier.coefs_) - 1)), "output"]
        layers = list(zip(names, classifier.coefs_, classifier.intercepts_, strict=True))
    else:
        layers = [("output", classifier.coef_.T, classifier.intercept_)]
    arrays = {f"{name}_weights": weights for name, weights, _ in layers} | {f"{name}_bias": b for name, _, b in layers}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


def _fit_bayes(inputs: Any, targets: Array) -> Any:
    """Fit `GaussianNB` on blocks of columns, because it does not accept a sparse matrix."""
    width = max(1, _MAX_DENSE_CELLS // len(targets))
    blocks = (inputs[:, first : first + width] for first in range(0, inputs.shape[1], width))
    parts = [GaussianNB().fit(_to_dense(block).astype(np.float64), targets) for block in blocks]
    combined, floor = parts[0], max(part.epsilon_ for part in parts) or 1.0
    combined.var_ = np.hstack([part.var_ - part.epsilon_ for part in parts]).clip(min=0) + floor
    combined.theta_, combined.n_features_in_ = np.hstack([part.theta_ for part in parts]), inputs.shape[1]
    return combined


def _compute_gamma(inputs: Any) -> float:
    """Return scikit-learn's default gamma, which a fitted `SVC` does not expose."""
    variance = (inputs.multiply(inputs) if issparse(inputs) else inputs * inputs).mean() - inputs.mean() ** 2
    return float(1 / (inputs.shape[1] * variance)) if variance > 0 else 1.0


def _export_svm(svm: Any) -> Arrays:
    """Return the SVM's arrays. `duals` has one column per pair of classes, positive for the first of the pair."""
    class_count, coefficients = len(svm.classes_), _to_dense(svm.dual_coef_)
    support_classes = np.repeat(np.arange(class_count), svm.n_support_)
    pairs = combinations(range(class_count), 2)
    duals = np.column_stack(
        [coefficients[b - 1] * (support_classes == a) + coefficients[a] * (support_classes == b) for a, b in pairs]
    )
    sign = -1 if class_count == 2 else 1  # For two labels scikit-learn negates the signs.
    arrays = {"duals": sign * duals, "intercepts": sign * svm.intercept_}
    arrays |= {"gamma": np.array(svm.gamma), "labels": np.array(class_count), "width": np.array(svm.n_features_in_)}
    if not issparse(svm.support_vectors_):
        return arrays | {"support": svm.support_vectors_.astype(np.float32)}
    entries = svm.support_vectors_.tocoo()
    return arrays | {"support_rows": entries.row, "support_columns": entries.col, "support_values": entries.data}


def _to_dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix)
