"""Measure a model, or a stored run, against ground truth."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from airproof.errors import AirproofError, InputError
from airproof.ingest.ground_truth import read_ground_truth
from airproof.ingest.inputs import InputReader
from airproof.models.model import MentionModel
from airproof.progress import track_progress
from airproof.schemas.verdicts import MentionClassifier
from airproof.schemas.windows import GroundTruth, Mention
from airproof.services.connections import open_database
from airproof.services.replay import ReplayOptions
from airproof.store.verdicts import VerdictFilter, read_model_verdicts
from airproof.stream.monitor import extract_windows
from airproof.text.matcher import Matcher
from airproof.training.evaluation import (
    Evaluation,
    Prediction,
    PredictionCollector,
    evaluate_verdicts,
    format_leakage_warning,
    get_prediction,
)
from airproof.training.ground_truth import NO_GROUND_TRUTH_MESSAGE, derive_ground_truth
from airproof.training.metrics import MetricValues
from airproof.training.twv import KeywordSearchResults


class EvaluationOutcome(NamedTuple):
    evaluation: Evaluation
    search_metrics: MetricValues
    """Keyword search metrics, over the recordings that have reference transcripts."""
    station_search_metrics: Mapping[str, MetricValues]
    leakage_warning: str | None
    """Set if the model was trained on some of the evaluated hits."""


def read_two_class_truths(path: Path | None, timezone: str | None) -> GroundTruth | None:
    """Read the labels file `path`, if any. It must have both classes, so that both kinds of error can be measured."""
    if path is None:
        return None
    truths = read_ground_truth(path, timezone)
    if len(classes := set(truths.values())) < 2:
        problem = f"all {len(truths):,} labels are {str(classes.pop()).lower()}" if classes else "has no labels"
        raise InputError(f"{path}: {problem}; both true and false ones are needed")
    return truths


def evaluate_model(
    inputs: InputReader, matcher: Matcher, classifier: MentionClassifier, truths: GroundTruth | None
) -> EvaluationOutcome:
    """Score `inputs` and measure the verdicts against `truths`, or else the inputs' own labels and references.

    Unreadable recordings and references are skipped and added to `inputs.failures`.
    """
    model = classifier if isinstance(classifier, MentionModel) else None
    predictions: dict[Mention, Prediction] = {}
    reference_truths: GroundTruth = {}
    training_hit_count = 0
    searches: dict[str, KeywordSearchResults] = defaultdict(KeywordSearchResults)
    for recording, reference in track_progress(inputs.iter_with_references(), "Scoring", len(inputs)):
        windows = list(extract_windows([recording], matcher, classifier.context_word_count))
        verdicts = classifier.score_windows(windows)
        predictions.update((verdict.window.mention, get_prediction(verdict)) for verdict in verdicts)
        if model:
            training_hit_count += int(model.find_training_windows(windows).sum())
        if reference is None:
            continue
        try:
            ground_truth = derive_ground_truth(reference, recording, windows, matcher)
        except AirproofError as error:
            inputs.failures.append(str(error))
        else:
            reference_truths |= ground_truth.truths
            searches[recording.station].add_results(ground_truth.build_search_results(verdicts))

    if truths is None and not (truths := reference_truths | inputs.clip_truths):
        raise InputError(NO_GROUND_TRUTH_MESSAGE)
    accumulator = PredictionCollector(truths)
    for mention, prediction in predictions.items():
        accumulator.add_prediction(mention, prediction)
    return EvaluationOutcome(
        accumulator.compute_evaluation(model.is_known_keyword if model else None),
        KeywordSearchResults.from_results(searches.values()).compute_metrics() if searches else {},
        {station: search.compute_metrics() for station, search in searches.items()},
        format_leakage_warning(training_hit_count, len(predictions)),
    )


def evaluate_replay(options: ReplayOptions, classifier: MentionClassifier, truths: GroundTruth) -> EvaluationOutcome:
    """Measure the stored verdicts of a replay with `classifier` against the `truths` in its period."""
    verdict_filter = VerdictFilter(options.run, since=options.since, until=options.until)
    truths = {mention: truth for mention, truth in truths.items() if verdict_filter.contains_time(mention.aired_at)}
    is_known_keyword = classifier.is_known_keyword if isinstance(classifier, MentionModel) else None
    with open_database(options.db) as engine:
        return EvaluationOutcome(
            evaluate_verdicts(read_model_verdicts(engine, verdict_filter), truths, is_known_keyword), {}, {}, None
        )
