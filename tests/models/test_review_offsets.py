"""The offset that reviews give: unbiased by the queue's selection, and bounded for one programme."""

import numpy as np
import pytest
from scipy.special import expit

from airproof.models.review_offsets import MIN_REVIEW_COUNT, fit_review_offset
from airproof.schemas.airtime import DAY
from airproof.schemas.verdicts import ReviewedHit, ReviewOffset


def draw_reviewed_hits(true_offset, programme_count, review_count, seed=0, recorded_offset=0.0):
    """Simulate a queue that selects every doubtful hit, and 2% of the others."""
    generator = np.random.default_rng(seed)
    log_odds = generator.normal(2.5, 1.8, 20 * review_count)
    truths = generator.random(len(log_odds)) < expit(log_odds + true_offset)
    probability = expit(log_odds + recorded_offset)
    selected = np.flatnonzero((np.abs(probability - 0.5) < 0.4) | (generator.random(len(log_odds)) < 0.02))
    return [
        ReviewedHit(index % programme_count * DAY, f"brand {index}", truths[row], probability[row], recorded_offset)
        for index, row in enumerate(selected[:review_count])
    ]


@pytest.mark.parametrize("true_offset", [-1.5, 0.0, 1.5])
@pytest.mark.parametrize("recorded_offset", [0.0, 1.0])
def test_queue_selection_does_not_bias_the_offset(true_offset, recorded_offset):
    samples = (draw_reviewed_hits(true_offset, 40, 500, seed, recorded_offset) for seed in range(10))
    assert np.mean([fit_review_offset(hits).offset for hits in samples]) == pytest.approx(true_offset, abs=0.15)


def test_one_programme_moves_the_offset_less_than_many():
    one, many = (fit_review_offset(draw_reviewed_hits(-2.0, count, 150)).offset for count in (1, 30))
    assert many < one - 0.2
    assert one < 0


def test_one_repeated_keyword_moves_the_offset_less_than_many_keywords():
    repeated, distinct = ([ReviewedHit(0, name * index, False, 0.9, 0.0) for index in range(30)] for name in ("", "a"))
    assert fit_review_offset(distinct).offset < fit_review_offset(repeated).offset < 0


def test_too_few_reviews_give_no_offset():
    hits = draw_reviewed_hits(-2.0, 5, MIN_REVIEW_COUNT)
    assert fit_review_offset(hits[:-1]) == ReviewOffset()
    assert fit_review_offset(hits).review_count == MIN_REVIEW_COUNT
