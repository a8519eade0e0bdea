"""Evaluate passage models on held-out passages, overall and by word error rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from airproof.errors import ModelError
from airproof.models.lookup import Array
from airproof.models.passages import PassageModel, PassageRecipe
from airproof.progress import track_progress
from airproof.schemas.passages import LabelledPassage
from airproof.text.tokens import split_tokens
from airproof.training.alignment import tokenise_reference
from airproof.training.metrics import divide_or_none

METRIC_NAMES = ("passages", "accuracy", "macro_f1", "reference_accuracy", "word_error_rate")
ERROR_BAND_LIMITS = (0.0, 0.2, 0.4, 0.6, 0.8, np.inf)
"""Passages are banded by word error rate, up to and including each of these."""


class PassageLabelMetrics(NamedTuple):
    passages: int
    precision: float | None
    recall: float | None
    f1: float


@dataclass
class PassageEvaluation:
    """One model's predicted passage label for each passage."""

    name: str
    passages: Sequence[LabelledPassage]
    predictions: Sequence[str]
    reference_predictions: Sequence[str] | None = None
    """The predictions for the reference texts, if every passage has one."""

    @cached_property
    def is_correct(self) -> Array:
        return np.array(
            [passage.label == prediction for passage, prediction in zip(self.passages, self.predictions, strict=True)]
        )

    @cached_property
    def metrics_by_label(self) -> dict[str, PassageLabelMetrics]:
        actual, predictions, metrics = (
            np.array([passage.label for passage in self.passages]),
            np.array(self.predictions),
            {},
        )
        for passage_label in np.union1d(actual, predictions).tolist():
            actual_count, predicted_count, correct_count = (
                int((side == passage_label).sum()) for side in (actual, predictions, actual[self.is_correct])
            )
            metrics[passage_label] = PassageLabelMetrics(
                actual_count,
                divide_or_none(correct_count, predicted_count),
                divide_or_none(correct_count, actual_count),
                2 * correct_count / (actual_count + predicted_count),
            )
        return metrics

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        reference_evaluation = (
            PassageEvaluation(self.name, self.passages, self.reference_predictions)
            if self.reference_predictions
            else None
        )
        values = (
            len(self.passages),
            float(self.is_correct.mean()),
            float(np.mean([passage_label.f1 for passage_label in self.metrics_by_label.values()])),
            float(reference_evaluation.is_correct.mean()) if reference_evaluation else None,
            divide_or_none(*self._word_errors.sum(axis=1).tolist()),
        )
        return {name: value and round(value, 4) for name, value in zip(METRIC_NAMES, values, strict=True)}

    @cached_property
    def bands(self) -> list[tuple[int, float | None]]:
        """The number of passages in each band of word error rate, and the accuracy there."""
        errors, words = self._word_errors
        band_indices = np.where(words > 0, np.searchsorted(ERROR_BAND_LIMITS, errors / np.maximum(words, 1)), -1)
        members = (self.is_correct[band_indices == band] for band in range(len(ERROR_BAND_LIMITS)))
        return [(len(is_correct), divide_or_none(is_correct.sum(), len(is_correct))) for is_correct in members]

    @cached_property
    def _word_errors(self) -> Array:
        """Each passage's word errors, and its reference's words. Both are 0 where there is no reference."""
        counts = np.zeros((2, len(self.passages)), np.intp)
        for row, passage in enumerate(self.passages):
            if spoken := tokenise_reference(" ".join(passage.reference)):
                recognised = [token for word in passage.words for token in split_tokens(word)]
                counts[:, row] = Levenshtein.distance(recognised, spoken), len(spoken)
        return counts


def evaluate_passage_model(name: str, model: PassageModel, passages: Sequence[LabelledPassage]) -> PassageEvaluation:
    references = _substitute_references(passages)
    predictions = model.predict_labels([passage.words for passage in passages])
    return PassageEvaluation(
        name,
        passages,
        predictions,
        model.predict_labels(passage.words for passage in references) if references else None,
    )


def evaluate_passage_recipe(
    recipe: PassageRecipe, passages: Sequence[LabelledPassage], fold_count: int
) -> PassageEvaluation:
    """Cross-validate on the recognised text, and again on the references. Every recipe uses the same folds."""
    references = _substitute_references(passages)
    predictions = _cross_validate(recipe, passages, fold_count)
    return PassageEvaluation(
        recipe.name, passages, predictions, _cross_validate(recipe, references, fold_count) if references else None
    )


def _cross_validate(recipe: PassageRecipe, passages: Sequence[LabelledPassage], fold_count: int) -> list[str]:
    from airproof.training.passages.fitting import (
        fit_each_penalty,
        fit_passage_model,
        split_folds,
        validate_training_passages,
    )

    validate_training_passages(passages)
    predictions: dict[int, str] = {}
    for training_passages, rows in track_progress(split_folds(passages, fold_count), recipe.name, fold_count):
        # With nothing to tune, the inner folds would only calibrate, which changes no label.
        model = (
            fit_passage_model(recipe, training_passages).model
            if len(recipe.inverse_penalties) > 1
            else next(fit_each_penalty(recipe, training_passages))
        )
        predictions.update(zip(rows.tolist(), model.predict_labels([passages[row].words for row in rows]), strict=True))
    if len(predictions) < len(passages):
        raise ModelError("too few passages, or groups, to cross-validate: holding some out leaves only one label")
    return [predictions[row] for row in range(len(passages))]


def _substitute_references(passages: Sequence[LabelledPassage]) -> list[LabelledPassage] | None:
    if all(passage.reference for passage in passages):
        return [passage._replace(words=passage.reference) for passage in passages]
    return None
