"""Match verdicts to ground truth, and compute metrics overall, per station, and for keywords unseen in training."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from airproof.errors import InputError
from airproof.schemas.airtime import SECOND, AirTime, format_iso
from airproof.schemas.verdicts import Verdict
from airproof.schemas.windows import GroundTruth, Mention
from airproof.training.metrics import BoolArray, MetricValues, Outcomes, compute_auc, compute_mean, divide_or_none

TOLERANCES = (0, 10, SECOND)
"""Matching tolerances in milliseconds, tried in order. A match must be unambiguous in both directions."""

KeywordPredicate: TypeAlias = Callable[[str], bool]
"""Returns True if a keyword was in a model's training set."""


class Prediction(NamedTuple):
    """The fields of a verdict that evaluation uses."""

    genuine: bool
    probability: float
    needs_review: bool
    scores: Mapping[str, float | None]


def get_prediction(verdict: Verdict) -> Prediction:
    return Prediction(verdict.genuine, verdict.probability, verdict.needs_review, verdict.scores)


@dataclass(frozen=True)
class Evaluation:
    """Metrics per subset. `unseen` is None if no keyword is unseen, or if the training keywords are unknown."""

    overall: MetricValues
    stations: dict[str, MetricValues]
    unseen: MetricValues | None
    scorers: list[str]
    """Each has the metrics NAME_auc, on the hits that it scored, and NAME_scored, their share."""


class PredictionCollector:
    """Collects only the predictions near a labelled mention, so memory is proportional to the ground truth."""

    def __init__(self, truths: GroundTruth) -> None:
        if not truths:
            raise InputError("there are no labels to evaluate against")
        self._truths = truths
        self._times: dict[tuple[str, str], list[AirTime]] = {}
        for station, air_time, keyword in sorted(truths):
            self._times.setdefault((station, keyword), []).append(air_time)
        self._predictions: dict[tuple[str, str], dict[AirTime, Prediction]] = defaultdict(dict)
        self._first_hits: dict[str, Mention] = {}

    def add_prediction(self, mention: Mention, prediction: Prediction) -> None:
        station, air_time, keyword = mention
        self._first_hits.setdefault(station, mention)
        if _find_times_within(self._times.get((station, keyword), ()), air_time, TOLERANCES[-1]):
            self._predictions[station, keyword][air_time] = prediction

    def match_hits(self) -> dict[Mention, Mention]:
        """Return a mapping from each labelled mention to its matching hit."""
        return {
            Mention(station, labelled, keyword): Mention(station, recognised, keyword)
            for (station, keyword), predictions in self._predictions.items()
            for labelled, recognised in _match_times(self._times[station, keyword], sorted(predictions)).items()
        }

    def match_predictions(self) -> dict[Mention, Prediction]:
        """Return a mapping from each labelled mention to the prediction for its matching hit."""
        return self._get_predictions(self.match_hits())

    def require_matched_hits(self) -> dict[Mention, Mention]:
        """Return the result of `match_hits`, or raise `InputError` if it is empty."""
        if not (hits := self.match_hits()):
            raise InputError(f"no hit matches any of the {len(self._truths):,} labels: {self._describe_mismatch()}")
        return hits

    def compute_evaluation(self, is_known_keyword: KeywordPredicate | None = None) -> Evaluation:
        return evaluate_predictions(self._truths, self._get_predictions(self.require_matched_hits()), is_known_keyword)

    def _get_predictions(self, hits: Mapping[Mention, Mention]) -> dict[Mention, Prediction]:
        return {labelled: self._predictions[hit.station, hit.keyword][hit.aired_at] for labelled, hit in hits.items()}

    def _describe_mismatch(self) -> str:
        if not self._first_hits:
            return "there were no hits at all; check the watchlist and the inputs"
        labelled = min((labelled for labelled in self._truths if labelled.station in self._first_hits), default=None)
        if labelled is None:
            stations = sorted({labelled.station for labelled in self._truths})
            expected, actual = _format_names(stations), _format_names(sorted(self._first_hits))
            return f"the labels' stations are {expected}, and the hits' are {actual}"
        hit = self._first_hits[labelled.station]
        return (
            f"on {labelled.station} the first label is {labelled.keyword!r} at {format_iso(labelled.aired_at)} "
            f"and the first hit is {hit.keyword!r} at {format_iso(hit.aired_at)}; "
            "check the time zone, the start times and the watchlist"
        )


def evaluate_verdicts(
    verdicts: Iterable[Verdict], truths: GroundTruth, is_known_keyword: KeywordPredicate | None = None
) -> Evaluation:
    """Return the metrics of the verdicts that have ground truth."""
    collector = PredictionCollector(truths)
    for verdict in verdicts:
        collector.add_prediction(verdict.window.mention, get_prediction(verdict))
    return collector.compute_evaluation(is_known_keyword)


def match_truths_to_hits(truths: GroundTruth, hits: Iterable[Mention]) -> GroundTruth:
    """Return `truths` keyed by the matching hits. Raise `InputError` with the probable cause if none matches."""
    collector = PredictionCollector(truths)
    for hit in hits:
        collector.add_prediction(hit, Prediction(True, 1.0, False, {}))
    return {hit: truths[labelled] for labelled, hit in sorted(collector.require_matched_hits().items())}


def evaluate_predictions(
    truths: GroundTruth, matched: Mapping[Mention, Prediction], is_known_keyword: KeywordPredicate | None = None
) -> Evaluation:
    """Return the metrics of `matched`, whose keys are among `truths`."""
    predictions = matched.values()
    outcomes = build_outcomes([truths[mention] for mention in matched], list(predictions))
    scores = {
        name: np.array([prediction.scores.get(name) for prediction in predictions], dtype=float)
        for name in sorted(
            {name for prediction in predictions for name, score in prediction.scores.items() if score is not None}
        )
    }

    def compute_metrics(mask: BoolArray, truth_count: int) -> MetricValues:
        subset = outcomes.select_rows(mask)
        row: MetricValues = {"labels": truth_count, "found": len(subset) / truth_count, **subset.compute_metrics()}
        for name, column in scores.items():
            row[f"{name}_auc"] = compute_auc(subset.truths, column[mask])
            row[f"{name}_scored"] = divide_or_none((~np.isnan(column[mask])).sum(), len(subset))
        return row

    counts = Counter(labelled.station for labelled in truths)
    codes = {station: code for code, station in enumerate(sorted(counts))}
    station_codes = np.array([codes[mention.station] for mention in matched])
    stations = {station: compute_metrics(station_codes == code, counts[station]) for station, code in codes.items()}
    overall = compute_metrics(np.ones(len(matched), dtype=bool), len(truths))
    overall["station_auc"] = compute_mean([row["auc"] for row in stations.values()])

    unseen_keywords = {
        keyword
        for keyword in {labelled.keyword for labelled in truths}
        if is_known_keyword and not is_known_keyword(keyword)
    }
    is_unseen = np.array([mention.keyword in unseen_keywords for mention in matched], dtype=bool)
    unseen = (
        compute_metrics(is_unseen, sum(labelled.keyword in unseen_keywords for labelled in truths))
        if unseen_keywords
        else None
    )
    return Evaluation(overall, stations, unseen, list(scores))


def format_leakage_warning(training_hit_count: int, hit_count: int) -> str | None:
    """Return a warning if the evaluated hits include training hits. Up to 0.5% is ignored as hash collisions."""
    if training_hit_count <= hit_count / 200:
        return None
    return (
        f"was trained on {training_hit_count:,} of these {hit_count:,} hits, "
        "so its figures are better than new ones would be."
    )


def build_outcomes(truths: Sequence[bool], predictions: Sequence[Prediction]) -> Outcomes:
    return Outcomes(
        np.array(truths, dtype=bool),
        np.array([prediction.genuine for prediction in predictions], dtype=bool),
        np.array([prediction.probability for prediction in predictions], dtype=float),
        np.array([prediction.needs_review for prediction in predictions], dtype=bool),
    )


def _find_times_within(times: Sequence[AirTime], air_time: AirTime, tolerance: int) -> Sequence[AirTime]:
    return times[bisect_left(times, air_time - tolerance) : bisect_right(times, air_time + tolerance)]


def _match_times(labelled: list[AirTime], recognised: list[AirTime]) -> dict[AirTime, AirTime]:
    """Return the hit time for each labelled time, given the sorted times of one keyword on one station."""
    pairs: dict[AirTime, AirTime] = {}
    for tolerance in TOLERANCES:
        for air_time in labelled:
            near = _find_times_within(recognised, air_time, tolerance)
            if len(near) == 1 and len(_find_times_within(labelled, near[0], tolerance)) == 1:
                pairs[air_time] = near[0]
        matched_times = set(pairs.values())
        labelled, recognised = (
            [air_time for air_time in labelled if air_time not in pairs],
            [air_time for air_time in recognised if air_time not in matched_times],
        )
    return pairs


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
