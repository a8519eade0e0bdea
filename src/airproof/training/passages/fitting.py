"""Fit a passage recipe. Its penalty and the calibration of its probabilities come from folds of the training text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from airproof.errors import ModelError
from airproof.models.lookup import Array
from airproof.models.passages import PassageModel, PassageRecipe
from airproof.models.passages.scorers import build_corrector
from airproof.progress import track_progress
from airproof.schemas.passages import LabelledPassage
from airproof.text.tokens import split_tokens
from airproof.training.passages.classifiers import export_classifier, fit_classifier
from airproof.training.passages.ngrams import NgramFeatures
from airproof.training.passages.representations import fit_dictionary, fit_inputs

SHORT_PASSAGE_QUANTILE = 0.05
"""The word count quantile below which a passage's probabilities are softened."""
MAX_PASSAGE_LABEL_COUNT = 200
"""A column with more distinct values than this probably holds names or numbers."""


class PassageTrainingResult(NamedTuple):
    model: PassageModel
    held_out: list[tuple[str, str]]
    """The true label of training passages, and the label from a model that had not seen them."""


def validate_training_passages(passages: Sequence[LabelledPassage]) -> None:
    passage_labels = {passage.label for passage in passages}
    if len(passage_labels) < 2:
        raise ModelError(
            f"all {len(passages):,} passages are {passage_labels.pop()!r}: training needs two labels or more"
        )
    if len(passage_labels) > MAX_PASSAGE_LABEL_COUNT:
        raise ModelError(
            f"the passages have {len(passage_labels):,} different labels, and a model takes {MAX_PASSAGE_LABEL_COUNT}"
        )
    if not _is_trainable(passages):
        raise ModelError("the passages have no words to learn from")


def assign_groups(passages: Sequence[LabelledPassage]) -> Array:
    """Return each passage's group ID. Ungrouped passages with equal text share one, as adverts are repeated."""
    group_ids: dict[object, int] = {}
    names = (passage.group or tuple(map(split_tokens, passage.reference or passage.words)) for passage in passages)
    return np.array([group_ids.setdefault(name, len(group_ids)) for name in names])


def split_folds(passages: Sequence[LabelledPassage], fold_count: int) -> Iterator[tuple[list[LabelledPassage], Array]]:
    """Yield each fold's training passages and held-out indices. Folds keep groups whole and are stratified."""
    groups = assign_groups(passages)
    _, first = np.unique(groups, return_index=True)
    order = np.lexsort((np.random.default_rng(0).random(len(first)), [passages[row].label for row in first]))
    fold_by_passage = (order.argsort() % fold_count)[groups]
    for fold in range(fold_count):
        training_passages = [passages[row] for row in np.flatnonzero(fold_by_passage != fold).tolist()]
        if len(training_passages) < len(passages) and _is_trainable(training_passages):
            yield training_passages, np.flatnonzero(fold_by_passage == fold)


def fit_passage_model(recipe: PassageRecipe, passages: Sequence[LabelledPassage]) -> PassageTrainingResult:
    validate_training_passages(passages)
    passage_labels = sorted({passage.label for passage in passages})
    column = {passage_label: index for index, passage_label in enumerate(passage_labels)}
    targets = np.array([column[passage.label] for passage in passages])
    scores = np.full((len(recipe.inverse_penalties), len(passages), len(passage_labels)), -np.inf)
    for training_passages, rows in track_progress(split_folds(passages, recipe.folds), "Fitting folds", recipe.folds):
        for penalty_scores, model in zip(scores, fit_each_penalty(recipe, training_passages), strict=True):
            columns = np.array([column[passage_label] for passage_label in model.passage_labels])
            penalty_scores[np.ix_(rows, columns)] = model.score_passages([passages[row].words for row in rows])

    has_true_class = np.isfinite(scores[0, np.arange(len(targets)), targets])  # False if the fold lacked the class.
    calibrated = [
        _fit_inverse_temperature(penalty_scores[has_true_class], targets[has_true_class]) for penalty_scores in scores
    ]
    best = int(np.argmin([loss for loss, _ in calibrated]))
    (model,) = fit_each_penalty(replace(recipe, inverse_penalties=(recipe.inverse_penalties[best],)), passages)
    model.inverse_temperature = calibrated[best][1]
    model.typical_word_count = max(
        1, int(np.quantile([len(passage.words) for passage in passages], SHORT_PASSAGE_QUANTILE))
    )
    scored_rows = np.flatnonzero(np.isfinite(scores[best]).any(axis=1)).tolist()
    return PassageTrainingResult(
        model, [(passages[row].label, passage_labels[scores[best, row].argmax()]) for row in scored_rows]
    )


def fit_each_penalty(recipe: PassageRecipe, passages: Sequence[LabelledPassage]) -> Iterator[PassageModel]:
    """Yield one uncalibrated model per inverse penalty. The models share one representation."""
    passage_labels = sorted({passage.label for passage in passages})
    targets = np.array([passage_labels.index(passage.label) for passage in passages])
    arrays = fit_dictionary(passages) if recipe.correction else {}
    words = build_corrector(arrays)([passage.words for passage in passages])
    if recipe.representation == "ngrams":
        features = NgramFeatures(words, targets, recipe.vocabulary)
        inputs, export = features.matrix, features.export_classifier
    else:
        tables, inputs = fit_inputs(recipe, words)
        arrays, export = arrays | tables, export_classifier
    for inverse_penalty in recipe.inverse_penalties:
        yield PassageModel(
            recipe, passage_labels, arrays | export(fit_classifier(recipe, inputs, targets, inverse_penalty))
        )


def _is_trainable(passages: Sequence[LabelledPassage]) -> bool:
    has_words = any(split_tokens(word) for passage in passages for word in passage.words)
    return has_words and len({passage.label for passage in passages}) > 1


def _fit_inverse_temperature(scores: Array, targets: Array) -> tuple[float, float]:
    """Return the minimum log loss and its inverse temperature. Label smoothing limits overconfidence on few rows."""
    if not len(scores):
        return 0.0, 1.0
    known, smoothing = np.isfinite(scores), 1 / (len(scores) + 2)
    soft_targets = smoothing * known / known.sum(axis=1, keepdims=True)
    soft_targets[np.arange(len(targets)), targets] += 1 - smoothing

    def compute_loss(log_inverse_temperature: float) -> float:
        return float(
            -(soft_targets[known] * log_softmax(np.exp(log_inverse_temperature) * scores, axis=1)[known]).sum()
        )

    result = minimize_scalar(compute_loss, bounds=(-30, 8), method="bounded")
    return float(result.fun), float(f"{np.exp(result.x):.4g}")
