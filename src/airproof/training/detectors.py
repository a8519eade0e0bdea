"""Fit the word-level error detectors of `models.detector`."""

from itertools import pairwise

import numpy as np
import torch
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from torch import nn

from airproof.models.detector import COMMON_WORD_COUNT, WordErrorDetector, standardise_inputs
from airproof.models.lexicon import Lexicon
from airproof.models.lookup import Array, Arrays
from airproof.models.recipe import WordsSpec
from airproof.training.feature_masking import FeatureMasker
from airproof.training.word_examples import WordExamples

BATCH_SIZE = 512
MIN_STEP_COUNT = 300
EMBEDDING_SIZE = 8
MASKED_SHARE = 0.5
NEIGHBOUR_WEIGHT = 0.3
_MAY_BE_MISSING = ("confidence.doubt", "timing.duration", "case.capital_first", "english.written", "memory.earlier")


def fit_detector(spec: WordsSpec, rows: WordExamples, lexicon: Lexicon) -> WordErrorDetector:
    sample = np.ma.masked_invalid(rows.inputs[:: len(rows.inputs) // 50_000 + 1].astype(np.float32))
    flagged = [rows.names.index(name) for name in _MAY_BE_MISSING if name in rows.names]
    arrays = {
        "mean": sample.mean(axis=0).filled(0).astype(np.float32),
        "spread": np.maximum(sample.std(axis=0).filled(1), 0.1).astype(np.float32),
        "flagged": np.array(flagged if spec.classifier == "context" else [], np.intp),
    }
    if spec.classifier in ("context", "network"):
        return WordErrorDetector(rows.names, arrays | _fit_network(spec, rows, arrays, int(lexicon.classes.max()) + 1))
    fit = _fit_bayes if spec.classifier == "bayes" else _fit_cart
    return WordErrorDetector(
        rows.names, arrays | fit(standardise_inputs(rows.inputs.T, arrays), rows.targets[:, 0] > 0)
    )


def _fit_bayes(inputs: Array, is_correct: Array) -> Arrays:
    """Fit Gaussian naive Bayes with equal priors: the published classifiers use balanced classes."""
    model = GaussianNB(priors=[0.5, 0.5]).fit(inputs, is_correct)
    return {"centres": model.theta_.astype(np.float32), "variances": (model.var_ + 1e-6).astype(np.float32)}


def _fit_cart(inputs: Array, is_correct: Array) -> Arrays:
    model = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=100, class_weight="balanced", random_state=0)
    tree = model.fit(inputs, is_correct).tree_
    shares = tree.value[:, 0] + 1e-3
    return {
        "children": np.column_stack([tree.children_left, tree.children_right]),
        "asks": tree.feature.copy(),
        "borders": tree.threshold.copy(),
        "log_odds": np.log(shares[:, 1] / shares[:, 0]).astype(np.float32),
    }


def _fit_network(spec: WordsSpec, rows: WordExamples, scaling: Arrays, class_count: int) -> Arrays:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    generator, masker, is_context_network = (
        np.random.default_rng(0),
        FeatureMasker(rows.names),
        spec.classifier == "context",
    )
    english_index = rows.names.index("english.written") if "english.written" in rows.names else None
    embedding = nn.Embedding(COMMON_WORD_COUNT + class_count, EMBEDDING_SIZE)
    nn.init.normal_(embedding.weight, std=0.1)
    width = (
        len(rows.names)
        + len(scaling["flagged"])
        + (0 if english_index is None else rows.classes.shape[1] * EMBEDDING_SIZE)
    )
    sizes = [width, spec.width, spec.width // 2, rows.targets.shape[1]] if is_context_network else [width, width, 1]
    layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
    output_weights = np.array([1] + [NEIGHBOUR_WEIGHT] * (sizes[-1] - 1), np.float32)
    correct_share = rows.targets[:, 0].mean()

    steps = max(MIN_STEP_COUNT, spec.epochs * len(rows.inputs) // BATCH_SIZE)
    optimiser = torch.optim.AdamW([*layers.parameters(), embedding.weight], weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps, pct_start=0.15)
    order = np.concatenate(
        [generator.permutation(len(rows.inputs)) for _ in range(steps * BATCH_SIZE // len(rows.inputs) + 1)]
    )
    for batch in order[: steps * BATCH_SIZE].reshape(steps, BATCH_SIZE):
        inputs, targets = rows.inputs[batch].T.astype(np.float32), rows.targets[batch, : sizes[-1]]
        if is_context_network:
            inputs, weights = (
                masker(inputs, generator, MASKED_SHARE * spec.for_keywords),
                ~np.isnan(targets) * output_weights,
            )
        else:
            weights = 0.5 / np.where(targets > 0, correct_share, 1 - correct_share)
        values = torch.from_numpy(standardise_inputs(inputs, scaling))
        if english_index is not None:
            context_classes = torch.from_numpy(
                np.where(np.isnan(inputs[english_index])[:, None], 0, rows.classes[batch])
            ).long()
            values = torch.cat([values, embedding(context_classes).flatten(1)], dim=1)
        for depth, layer in enumerate(layers):
            values = layer(values.relu() if depth else values)
        loss = nn.functional.binary_cross_entropy_with_logits(
            values, torch.from_numpy(np.nan_to_num(targets)), torch.from_numpy(weights), reduction="sum"
        )
        optimiser.zero_grad()
        (loss / BATCH_SIZE).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()

    tensors = {} if english_index is None else {"embedding": embedding.weight}
    for depth, layer in enumerate(layers):
        tensors |= {f"weights{depth}": layer.weight.T, f"bias{depth}": layer.bias}  # type: ignore[dict-item]
    return {name: np.ascontiguousarray(tensor.detach().numpy(), np.float16) for name, tensor in tensors.items()}
