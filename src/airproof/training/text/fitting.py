"""Fit text scorers on labelled windows. Everything that a scorer knows comes from the windows given here."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airproof.models.text import TextScorer, TextSpec
from airproof.models.text.arrays import require_extra
from airproof.schemas.windows import Window


def fit_scorer(
    spec: TextSpec, windows: Sequence[Window], truths: NDArray[np.bool_], groups: NDArray[Any], threads: int = 1
) -> TextScorer:
    """Fit one scorer. `truths` is True for a genuine hit. Early stopping holds out whole `groups`."""
    return fit_scorers({"": spec}, windows, truths, groups, threads)[""]


def fit_scorers(
    specs: Mapping[str, TextSpec],
    windows: Sequence[Window],
    truths: NDArray[np.bool_],
    groups: NDArray[Any],
    threads: int = 1,
) -> dict[str, TextScorer]:
    """Fit several scorers on the same windows. Scorers with equal preprocessing settings share the preprocessor."""
    names_by_preprocessing: dict[tuple[bool, bool, bool, int], list[str]] = {}
    for name, spec in specs.items():
        names_by_preprocessing.setdefault(
            (spec.stop_words, spec.lemmas, spec.phrases, spec.context_word_count), []
        ).append(name)
    truths, scorers = np.asarray(truths, np.bool_), {}
    with require_extra("train", "training a text scorer"):
        from airproof.training.text.classifiers import fit_classifier
        from airproof.training.text.preprocessing import extract_distinct_passages, fit_preprocessor

        for (*_, context_word_count), names in names_by_preprocessing.items():
            preprocessor, spellings = fit_preprocessor(
                specs[names[0]], *extract_distinct_passages(windows, context_word_count)
            )
            documents = preprocessor.encode_windows(windows, context_word_count)
            spellings = documents.spellings() | spellings
            for name in names:
                spec = specs[name]
                arrays = fit_classifier(
                    spec, documents.truncate_context(spec.window), spellings, truths, groups, threads
                )
                scorers[name] = TextScorer(spec, preprocessor.tables | arrays)
    return {name: scorers[name] for name in specs}
