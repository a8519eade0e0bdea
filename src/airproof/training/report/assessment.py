"""The report data of one model, computed once so that the model can be released from memory."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airproof.schemas.verdicts import Verdict
from airproof.schemas.windows import GroundTruth, Mention
from airproof.training.evaluation import (
    Evaluation,
    KeywordPredicate,
    PredictionCollector,
    build_outcomes,
    get_prediction,
)
from airproof.training.metrics import BoolArray, Floats, MetricValues, Outcomes
from airproof.training.report.interpretability import FeatureImportance, FlagProjection
from airproof.training.report.intervals import (
    BootstrapSamples,
    ConfidenceInterval,
    average_samples,
    compute_interval,
    resample_metrics,
)

MAX_ERROR_EXAMPLES = 8
"""The limit for false positives, and for false negatives."""


class SubsetResults(NamedTuple):
    """A model's results on some of the hits."""

    metrics: MetricValues
    outcomes: Outcomes
    samples: BootstrapSamples

    def get_interval(self, metric: str) -> ConfidenceInterval | None:
        return compute_interval(self.samples.get(metric))


class ErrorExample(NamedTuple):
    verdict: Verdict
    repeat_count: int
    """The number of errors of this type for this keyword, including this one."""


@dataclass
class ModelAssessment:
    name: str
    evaluation: Evaluation
    overall: SubsetResults
    stations: dict[str, SubsetResults]
    unseen: SubsetResults | None
    false_positives: list[ErrorExample]
    false_negatives: list[ErrorExample]
    recipe: str | None = None
    window: int | None = None
    training_seconds: float | None = None
    directory: Path | None = None
    feature_importances: list[FeatureImportance] = field(default_factory=list)
    flag_projection: FlagProjection | None = None
    warning: str | None = None

    def compute_difference_interval(self, other: "ModelAssessment", metric: str) -> ConfidenceInterval | None:
        """Return the interval of the difference in `metric` from `other`, on the same bootstrap draws."""
        return compute_interval(self.overall.samples[metric] - other.overall.samples[metric])


def assess_verdicts(
    name: str,
    verdicts: Sequence[Verdict],
    truths: GroundTruth,
    groups: Mapping[Mention, int],
    draws: Floats,
    is_known_keyword: KeywordPredicate | None = None,
) -> ModelAssessment:
    """Return the assessment of `verdicts`. `groups` maps each mention to its column of `draws`."""
    collector, by_mention = PredictionCollector(truths), {verdict.window.mention: verdict for verdict in verdicts}
    for mention, verdict in by_mention.items():
        collector.add_prediction(mention, get_prediction(verdict))
    evaluation, hits = collector.compute_evaluation(is_known_keyword), collector.match_hits()
    matched_verdicts = [by_mention[hit] for hit in hits.values()]
    outcomes = build_outcomes(
        [truths[truth] for truth in hits], [get_prediction(verdict) for verdict in matched_verdicts]
    )
    hit_groups = np.array([groups[hit] for hit in hits.values()], dtype=np.intp)

    def evaluate_XX(metrics: MetricValues, mask: BoolArray) -> SubsetResults:
        taken = outcomes.select_rows(mask)
        return SubsetResults(metrics, taken, resample_metrics(taken, hit_groups[mask], draws))

    names, station_of = np.unique(np.array([truth.station for truth in hits], dtype=object), return_inverse=True)
    stations = {
        station: evaluate_XX(evaluation.stations[station], station_of == code) for code, station in enumerate(names)
    }
    overall = evaluate_XX(evaluation.overall, np.ones(len(hits), dtype=bool))
    overall.samples["station_auc"] = average_samples([station.samples["auc"] for station in stations.values()])
    unseen = None
    if is_known_keyword and evaluation.unseen and evaluation.unseen["hits"]:
        unseen = evaluate_XX(evaluation.unseen, np.array([not is_known_keyword(truth.keyword) for truth in hits]))
    incorrect = [
        verdict for verdict, truth in zip(matched_verdicts, outcomes.truths, strict=True) if verdict.genuine != truth
    ]
    return ModelAssessment(
        name,
        evaluation,
        overall,
        stations,
        unseen,
        _select_error_examples(incorrect, True),
        _select_error_examples(incorrect, False),
    )


def _select_error_examples(incorrect: Sequence[Verdict], accepted: bool) -> list[ErrorExample]:
    """Return the most confident errors whose verdict is `accepted`, at most one per keyword."""
    errors = [verdict for verdict in incorrect if verdict.genuine == accepted]
    counts = Counter(verdict.window.keyword for verdict in errors)
    most_confident: dict[str, Verdict] = {}
    for verdict in sorted(errors, key=lambda verdict: verdict.probability, reverse=accepted):
        most_confident.setdefault(verdict.window.keyword, verdict)
    return [
        ErrorExample(verdict, counts[keyword]) for keyword, verdict in list(most_confident.items())[:MAX_ERROR_EXAMPLES]
    ]
