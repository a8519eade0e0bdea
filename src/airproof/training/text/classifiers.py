"""Fit a representation and its classifier on labelled documents."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from airproof.models.text.arrays import Arrays, Floats, SparseMatrix, require_extra
from airproof.models.text.classifiers import encode_with_both_flags, find_flags
from airproof.models.text.representations import build_encoder, build_word_vectors
from airproof.models.text.spec import TextSpec
from airproof.text.documents import Documents, hash_flags
from airproof.training.text.representations import fit_representation, select_frequent_keys

VALIDATION_SHARE = 0.11
"""The dissertation stops early on 10 parts for every 80 that it fits."""

Mask: TypeAlias = NDArray[np.bool_]


def fit_classifier(
    spec: TextSpec, documents: Documents, spellings: Mapping[int, str], truths: Mask, groups: NDArray[Any], threads: int
) -> Arrays:
    """Return the arrays for `build_classifier`, or an empty dict if the data is insufficient."""
    if not _has_both_classes(truths):
        return {}
    stops_early = spec.classifier in ("network", "flag-network") and not spec.passes
    held_out = select_validation_rows(truths, groups, spec.seed) & stops_early
    if spec.uses_flags:
        # Flags encode the ground truth, so the early-stopping rows are also excluded from the embedding.
        arrays = _fit_flags(spec, documents.select_documents(~held_out), spellings, truths[~held_out])
    else:
        arrays = fit_representation(spec, documents, spellings)
    if not arrays or spec.classifier == "cosine":
        return arrays
    if spec.classifier == "logistic":
        return arrays | _fit_logistic(spec, _to_matrix(build_encoder(spec, arrays)(documents), arrays), truths)

    with require_extra("train", f"training a {spec.classifier}"):
        from airproof.models.text.bilstm import VectorSequences
        from airproof.training.text.networks import fit_bilstm, train_network
    if spec.classifier == "bilstm":
        return arrays | fit_bilstm(
            spec, VectorSequences(build_word_vectors(spec, arrays), documents, spec.window), truths, threads
        )
    if spec.classifier == "network":
        inputs = _to_matrix(build_encoder(spec, arrays)(documents), arrays)
    else:
        vectors = build_word_vectors(spec, arrays)
        *_, flagged = find_flags(vectors, documents.keys[documents.distances == 0])
        inputs = np.vstack(encode_with_both_flags(vectors, documents.select_documents(flagged)))
        truths, held_out = truths[flagged], np.tile(held_out[flagged], 2)
        truths = np.concatenate([truths, truths if spec.flag_target == "hit" else ~truths])
        if not _has_both_classes(truths[held_out]):
            held_out[:] = False
    return arrays | train_network(spec, inputs, truths, held_out, threads).to_arrays()


def select_validation_rows(truths: Mask, groups: NDArray[Any], seed: int) -> Mask:
    """Return an early-stopping mask with both classes on both sides: whole groups, else single rows, else empty."""
    for units in (groups, np.arange(len(truths))):
        _, unit_indices, sizes = np.unique(units, return_inverse=True, return_counts=True)
        order = np.random.default_rng(seed).permutation(len(sizes))
        unit_count = np.searchsorted(np.cumsum(sizes[order]), VALIDATION_SHARE * len(truths)) + 1
        held_out = np.isin(unit_indices, order[:unit_count])
        if held_out.mean() <= 0.5 and _has_both_classes(truths[held_out]) and _has_both_classes(truths[~held_out]):
            return held_out
    return np.zeros(len(truths), np.bool_)


def _fit_flags(spec: TextSpec, documents: Documents, spellings: Mapping[int, str], truths: Mask) -> Arrays:
    keywords = documents.keys[documents.distances == 0]
    true, false = (select_frequent_keys(keywords[side], len(keywords), spec.min_count) for side in (truths, ~truths))
    paired = np.intersect1d(true, false)
    if not len(paired):
        return {}
    flagged_spellings = dict(spellings)
    distinct = np.unique(keywords)
    for flag, suffix in ((True, ".t"), (False, ".f")):
        flags = hash_flags(distinct, flag).tolist()
        flagged_spellings |= {
            flagged: spellings[plain] + suffix for flagged, plain in zip(flags, distinct.tolist(), strict=True)
        }
    paired_flag_keys = np.concatenate([hash_flags(paired, True), hash_flags(paired, False)])
    return fit_representation(spec, documents.flag_keywords(truths), flagged_spellings, paired_flag_keys)


def _fit_logistic(spec: TextSpec, inputs: Any, truths: Mask) -> Arrays:
    weighting = "balanced" if spec.class_weights else None
    model = LogisticRegression(
        C=spec.inverse_penalty, solver="liblinear", class_weight=weighting, random_state=spec.seed
    ).fit(inputs, truths)
    return {"output_weights": model.coef_.T.astype(np.float32), "output_bias": model.intercept_.astype(np.float32)}


def _to_matrix(encoded: Floats | SparseMatrix, arrays: Arrays) -> Any:
    return encoded.to_scipy(len(arrays["keys"])) if isinstance(encoded, SparseMatrix) else encoded


def _has_both_classes(truths: Mask) -> bool:
    return bool(truths.any() and not truths.all())
