import random
import runpy

import pytest

from airproof.errors import AirproofError
from airproof.schemas.airtime import HOUR, format_iso
from airproof.schemas.windows import Mention
from airproof.training.evaluation import Prediction, PredictionCollector

START_TIME = 1_700_000_000_000


def collect_predictions(truths, hits):
    collector = PredictionCollector(truths)
    for mention, probability in hits.items():
        collector.add_prediction(
            mention, Prediction(probability > 0.5, probability, 0.3 < probability < 0.7, {"flag": None})
        )
    return collector


def create_mention(offset, station="5FM"):
    return Mention(station, START_TIME + offset, "disney")


@pytest.mark.parametrize(
    ("labelled", "recognised", "pairs"),
    [
        ([0, 4], [0, 4], {0: 0, 4: 4}),
        ([0, 300], [3, 296], {0: 3, 300: 296}),
        ([0], [870], {0: 870}),
        ([0], [1200], {}),
        ([0], [200, 700], {}),
        ([0, 900], [400], {}),
        ([0, 500], [0], {0: 0}),
        ([0, 500], [0, 800], {0: 0, 500: 800}),
    ],
)
def test_truth_matches_nearby_hit_only_when_unambiguous(labelled, recognised, pairs):
    matched = collect_predictions(
        {create_mention(offset): True for offset in labelled},
        {create_mention(offset): offset / 10_000 for offset in recognised},
    ).match_predictions()
    assert {
        mention.aired_at - START_TIME: round(prediction.probability * 10_000) for mention, prediction in matched.items()
    } == pairs


def test_metrics_match_independent_scorer(shared):
    rng = random.Random(5)
    truths = {create_mention(5000 * n, rng.choice("ABC")): rng.random() < 0.7 for n in range(900)}
    hits = {
        mention: round(0.3 * truth + 0.7 * rng.random(), 2) for mention, truth in truths.items() if rng.random() < 0.9
    }
    hits |= {create_mention(-5000 * n, "A"): 0.5 for n in range(1, 20)}
    expected = runpy.run_path(shared / "tools" / "score.py")["score"](
        [
            {**mention._asdict(), "aired_at": format_iso(mention.aired_at), "probability": p}
            | {"verdict": "genuine" if p > 0.5 else "false", "needs_review": 0.3 < p < 0.7}
            for mention, p in hits.items()
        ],
        [
            {**m._asdict(), "aired_at": format_iso(m.aired_at), "label": str(truth).lower()}
            for m, truth in truths.items()
        ],
    )
    evaluation = collect_predictions(truths, hits).compute_evaluation()
    stations = expected.pop("stations")
    for actual, expected_metrics in [
        (evaluation.overall, expected),
        *((evaluation.stations[s], stations[s]) for s in "ABC"),
    ]:
        assert {name: actual[name] for name in expected_metrics} == pytest.approx(expected_metrics, abs=0.0007)


def test_station_auc_ignores_undefined_stations():
    truths = {
        create_mention(0): True,
        create_mention(5000): False,
        create_mention(0, "Kfm"): True,
        create_mention(0, "off air"): True,
    }
    evaluation = collect_predictions(
        truths, {create_mention(0): 0.9, create_mention(5000): 0.1, create_mention(0, "Kfm"): 0.8}
    ).compute_evaluation()
    assert (evaluation.overall["station_auc"], evaluation.overall["found"]) == (1.0, 0.75)
    assert (evaluation.stations["Kfm"]["auc"], evaluation.stations["off air"]["found"]) == (None, 0.0)
    assert evaluation.scorers == []


def test_unseen_metrics_cover_unknown_keywords():
    yeti = [Mention("5FM", START_TIME + offset, "yeti") for offset in (0, 5000)]
    collector = collect_predictions(
        {create_mention(0): True, yeti[0]: True, yeti[1]: False}, {create_mention(0): 0.9, yeti[0]: 0.2, yeti[1]: 0.6}
    )
    unseen = collector.compute_evaluation(lambda keyword: keyword == "disney").unseen
    assert (unseen["hits"], unseen["auc"]) == (2, 0.0)
    assert collector.compute_evaluation().unseen is None


@pytest.mark.parametrize(
    ("hits", "cause"),
    [
        ({}, "no hits at all"),
        ({create_mention(0, "5 FM"): 0.9}, "stations are 5FM, and the hits' are 5 FM"),
        ({create_mention(2 * HOUR): 0.9}, "check the time zone"),
    ],
)
def test_unmatched_ground_truth_error_names_the_cause(hits, cause):
    with pytest.raises(AirproofError, match=cause):
        collect_predictions({create_mention(0): True}, hits).compute_evaluation()
