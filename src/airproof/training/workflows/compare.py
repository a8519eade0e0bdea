"""Measure two stored runs on the same labelled hits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from airproof.errors import InputError
from airproof.models.model import MentionModel
from airproof.models.storage import load_model
from airproof.schemas.windows import GroundTruth
from airproof.store.comparison import VerdictPair
from airproof.training.evaluation import (
    Evaluation,
    Prediction,
    PredictionCollector,
    evaluate_predictions,
    format_leakage_warning,
)


class PairedEvaluator:
    """Accumulates the verdicts of `runs`, pair by pair.

    `model_directories` hold the runs' models: a verdict stores only its model's name, not its training set.
    """

    def __init__(self, runs: Sequence[str], truths: GroundTruth, model_directories: Sequence[Path]) -> None:
        self._runs, self._truths = runs, truths
        self._accumulators = [PredictionCollector(truths) for _ in runs]
        self._model_names: list[set[str]] = [set() for _ in runs]
        models = [load_model(str(directory)) for directory in model_directories]
        self._models = {model.name: model for model in models if isinstance(model, MentionModel)}

    def add_pair(self, pair: VerdictPair) -> None:
        mention, first, second = pair
        for accumulator, names, verdict in zip(self._accumulators, self._model_names, (first, second), strict=True):
            if verdict:
                names.add(verdict.model)
                accumulator.add_prediction(
                    mention, Prediction(verdict.genuine, verdict.probability, verdict.needs_review, {})
                )

    def compute_metrics(self) -> tuple[list[dict[str, Any]], Evaluation]:
        """Return a row of metrics for each run, overall and by station, and the first run's evaluation.

        Both runs are measured on the hits that they share. Only `found` counts those that one run has alone.
        """
        predictions_by_run = [accumulator.match_predictions() for accumulator in self._accumulators]
        shared = [mention for mention in predictions_by_run[0] if mention in predictions_by_run[1]]
        if not shared:
            raise InputError(
                f"none of the {len(self._truths):,} labels has a verdict in both runs; check their time zone"
            )
        evaluations = [
            evaluate_predictions(self._truths, {mention: predictions[mention] for mention in shared})
            for predictions in predictions_by_run
        ]
        rows: list[dict[str, Any]] = [
            {"station": None, "run": run, **evaluation.overall, "found": len(predictions) / len(self._truths)}
            for run, evaluation, predictions in zip(self._runs, evaluations, predictions_by_run, strict=True)
        ]
        counts_by_run = [Counter(mention.station for mention in predictions) for predictions in predictions_by_run]
        for station in evaluations[0].stations:
            for run, evaluation, counts in zip(self._runs, evaluations, counts_by_run, strict=True):
                row = evaluation.stations[station]
                rows.append({"station": station, "run": run, **row, "found": counts[station] / (row["labels"] or 1)})
        return rows, evaluations[0]

    def iter_leakage_warnings(self, truth_source: str) -> Iterator[str]:
        """Yield a warning for each model that was, or may have been, trained on the evaluated hits."""
        for run, accumulator, names in zip(self._runs, self._accumulators, self._model_names, strict=True):
            hits = list(accumulator.match_hits().values())
            for name in sorted(names):
                if name in self._models:
                    if warning := format_leakage_warning(
                        int(self._models[name].find_training_mentions(hits).sum()), len(hits)
                    ):
                        yield f"The model of {run}, {name}, {warning}"
                elif name != "none" and not name.startswith("starter-"):
                    yield (
                        f"The model of {run}, {name}, may have been trained on these {truth_source}. If so, its "
                        "metrics are better than on new data. Name its directory with --model to check."
                    )
