from collections import Counter

import pytest

from airproof.training.twv import KeywordDetection, KeywordSearchResults


def test_twv_matches_worked_example():
    hits = [
        KeywordDetection("yeti", spoken=True, accepted=True, probability=0.9),
        KeywordDetection("yeti", spoken=False, accepted=True, probability=0.6),
        KeywordDetection("yeti", spoken=True, accepted=False, probability=0.3),
        KeywordDetection("yeti", spoken=False, accepted=False, probability=0.3),
        KeywordDetection("never said", spoken=False, accepted=True, probability=0.99),
    ]
    alarm = 999.9 / (3603 - 3)
    assert KeywordSearchResults(3603, hits, Counter(yeti=1, clipper=1)).compute_metrics() == pytest.approx(
        {
            "spoken": 4,
            "missed": 2,
            "rejected": 1,
            "mention_recall": 0.25,
            "twv": (1 / 3 - alarm) / 2,
            "max_twv": 1 / 3 / 2,
            "search_twv": (2 / 3 - 2 * alarm) / 2,
        }
    )


def test_twv_is_none_without_spoken_mentions():
    assert KeywordSearchResults(60, [KeywordDetection("yeti", False, True, 0.9)]).compute_metrics()["twv"] is None
