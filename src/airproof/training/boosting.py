"""Fit CatBoost, and export its trees as the arrays of `models.trees`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import orjson
from catboost import CatBoostClassifier, Pool

from airproof.models.lookup import Array
from airproof.models.recipe import StackSpec
from airproof.models.trees import LEAF_STEP, TreeEnsemble

_MAX_THRESHOLD = np.finfo(np.float32).max
_FEATURE_SAMPLING_THRESHOLD = 30


class BoostingData(NamedTuple):
    """Training examples. `inputs` has one row per feature and one column per example."""

    inputs: Array
    truths: Array
    weights: Array


def fit_catboost(spec: StackSpec, data: BoostingData, baseline: Array | None, threads: int) -> Any:
    inputs, truths, weights = data
    booster = CatBoostClassifier(
        iterations=spec.trees,
        depth=spec.depth,
        learning_rate=spec.learning_rate,
        l2_leaf_reg=30,
        border_count=32,
        rsm=0.1 if len(inputs) > _FEATURE_SAMPLING_THRESHOLD else 1.0,
        leaf_estimation_iterations=1,
        auto_class_weights="Balanced" if spec.class_weights else None,
        thread_count=threads,
        random_seed=0,
        logging_level="Silent",
        allow_writing_files=False,
    )
    return booster.fit(Pool(inputs.T, truths.astype(np.int8), weight=weights, baseline=baseline, thread_count=threads))


def fit_trees(
    spec: StackSpec,
    data: BoostingData,
    base_trees: TreeEnsemble | None = None,
    threads: int = 1,
    offsets: Array | float = 0.0,
) -> TreeEnsemble:
    """Fit trees that continue from `base_trees` plus `offsets`. With one class or constant inputs, add a zero tree."""
    inputs, truths, _ = data
    depth = base_trees.arrays["inputs"].shape[1] if base_trees else spec.depth
    filled_inputs = np.nan_to_num(inputs, nan=-float(_MAX_THRESHOLD))
    if truths.all() or not truths.any() or (filled_inputs == filled_inputs[:, :1]).all():
        trees = _parse_trees([{"leaf_values": [0.0], "leaf_weights": [1.0]}], depth)
    else:
        trees = export_trees(
            fit_catboost(spec, data, base_trees(inputs) + offsets if base_trees else None, threads), depth
        )
    return base_trees.concatenate_trees(trees) if base_trees else trees


def export_trees(booster: Any, depth: int) -> TreeEnsemble:
    with TemporaryDirectory() as directory:
        path = Path(directory, "trees.json")
        booster.save_model(str(path), format="json")
        return _parse_trees(orjson.loads(path.read_bytes())["oblivious_trees"], depth)


def _parse_trees(tree_records: list[dict[str, Any]], depth: int) -> TreeEnsemble:
    """Convert CatBoost's JSON trees, padding shallower ones to `depth` with splits that are always false."""
    inputs, thresholds = (
        np.zeros((len(tree_records), depth), np.int16),
        np.full((len(tree_records), depth), _MAX_THRESHOLD),
    )
    leaves, weights = np.zeros((2, len(tree_records), 1 << depth))
    for index, tree in enumerate(tree_records):
        for level, split in enumerate(tree.get("splits") or ()):
            inputs[index, level], thresholds[index, level] = split["float_feature_index"], split["border"]
        size = len(tree["leaf_values"])
        leaves[index, :size], weights[index, :size] = tree["leaf_values"], tree["leaf_weights"]
    quantised_leaves = np.round(leaves / LEAF_STEP).astype(np.int32)
    return TreeEnsemble(
        {"inputs": inputs, "borders": thresholds, "leaves": quantised_leaves, "weights": weights.astype(np.float32)}
    )
